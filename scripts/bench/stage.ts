// Starts actors, gives them orders, and clears up after them.
import { type ChildProcess, fork } from 'node:child_process'
import { once } from 'node:events'
import { mkdtemp, readFile, rm } from 'node:fs/promises'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import type { Kind, Orders } from './actor.js'

/** An order that takes longer has lost an envelope, and the run does not count. */
const TIMEOUT_MS = 300_000

export type Adopt = (child: ChildProcess) => ChildProcess

/** Every process that `use` adopts is ended afterwards. */
export async function withChildren<Result>(use: (adopt: Adopt) => Promise<Result>): Promise<Result> {
  const exits = new Map<ChildProcess, Promise<unknown>>()
  try {
    return await use((child) => {
      exits.set(child, once(child, 'exit'))
      return child
    })
  } finally {
    for (const child of exits.keys()) child.kill('SIGKILL')
    await Promise.all(exits.values())
  }
}

export async function answerOf<Answer>(child: ChildProcess): Promise<Answer> {
  return (await once(child, 'message', { signal: AbortSignal.timeout(TIMEOUT_MS) }))[0]
}

/** In MB, the most memory that a process has held. Its own `maxRSS` would start at the size of its parent. */
export async function peakOf(pid: number): Promise<number> {
  const [, kibibytes] = /VmHWM:\s*(\d+)/.exec(await readFile(`/proc/${pid}/status`, 'utf8')) ?? []
  return (Number(kibibytes) * 1024) / 1e6
}

export class Actor<Known extends Record<string, (...args: never[]) => unknown> = Orders> {
  readonly #child: ChildProcess

  constructor(child: ChildProcess) {
    this.#child = child
  }

  /** One order at a time. */
  async do<Name extends keyof Known>(
    name: Name,
    ...args: Parameters<Known[Name]>
  ): Promise<Awaited<ReturnType<Known[Name]>>> {
    this.#child.send([name, ...args])
    return (await answerOf<{ result: Awaited<ReturnType<Known[Name]>> }>(this.#child)).result
  }
}

/** Gives `use` an empty folder, and removes it afterwards. */
export async function inScratch<Result>(use: (folder: string) => Promise<Result>): Promise<Result> {
  const folder = await mkdtemp(join(tmpdir(), 'rookery-bench-'))
  return use(folder).finally(() => rm(folder, { recursive: true, force: true }))
}

/** Fresh actors that have not met. */
export function withActors<Result>(
  kinds: Kind[],
  use: (...actors: Actor[]) => Promise<Result>,
): Promise<Result> {
  return inScratch((folder) =>
    withChildren(async (adopt) => {
      const children = kinds.map((kind, index) =>
        adopt(fork(join(import.meta.dirname, 'actor.ts'), [kind, join(folder, `${index}`)])),
      )
      await Promise.all(children.map(answerOf))
      return use(...children.map((child) => new Actor(child)))
    }),
  )
}
