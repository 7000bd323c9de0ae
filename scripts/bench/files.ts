import { type ChildProcess, fork, spawn } from 'node:child_process'
import { createHash, randomBytes } from 'node:crypto'
import { once } from 'node:events'
import { createReadStream, existsSync } from 'node:fs'
import { writeFile } from 'node:fs/promises'
import { join } from 'node:path'
import { type FileProgress, type ReceivedFile, Rookery } from '../../dist/index.js'
import { alternate, type Figure, median, repeated } from './figures.js'
import { type Adopt, answerOf, inScratch, peakOf, withChildren } from './stage.js'

const MB = 1_000_000
const SMALL = 100 * MB
const LARGE = 1000 * MB

/** Plain JavaScript, so that no TypeScript loader counts toward its memory. */
const NODE_PROGRAM = `
  const { Rookery } = await import(${JSON.stringify(new URL('../../dist/index.js', import.meta.url).href)})
  await Rookery.start({ home: process.argv[1] })
  process.on('disconnect', () => process.exit())
  process.send('ready')`

type Station = { node: Rookery; child: ChildProcess }
type Sample = { path: string; expected: string }
type Run = { rate: number; sender: number; receiver: number }

interface Scene {
  sender: Station
  startReceiver(): Promise<Station>
  get(receiver: Station, onProgress?: (progress: FileProgress) => void): Promise<ReceivedFile>
  out: string
}

async function startStation(home: string, adopt: Adopt): Promise<Station> {
  const argv = ['--input-type=module', '--eval', NODE_PROGRAM, home]
  const child = adopt(spawn(process.execPath, argv, { stdio: ['ignore', 'inherit', 'inherit', 'ipc'] }))
  await answerOf(child)
  return { child, node: await Rookery.connect({ home }) }
}

async function digestAt(path: string): Promise<string> {
  const hash = createHash('sha256')
  for await (const chunk of createReadStream(path)) hash.update(chunk)
  return hash.digest('hex')
}

/** Two fresh nodes, one of which has shared the sample. What `use` has fetched is then checked from the outside. */
function withShare<Result>(
  { path, expected }: Sample,
  use: (scene: Scene, receiver: Station) => Promise<Result>,
): Promise<Result> {
  return inScratch((folder) =>
    withChildren(async (adopt) => {
      const sender = await startStation(join(folder, 'a'), adopt)
      const startReceiver = async (): Promise<Station> => {
        const station = await startStation(join(folder, 'b'), adopt)
        await station.node.peers.connect(sender.node.addresses[0] as string)
        return station
      }
      const receiver = await startReceiver()
      const { digest } = await sender.node.files.share(path, { to: receiver.node.identity.did })
      const out = join(folder, 'out')
      const get: Scene['get'] = ({ node }, onProgress) =>
        node.files.get(digest, { from: sender.node.identity.did, out, onProgress })
      const result = await use({ sender, startReceiver, get, out }, receiver)
      if ((await digestAt(out)) !== expected) throw new Error('the file did not arrive intact')
      return result
    }),
  )
}

/** The time runs until the file is verified, flushed and under its name. */
function transfer(sample: Sample): Promise<Run> {
  return withShare(sample, async ({ sender, get }, receiver) => {
    const startedAt = performance.now()
    const { size } = await get(receiver)
    const rate = rateOf(size, performance.now() - startedAt)
    const peak = ({ child }: Station): Promise<number> => peakOf(child.pid as number)
    return { rate, sender: await peak(sender), receiver: await peak(receiver) }
  })
}

/** Gives what was fetched after the restart, and what was missing when the order to kill was given. */
function interrupted(sample: Sample): Promise<{ fetched: number; missing: number }> {
  return withShare(sample, async ({ startReceiver, get, out }, receiver) => {
    const exit = once(receiver.child, 'exit')
    let missing = 0
    await get(receiver, ({ bytes, size }) => {
      if (missing > 0 || bytes < size / 2) return
      missing = size - bytes
      receiver.child.kill('SIGKILL')
    }).catch((error) => {
      if (missing === 0) throw error
    })
    await exit
    if (existsSync(out)) throw new Error('the receiver was killed too late')
    return { fetched: (await get(await startReceiver())).transferred, missing }
  })
}

function bareRate(): Promise<number> {
  return withChildren(async (adopt) => {
    const start = (...args: string[]): ChildProcess =>
      adopt(fork(join(import.meta.dirname, 'bare-stream.ts'), [String(LARGE), ...args]))
    return rateOf(LARGE, await answerOf(start(await answerOf(start()))))
  })
}

function rateOf(bytes: number, ms: number): number {
  return bytes / MB / (ms / 1000)
}

async function randomFile(path: string, size: number): Promise<Sample> {
  function* pieces(): Generator<Buffer> {
    for (let left = size; left > 0; left -= MB) yield randomBytes(MB)
  }
  await writeFile(path, pieces(), { flush: true })
  return { path, expected: await digestAt(path) }
}

export function files(): Promise<Figure[]> {
  return inScratch(async (folder) => {
    const small = await randomFile(join(folder, 'small'), SMALL)
    const large = await randomFile(join(folder, 'large'), LARGE)
    const [largeRuns, bareRates] = await alternate(() => transfer(large), bareRate)
    const smallRuns = await repeated(() => transfer(small))
    const { fetched, missing } = await interrupted(large)
    return [
      {
        measure: 'A 1 GB file, verified and on disk',
        unit: 'MB/s',
        value: median(largeRuns.map(({ rate }) => rate)),
        against: 'a bare Noise stream',
        baseline: median(bareRates),
        target: { atLeast: 0.5 },
      },
      ...(['sender', 'receiver'] as const).map((end) => ({
        measure: `Peak memory of its ${end}`,
        unit: 'MB',
        value: median(largeRuns.map((run) => run[end])),
        against: 'a 100 MB file',
        baseline: median(smallRuns.map((run) => run[end])),
      })),
      {
        measure: 'Fetched after kill -9 halfway, one run',
        unit: 'MB',
        value: fetched / MB,
        against: 'missing at the kill',
        baseline: missing / MB,
      },
    ]
  })
}
