// What large posts and a large attachment cost a node that runs in a process of its own.
import { spawn } from 'node:child_process'
import { randomBytes, randomInt } from 'node:crypto'
import { once } from 'node:events'
import { readFile, writeFile } from 'node:fs/promises'
import { join } from 'node:path'
import { setTimeout as delay } from 'node:timers/promises'
import { Rookery } from '../../dist/index.js'
import { type Figure, median, repeated, spelt, timed } from './figures.js'
import { inScratch, peakOf, withChildren } from './stage.js'

const COMMAND = join(import.meta.dirname, '../../dist/cli/main.js')
const POSTS = 1000
const POST_BYTES = 250 * 1024
const VOCABULARY = 20_000
const ATTACHMENT_MB = 13
/** Longer than background work waits before it starts. */
const QUIET_MS = 3000
const QUIET_TICKS = 10

function withNode<Result>(
  use: (node: Rookery, pid: number, folder: string) => Promise<Result>,
): Promise<Result> {
  return inScratch((folder) =>
    withChildren(async (adopt) => {
      const home = join(folder, 'home')
      const child = spawn(process.execPath, [COMMAND, '--home', home, 'up'], {
        stdio: ['ignore', 'pipe', 'inherit'],
      })
      adopt(child)
      await once(child.stdout, 'data')
      const node = await Rookery.connect({ home })
      return use(node, child.pid as number, folder).finally(() => node.close())
    }),
  )
}

/** Resolves once the process has used next to no CPU for a while. */
async function untilQuiet(pid: number): Promise<void> {
  for (let before = -Infinity; ; await delay(QUIET_MS)) {
    const [user, system] =
      (await readFile(`/proc/${pid}/stat`, 'utf8')).split(') ')[1]?.split(' ').slice(11) ?? []
    const ticks = Number(user) + Number(system)
    if (ticks - before < QUIET_TICKS) return
    before = ticks
  }
}

/** In MB, the most that the process holds during `work`, above what it held before. Files that it maps count too. */
async function peakDuring(pid: number, work: () => Promise<unknown>): Promise<number> {
  // This sets the peak to what it holds now.
  await writeFile(`/proc/${pid}/clear_refs`, '5')
  const before = await peakOf(pid)
  await work()
  return (await peakOf(pid)) - before
}

export function largeSearch(): Promise<Figure[]> {
  return withNode(async ({ channels }, pid) => {
    const words = Array.from({ length: VOCABULARY }, () => randomBytes(4).toString('hex').slice(1))
    const text = Array.from({ length: POST_BYTES / 4 }, () => words[randomInt(VOCABULARY)]).join(' ')
    for (let index = 0; index < POSTS; index++) {
      const start = randomInt(POST_BYTES)
      await channels.post('large', `needle ${text.slice(start, start + POST_BYTES)}`)
    }
    const indexing = await timed(() => untilQuiet(pid))
    const search = async (limit: number): Promise<void> => {
      if ((await channels.search('needle', { limit })).length !== limit) throw new Error('a search missed')
    }
    const first = await timed(() => search(20))
    const later = median(await repeated(() => timed(() => search(20))))
    return [
      {
        measure: `Until a node is quiet after ${spelt(POSTS)} posts of 250 KiB`,
        unit: 's',
        value: indexing / 1000,
      },
      {
        measure: 'The first search after that',
        unit: 'ms',
        value: first,
        against: 'a later one',
        baseline: later,
        target: { atMost: 2 },
      },
      {
        measure: `The node's peak above idle, for ${spelt(POSTS)} hits`,
        unit: 'MB',
        value: await peakDuring(pid, () => search(POSTS)),
        against: 'their size',
        baseline: (POSTS * POST_BYTES) / 1e6,
      },
    ]
  })
}

export async function attachment(): Promise<Figure[]> {
  const peaks = await repeated(() =>
    withNode(async (sender, pid, folder) => {
      const path = join(folder, 'attachment')
      await writeFile(path, randomBytes(ATTACHMENT_MB * 1e6))
      const recipient = await Rookery.start({ home: join(folder, 'recipient') })
      const send = async (attachments?: { path: string }[]): Promise<void> => {
        const { state } = await sender.mail.send(
          recipient.identity.did,
          { content: 'Here it is.', attachments },
          { waitMs: 60_000 },
        )
        if (state !== 'delivered') throw new Error('a mail did not arrive')
      }
      try {
        await sender.peers.connect(recipient.addresses[0] as string)
        await send()
        return await peakDuring(pid, () => send([{ path }]))
      } finally {
        await recipient.close()
      }
    }),
  )
  return [
    {
      measure: `A sender's peak above idle, for an attachment of ${ATTACHMENT_MB} MB`,
      unit: 'MB',
      value: median(peaks),
      against: 'its size',
      baseline: ATTACHMENT_MB,
      target: { atMost: 4 },
    },
  ]
}
