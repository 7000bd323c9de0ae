// A team's work queue: beside NATS JetStream and BullMQ, as it grows, and with many workers.
import { fork, spawn } from 'node:child_process'
import { once } from 'node:events'
import { join } from 'node:path'
import { setTimeout as delay } from 'node:timers/promises'
import { type Figure, median, repeated, spelt } from '../figures.js'
import { Actor, type Adopt, answerOf, inScratch, withChildren } from '../stage.js'
import type { QueueOrders, System } from './actor.js'
import { QUEUE } from './clients.js'
import { isInstalled, startNats, startRedis } from './servers.js'

const JOBS = 10_000
const WARM_UP = 3000
const SLOTS = 8
const CROWD = 30
const PYTHON = process.env.ROOKERY_PYTHON ?? 'python3'

const BASELINES = [
  { system: 'jetstream', name: 'JetStream', program: 'nats-server', start: startNats },
  { system: 'bullmq', name: 'BullMQ', program: 'redis-server', start: startRedis },
] as const

type QueueActor = Actor<QueueOrders>
type Costs = Awaited<ReturnType<QueueOrders['costs']>>

async function startActor(adopt: Adopt, system: System, place: string): Promise<QueueActor> {
  const child = adopt(fork(join(import.meta.dirname, 'actor.ts'), [system, place]))
  await answerOf(child)
  return new Actor(child)
}

/**
 * Gives `use` a creator whose workers are ready. In Rookery, the creator and the first two workers hold the seats.
 * With `startWorker`, each worker is a program beside its node.
 */
function withQueue<Result>(
  system: System,
  workerCount: number,
  slots: number,
  use: (creator: QueueActor) => Promise<Result>,
  startWorker?: (adopt: Adopt, home: string) => Promise<unknown>,
): Promise<Result> {
  return inScratch((folder) =>
    withChildren(async (adopt) => {
      const ports = await BASELINES.find((baseline) => baseline.system === system)?.start(folder, adopt)
      const placeOf = (index: number): string =>
        ports ? `${ports[index % ports.length]}` : join(folder, `${index}`)
      const actors = Array.from({ length: workerCount + 1 }, (_, index) =>
        startActor(adopt, system, placeOf(index)),
      )
      const [creator, ...workers] = (await Promise.all(actors)) as [QueueActor, ...QueueActor[]]
      if (system === 'rookery') {
        await creator.do('found')
        for (const [index, worker] of workers.entries())
          await worker.do('join', await creator.do('invite', index < 2), `worker-${index}`)
        await creator.do('untilSeated', 3)
      }
      await creator.do('becomeCreator')
      for (const [index, worker] of workers.entries())
        await (startWorker ? startWorker(adopt, placeOf(index + 1)) : worker.do('work', slots))
      return use(creator)
    }),
  )
}

function speedOf(system: System): Promise<{ rate: number; latency: number }> {
  return withQueue(system, 3, SLOTS, async (creator) => {
    await creator.do('rate', WARM_UP)
    return { rate: await creator.do('rate', JOBS), latency: await creator.do('latency') }
  })
}

export async function queue(): Promise<Figure[]> {
  const baselines = BASELINES.filter(({ name, program }) => {
    if (!isInstalled(program))
      console.error(`${program} is not installed, so there is no figure for ${name}.`)
    return isInstalled(program)
  })
  const runs = await repeated(async () => {
    const speeds = [await speedOf('rookery')]
    for (const { system } of baselines) speeds.push(await speedOf(system))
    return speeds
  })
  const rows = [
    {
      of: 'rate',
      measure: `${spelt(JOBS)} empty tasks, by 3 workers of ${SLOTS} slots`,
      unit: '/s',
      target: { atLeast: 0.5 },
    },
    {
      of: 'latency',
      measure: 'One task on an idle team, from create to result, p50',
      unit: 'ms',
      target: { atMost: 4 },
    },
  ] as const
  return rows.flatMap(({ of, measure, unit, target }): Figure[] => {
    const medianAt = (index: number): number => median(runs.map((speeds) => speeds[index]?.[of] as number))
    const ours = { measure, unit, value: medianAt(0) }
    if (baselines.length === 0) return [ours]
    return baselines.map(({ system, name }, index) => ({
      ...ours,
      against: name,
      baseline: medianAt(index + 1),
      target: system === 'jetstream' ? target : undefined,
    }))
  })
}

function startPythonWorker(adopt: Adopt, home: string): Promise<unknown> {
  const root = join(import.meta.dirname, '../../..')
  const env = {
    ...process.env,
    PYTHONPATH: join(root, 'clients/python/src'),
    ROOKERY_COMMAND: join(root, 'dist/cli/main.js'),
  }
  const args = [join(import.meta.dirname, 'worker.py'), home, QUEUE, `${SLOTS}`]
  const child = spawn(PYTHON, args, { env, stdio: ['pipe', 'pipe', 'inherit'] })
  adopt(child)
  return once(child.stdout, 'data')
}

async function startConnectedWorker(adopt: Adopt, home: string): Promise<void> {
  await (await startActor(adopt, 'connected', home)).do('work', SLOTS)
}

export async function python(): Promise<Figure[]> {
  const rateWith = (startWorker?: typeof startPythonWorker): Promise<number> =>
    withQueue(
      'rookery',
      3,
      SLOTS,
      async (creator) => {
        await creator.do('rate', WARM_UP)
        // The pause lets the workers hear that their last results were accepted.
        return delay(200, await creator.do('rate', JOBS))
      },
      startWorker,
    )
  const runs = await repeated(async () => ({
    python: await rateWith(startPythonWorker),
    connected: await rateWith(startConnectedWorker),
    inNode: await rateWith(),
  }))
  const rateOf = (kind: keyof (typeof runs)[number]): number => median(runs.map((run) => run[kind]))
  const ours = {
    measure: `${spelt(JOBS)} empty tasks, by 3 Python workers of ${SLOTS} threads`,
    unit: '/s',
    value: rateOf('python'),
  }
  return [
    {
      ...ours,
      against: 'TypeScript beside its node',
      baseline: rateOf('connected'),
      target: { atLeast: 0.7 },
    },
    { ...ours, against: 'TypeScript inside its node', baseline: rateOf('inNode') },
  ]
}

/** A task that was claimed twice, or not completed, fails the run. */
export async function workers(): Promise<Figure[]> {
  const value = await withQueue('rookery', CROWD, 1, async (creator) =>
    median(await repeated(() => creator.do('rate', 1000))),
  )
  return [
    { measure: `${CROWD} workers on one queue, each a member, with no claim refused`, unit: '/s', value },
  ]
}

/** Fills the homes of two teams of one, and then starts each afresh, in turn, to see what it costs. */
function costsAfter(
  sizes: [number, number],
  fill: (actor: QueueActor, size: number) => Promise<unknown>,
): Promise<(cost: keyof Costs) => Pick<Figure, 'value' | 'baseline'>> {
  return inScratch(async (folder) => {
    const visit = <Result>(size: number, use: (actor: QueueActor) => Promise<Result>): Promise<Result> =>
      withChildren(async (adopt) => {
        const actor = await startActor(adopt, 'rookery', join(folder, `${size}`))
        return use(actor).finally(() => actor.do('close'))
      })
    for (const size of sizes) await visit(size, (actor) => actor.do('found').then(() => fill(actor, size)))
    const costs = (size: number): Promise<Costs> => visit(size, (actor) => actor.do('costs'))
    const runs = await repeated(async () => [await costs(sizes[0]), await costs(sizes[1])] as const)
    return (cost): Pick<Figure, 'value' | 'baseline'> => ({
      baseline: median(runs.map(([small]) => small[cost])),
      value: median(runs.map(([, large]) => large[cost])),
    })
  })
}

export async function queueScale(): Promise<Figure[]> {
  const finished = await costsAfter([20_000, 200_000], async (actor, size) => {
    await actor.do('becomeCreator')
    await actor.do('work', 256)
    await actor.do('rate', size)
  })
  const unfit = await costsAfter([1000, 100_000], (actor, size) => actor.do('addUnfit', size))
  const shared = { unit: 'ms', against: 'after 20,000', target: { atMost: 1.5 } }
  const { value, baseline = 0 } = finished('bytes')
  return [
    { ...shared, measure: '`next`, after 200,000 finished tasks', ...finished('nextMs') },
    { ...shared, measure: 'A list of open tasks, after the same', ...finished('listMs') },
    { ...shared, measure: 'Start-up, after the same', ...finished('startUpMs') },
    {
      ...shared,
      measure: 'Memory, after the same',
      unit: 'MB',
      value: value / 1e6,
      baseline: baseline / 1e6,
    },
    {
      ...shared,
      measure: '`next`, beside 100,000 open tasks that it cannot do',
      against: 'beside 1,000',
      ...unfit('nextMs'),
    },
  ]
}
