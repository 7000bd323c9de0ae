// Starts actors, gives them orders, and clears up after them.
import { type ChildProcess, fork } from 'node:child_process'
import { once } from 'node:events'
import { mkdtemp, rm } from 'node:fs/promises'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import type { Kind, Orders } from './actor.js'

/** An order that takes longer has lost an envelope, and the run does not count. */
const PATIENCE_MS = 300_000

export class Actor {
  readonly #child: ChildProcess

  constructor(child: ChildProcess) {
    this.#child = child
  }

  /** One order at a time. */
  async do<Name extends keyof Orders>(
    name: Name,
    ...args: Parameters<Orders[Name]>
  ): Promise<Awaited<ReturnType<Orders[Name]>>> {
    this.#child.send([name, ...args])
    const [{ result }] = await once(this.#child, 'message', { signal: AbortSignal.timeout(PATIENCE_MS) })
    return result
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
  return inScratch(async (folder) => {
    const children = kinds.map((kind, index) =>
      fork(join(import.meta.dirname, 'actor.ts'), [kind, join(folder, `${index}`)]),
    )
    const exits = children.map((child) => once(child, 'exit'))
    try {
      await Promise.all(children.map((child) => once(child, 'message')))
      return await use(...children.map((child) => new Actor(child)))
    } finally {
      for (const child of children) child.kill('SIGKILL')
      await Promise.all(exits)
    }
  })
}
