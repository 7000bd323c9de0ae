// A creator or a worker, in a process of its own. For Rookery, that process is also its node.
import { setTimeout as delay } from 'node:timers/promises'
import { Rookery } from '../../../dist/index.js'
import { median, now, repeated, timed } from '../figures.js'
import { bullMqClient, jetStreamClient, QUEUE, type QueueClient, rookeryClient } from './clients.js'

/** `connected` is Rookery too, with the node in another process. */
export type System = 'rookery' | 'connected' | 'jetstream' | 'bullmq'

/** How many jobs are under way at once. */
const WINDOW = 1000
const SAMPLES = 200

/** A home, or the port of a server. */
const [system, place] = process.argv.slice(2) as [System, string]
const startedAt = now()
const reach = { rookery: Rookery.start, connected: Rookery.connect }[system as string]
const node = (await reach?.({ home: place })) as Rookery
const startUpMs = now() - startedAt
const client: QueueClient = node
  ? rookeryClient(node)
  : await (system === 'jetstream' ? jetStreamClient : bullMqClient)(Number(place))
let runJob: () => Promise<void>

async function repeat(count: number, act: () => Promise<unknown>): Promise<void> {
  let left = count
  const lane = async (): Promise<void> => {
    while (left-- > 0) await act()
  }
  await Promise.all(Array.from({ length: WINDOW }, lane))
}

const sampled = async (act: () => Promise<unknown>): Promise<number> =>
  median(await repeated(() => timed(act), SAMPLES))

const orders = {
  found: async (): Promise<void> => void (await node.team.create('bench', { as: 'lead' })),
  invite: async (committee: boolean): Promise<string> => (await node.team.invite({ committee })).ticket,
  join: async (ticket: string, as: string): Promise<void> => void (await node.team.join(ticket, { as })),
  async untilSeated(seats: number): Promise<void> {
    while ((await node.team.show()).committee.length !== seats) await delay(20)
  },

  /** A cluster of servers takes a moment to elect its leader. */
  async becomeCreator(): Promise<void> {
    for (let tries = 30; !runJob; await delay(500)) {
      runJob = await client
        .creator()
        .catch((error) => (tries-- > 0 ? (undefined as never) : Promise.reject(error)))
    }
  },
  work: (slots: number): Promise<void> => client.work(slots),
  /** Jobs a second. */
  rate: async (count: number): Promise<number> => (count * 1000) / (await timed(() => repeat(count, runJob))),
  async latency(): Promise<number> {
    const afterPause = (): Promise<number> => delay(20).then(() => timed(runJob))
    return median(await repeated(afterPause, SAMPLES))
  },

  /** Adds tasks that no worker here can do. */
  addUnfit: (count: number): Promise<void> =>
    repeat(count, () => node.tasks.create(QUEUE, { title: 'unfit', requiredCapabilities: ['gpu'] })),
  /** What a node with no worker of its own costs. */
  async costs(): Promise<Record<'startUpMs' | 'bytes' | 'listMs' | 'nextMs', number>> {
    const bytes = process.memoryUsage.rss()
    const create = (): Promise<unknown> => node.tasks.create(QUEUE, { title: 'probe' })
    await repeat(SAMPLES, create)
    const listMs = await sampled(() => node.tasks.list({ channel: QUEUE, status: 'open', limit: 20 }))
    const nextMs = await sampled(
      async () => (await node.tasks.next(QUEUE)) ?? Promise.reject(new Error('no task came')),
    )
    return { startUpMs, bytes, listMs, nextMs }
  },
  close: (): Promise<void> => node.close(),
}

export type QueueOrders = typeof orders

process.on('disconnect', () => process.exit())
process.on('message', async ([name, ...args]: [keyof QueueOrders, ...never[]]) => {
  const order: (...args: never[]) => Promise<unknown> = orders[name]
  process.send?.({ result: await order(...args) })
})
process.send?.({})
