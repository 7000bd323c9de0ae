// The three work queues that are compared, behind one interface. Every job and every result is empty.
import { randomUUID } from 'node:crypto'
import type { Rookery } from '../../../dist/index.js'

export const QUEUE = 'jobs'

export interface QueueClient {
  /** Gives a function that creates one job, and resolves when its result has come back. */
  creator(): Promise<() => Promise<void>>
  work(slots: number): Promise<void>
}

export function rookeryClient({ tasks }: Rookery): QueueClient {
  return {
    creator: async () => async (): Promise<void> => {
      const { id } = await tasks.create(QUEUE, { title: 'job' })
      const { status, generation } = await tasks.show(id, { waitMs: 300_000 })
      if (status !== 'completed' || generation !== 1)
        throw new Error(`${id} is ${status} after ${generation} claims`)
    },
    work: async (concurrency) => void tasks.work(QUEUE, () => null, { concurrency }),
  }
}

/** The results that a creator waits for, by job. */
class Awaited {
  readonly #waiting = new Map<string, () => void>()

  async run(create: (id: string) => Promise<unknown>): Promise<void> {
    const id = randomUUID()
    await Promise.all([new Promise<void>((resolve) => this.#waiting.set(id, resolve)), create(id)])
  }

  arrive(id: string): void {
    this.#waiting.get(id)?.()
    this.#waiting.delete(id)
  }
}

/** Jobs and results are two streams on disk, each with three replicas. */
export async function jetStreamClient(port: number): Promise<QueueClient> {
  const { connect } = await import('@nats-io/transport-node')
  const { jetstream, jetstreamManager } = await import('@nats-io/jetstream')
  const connection = await connect({ servers: `127.0.0.1:${port}` })
  const js = jetstream(connection)
  const client: QueueClient = {
    async creator(): Promise<() => Promise<void>> {
      const manager = await jetstreamManager(connection)
      for (const [name, retention, ack_policy] of [
        [QUEUE, 'workqueue', 'explicit'],
        ['results', 'limits', 'none'],
      ] as const) {
        await manager.streams.add({ name, subjects: [name], retention, storage: 'file', num_replicas: 3 })
        await manager.consumers.add(name, { durable_name: name, ack_policy })
      }
      const awaited = new Awaited()
      await (await js.consumers.get('results', 'results')).consume({
        max_messages: 1000,
        callback: (message) => awaited.arrive(message.string()),
      })
      return (): Promise<void> => awaited.run((id) => js.publish(QUEUE, id))
    },
    async work(slots): Promise<void> {
      const consumer = await js.consumers.get(QUEUE, QUEUE)
      const jobs = (await consumer.consume({ max_messages: slots }))[Symbol.asyncIterator]()
      const slot = async (): Promise<void> => {
        for (let job = await jobs.next(); !job.done; job = await jobs.next()) {
          await js.publish('results', job.value.data)
          job.value.ack()
        }
      }
      for (let index = 0; index < slots; index++) void slot()
    },
  }
  return client
}

export async function bullMqClient(port: number): Promise<QueueClient> {
  const { Queue, QueueEvents, Worker } = await import('bullmq')
  const connection = { host: '127.0.0.1', port }
  const client: QueueClient = {
    async creator(): Promise<() => Promise<void>> {
      const [queue, events, awaited] = [
        new Queue(QUEUE, { connection }),
        new QueueEvents(QUEUE, { connection }),
        new Awaited(),
      ]
      events.on('completed', ({ jobId }) => awaited.arrive(jobId))
      await events.waitUntilReady()
      return (): Promise<void> => awaited.run((jobId) => queue.add('job', {}, { jobId }))
    },
    work: async (concurrency) =>
      void (await new Worker(QUEUE, async () => null, { connection, concurrency }).waitUntilReady()),
  }
  return client
}
