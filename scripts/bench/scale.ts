// Whether a long channel slows a node, or swells it.
import { execFileSync } from 'node:child_process'
import { randomBytes, randomInt, randomUUID } from 'node:crypto'
import { readdir, stat } from 'node:fs/promises'
import { join } from 'node:path'
import { setTimeout as delay } from 'node:timers/promises'
import type { Rookery } from '../../dist/index.js'
import { SigningKey } from '../../dist/protocol/ed25519.js'
import { signEntry } from '../../dist/protocol/swarmrelay/entry.js'
import { alternate, type Figure, median, repeated, spelt, timed } from './figures.js'
import {
  BARE_ENVIRONMENT,
  COMMAND,
  copyHistory,
  type History,
  RARE_WORD,
  readingsOf,
  withDaemon,
  writeHistory,
} from './history.js'
import { inScratch } from './stage.js'
import { CHANNEL, someText } from './text.js'

const [SHORT, LONG] = [100_000, 1_000_000]
const DIFFERENCES = 10
const SAMPLES = 200
const IDLE_MS = 15_000
/** For whatever follows a meeting, or a start, to end. */
const SETTLE_MS = 3000

const COSTS = {
  start: 'Start-up',
  post: 'A post',
  page: 'A page of 100, from anywhere',
  search: 'A search for a rare word',
  sync: 'An idle sync',
}
type Costs = Record<keyof typeof COSTS, number>

async function typically(work: () => unknown): Promise<number> {
  return median(await repeated(() => timed(work), SAMPLES))
}

async function countOf(node: Rookery): Promise<number> {
  return (await node.channels.list())[0]?.count ?? 0
}

async function untilLevel(nodes: Rookery[]): Promise<void> {
  const digests = (): Promise<unknown[]> =>
    Promise.all(nodes.map(async (node) => (await node.channels.list())[0]?.digest))
  const deadline = AbortSignal.timeout(60_000)
  while (new Set(await digests()).size > 1) await delay(50, undefined, { signal: deadline })
  await delay(SETTLE_MS)
}

/** Joining a channel again prompts a sync, whose time the node itself counts. */
async function idleSyncMs(node: Rookery): Promise<number> {
  await node.channels.leave(CHANNEL)
  const before = await readingsOf(node)
  await node.channels.join(CHANNEL)
  for (;;) {
    await delay(50)
    const after = await readingsOf(node)
    const [pulls, seconds] = ['pulls', 'seconds'].map(
      (name) => after(`rookery_sync_${name}_total`) - before(`rookery_sync_${name}_total`),
    )
    if (pulls) return (1000 * (seconds as number)) / pulls
  }
}

function costsOf({ home }: History): Promise<Costs> {
  return withDaemon(home, async (node, start) => {
    const { channels } = node
    const count = await countOf(node)
    const page = await typically(() => channels.read(CHANNEL, { after: randomInt(count - 100), limit: 100 }))
    const search = await typically(async () => {
      if ((await channels.search(RARE_WORD)).length !== 10) throw new Error('a search missed')
    })
    const post = await typically(() => channels.post(CHANNEL, { message: someText() }))
    return withDaemon(twinOf(home), async (twin) => {
      await twin.peers.connect(node.addresses[0] as string)
      await untilLevel([node, twin])
      return { start, page, search, post, sync: median(await repeated(() => idleSyncMs(node), SAMPLES)) }
    })
  })
}

function twinOf(home: string): string {
  return `${home}-twin`
}

/** Each side has half of the differences, dated among entries from all over the history. */
function reconciling({ home }: History): Promise<{ bytes: number; roundTrips: number }> {
  return withDaemon(home, (node) =>
    withDaemon(twinOf(home), async (twin) => {
      const sides = [node, twin]
      for (let index = 0; index < DIFFERENCES; index++) {
        const [near] = await node.channels.read(CHANNEL, { after: randomInt(LONG), limit: 1 })
        const draft = {
          id: randomUUID(),
          channel: CHANNEL,
          type: 'intel',
          sequence: 0,
          payload: { message: someText() },
        }
        const entry = signEntry(
          { ...draft, timestamp: near?.envelope.timestamp ?? 0 },
          new SigningKey(randomBytes(32)),
        )
        await sides[index % 2]?.channels.import([entry])
      }
      await twin.peers.connect(node.addresses[0] as string)
      await untilLevel(sides)
      const readings = await Promise.all(sides.map(readingsOf))
      return {
        bytes: readings.reduce((sum, read) => sum + read('rookery_sync_bytes_total'), 0),
        // Any later pull finds the two equal in one round trip.
        roundTrips: Math.max(
          ...readings.map(
            (read) => read('rookery_sync_round_trips_total') - read('rookery_sync_pulls_total') + 1,
          ),
        ),
      }
    }),
  )
}

function idleMegabytes(home: string): Promise<number> {
  return withDaemon(home, async (node) => {
    await delay(IDLE_MS)
    return (await readingsOf(node))('process_resident_memory_bytes') / 1e6
  })
}

async function bytesIn(folder: string): Promise<number> {
  const sizes = await Promise.all(
    (await readdir(folder)).map(async (name) => (await stat(join(folder, name))).size),
  )
  return sizes.reduce((sum, size) => sum + size)
}

export function scale(): Promise<Figure[]> {
  return inScratch(async (folder) => {
    const short = await writeHistory(join(folder, 'short'), SHORT)
    const long = await writeHistory(join(folder, 'long'), LONG)
    const diskBytes = await bytesIn(join(long.home, 'store'))
    for (const history of [short, long]) await copyHistory(history, twinOf(history.home))
    const reconciled = await repeated(() => reconciling(long))
    const [inLong, inShort] = await alternate(
      () => costsOf(long),
      () => costsOf(short),
    )
    const [full, empty] = await alternate(
      () => idleMegabytes(long.home),
      () => idleMegabytes(join(folder, 'empty')),
    )

    const reconcile = `Reconciling ${DIFFERENCES} scattered differences in ${spelt(LONG)}`
    return [
      {
        measure: reconcile,
        unit: 'kB',
        value: median(reconciled.map(({ bytes }) => bytes)) / 1000,
        target: { atMost: 100 },
      },
      {
        measure: 'The same',
        unit: 'round trips',
        value: median(reconciled.map(({ roundTrips }) => roundTrips)),
        target: { atMost: 6 },
      },
      ...Object.entries(COSTS).map(([name, what]): Figure => {
        const of = (runs: Costs[]): number => median(runs.map((run) => run[name as keyof Costs]))
        const measure = `${what}, at ${spelt(LONG)}`
        return {
          measure,
          unit: 'ms',
          value: of(inLong),
          against: `at ${spelt(SHORT)}`,
          baseline: of(inShort),
          target: { atMost: 1.5 },
        }
      }),
      {
        measure: `Memory, idle with ${spelt(LONG)}`,
        unit: 'MB',
        value: median(full),
        against: 'empty',
        baseline: median(empty),
        target: { atMost: 2 },
      },
      {
        measure: 'Disk for an entry, with its indexes',
        unit: 'B',
        value: diskBytes / LONG,
        against: 'on the wire',
        baseline: long.wireBytes / LONG,
        target: { atMost: 2 },
      },
    ]
  })
}

export function command(): Promise<Figure[]> {
  const running = (...args: string[]): Promise<number> =>
    timed(() => execFileSync(process.execPath, args, { env: BARE_ENVIRONMENT }))
  return inScratch((home) =>
    withDaemon(home, async () => {
      const [ours, theirs] = await alternate(
        () => running(COMMAND, 'post', CHANNEL, someText(), '--home', home),
        () => running('-e', '0'),
        21,
      )
      return [
        {
          measure: '`rookery post`',
          unit: 'ms',
          value: median(ours),
          against: '`node -e 0`',
          baseline: median(theirs),
          target: { atMost: 4 },
        },
      ]
    }),
  )
}
