// Live posts, against the stock baseline.
import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { closeSync, fdatasyncSync, openSync, writeSync } from 'node:fs'
import { writeFile } from 'node:fs/promises'
import { join } from 'node:path'
import { setTimeout as delay } from 'node:timers/promises'
import type { Kind } from './actor.js'
import { alternate, type Figure, median, now, percentile, spelt } from './figures.js'
import { BARE_ENVIRONMENT, COMMAND, withDaemon } from './history.js'
import { type Actor, inScratch, withActors } from './stage.js'
import { CHANNEL, someText } from './text.js'

const BURST = 20_000
const MESH = 6
const PACED = 1000
const PACE_PER_SECOND = 100
const WARM_UP = 400
/** Nodes that have just met spend some seconds in the DHT. */
const SETTLING = 2000
const BESIDE_STOCK = 5000

/** Links each to every other, and warms all up with posts from the first. */
async function link(actors: Actor[], warmUp = WARM_UP): Promise<void> {
  const addresses = await Promise.all(actors.map((actor) => actor.do('address')))
  for (const [index, actor] of actors.entries()) await actor.do('dial', ...addresses.slice(0, index))
  await Promise.all(actors.map((actor) => actor.do('untilMeshed', actors.length - 1)))
  await Promise.all(actors.slice(1).map((actor) => actor.do('listen')))
  await actors[0]?.do('pace', warmUp, 2 * PACE_PER_SECOND)
  await Promise.all(actors.slice(1).map((actor) => actor.do('untilHeard', warmUp)))
}

function burstRate(kind: Kind, size: number): Promise<number> {
  return withActors(Array(size).fill(kind), async (sender, ...receivers) => {
    await link([sender, ...receivers])
    const [startedAt, ...heard] = await Promise.all([
      sender.do('burst', BURST),
      ...receivers.map((receiver) => receiver.do('untilHeard', BURST)),
    ])
    return (BURST * 1000) / (Math.max(...heard.map(({ at }) => at)) - startedAt)
  })
}

/** The sender is `rookery up`, and the time runs from the start of the command. */
function commandRate(): Promise<number> {
  return inScratch((home) =>
    withDaemon(home, (sender) =>
      withActors(['rookery'], async (receiver) => {
        const file = join(home, 'posts.jsonl')
        const postFrom = async (count: number): Promise<number> => {
          const lines = Array.from({ length: count }, () => ({ message: someText(), sentAt: String(now()) }))
          await writeFile(file, lines.map((line) => JSON.stringify(line)).join('\n'))
          const startedAt = now()
          const argv = [COMMAND, '--home', home, 'post', CHANNEL, '--from', file]
          const [{ at }] = await Promise.all([
            receiver.do('untilHeard', count),
            once(spawn(process.execPath, argv, { env: BARE_ENVIRONMENT, stdio: 'ignore' }), 'exit'),
          ])
          return (count * 1000) / (at - startedAt)
        }
        await sender.channels.join(CHANNEL)
        await receiver.do('dial', sender.addresses[0] as string)
        await receiver.do('untilMeshed', 1)
        await receiver.do('listen')
        await postFrom(WARM_UP)
        return postFrom(BURST)
      }),
    ),
  )
}

function againstStock(measure: string, ours: number[], theirs: number[], atLeast: number): Figure {
  return {
    measure,
    unit: '/s',
    value: median(ours),
    against: 'stock',
    baseline: median(theirs),
    target: { atLeast },
  }
}

export async function burst(): Promise<Figure[]> {
  const [ours, theirs] = await alternate(
    async () => ({ library: await burstRate('rookery', 2), command: await commandRate() }),
    () => burstRate('stock', 2),
  )
  const [library, command] = [ours.map((run) => run.library), ours.map((run) => run.command)]
  return [
    againstStock(`A burst of ${spelt(BURST)} posts`, library, theirs, 5),
    againstStock('The same through `post --from`', command, theirs, 3.75),
  ]
}

export async function mesh(): Promise<Figure[]> {
  const [ours, theirs] = await alternate(
    () => burstRate('rookery', MESH),
    () => burstRate('stock', MESH),
  )
  return [againstStock(`The same into a mesh of ${MESH}`, ours, theirs, 3)]
}

function latencies(kind: Kind): Promise<number[]> {
  return withActors([kind, kind], async (sender, receiver) => {
    await link([sender, receiver], SETTLING)
    await sender.do('pace', PACED, PACE_PER_SECOND)
    return (await receiver.do('untilHeard', PACED)).latencies
  })
}

/** An envelope's bytes, appended and flushed to one file and then to another, at the pace of the posts. */
function flushPairs(): Promise<number[]> {
  return inScratch(async (folder) => {
    const files = ['a', 'b'].map((name) => openSync(join(folder, name), 'a'))
    const times: number[] = []
    while (times.length < PACED / 3) {
      await delay(1000 / PACE_PER_SECOND)
      const startedAt = now()
      for (const file of files) {
        writeSync(file, Buffer.alloc(800, 1))
        fdatasyncSync(file)
      }
      times.push(now() - startedAt)
    }
    for (const file of files) closeSync(file)
    return times
  })
}

export async function latency(): Promise<Figure[]> {
  const [ours, theirs] = await alternate(
    () => latencies('rookery'),
    async () => ({ stock: await latencies('stock'), flushes: await flushPairs() }),
  )
  return [50, 99].map((rank) => {
    const of = (runs: number[][]): number => median(runs.map((run) => percentile(run, rank / 100)))
    const flushes = of(theirs.map((run) => run.flushes))
    return {
      measure: `Latency at ${PACE_PER_SECOND} posts a second, p${rank}`,
      unit: 'ms',
      value: of(ours),
      against: `stock, and ${flushes.toFixed(2)} ms for two flushes`,
      baseline: of(theirs.map((run) => run.stock)) + flushes,
      target: { atMost: 1.25 },
    }
  })
}

export function besideStock(): Promise<Figure[]> {
  return withActors(['rookery', 'rookery', 'stock'], async (first, second, stock) => {
    await link([first, second, stock])
    const [startedAt] = await Promise.all([first.do('burst', BESIDE_STOCK), second.do('burst', BESIDE_STOCK)])
    const { at } = await stock.do('untilHeard', 2 * BESIDE_STOCK)
    const measure = `A stock peer hearing all of two bursts of ${spelt(BESIDE_STOCK)}`
    return [{ measure, unit: '/s', value: (2 * BESIDE_STOCK * 1000) / (at - startedAt) }]
  })
}
