// Agents fill one queue, work on it through `work` and `next`, and cancel and retry what they have made.
import { env, sleep } from '../../../../dist/core/env.js'
import { tasksFeature } from '../../../../dist/features/tasks/feature.js'
import type { ErrorCode, Rookery, Task, TaskOptions } from '../../../../dist/index.js'
import { isEnded } from '../../../../dist/protocol/team/tasks/rows.js'
import type { Caller } from '../../agent.js'
import type { Counts } from '../../report.js'
import { checkTasks, type TaskHistory, type TaskRun } from '../task-checks.js'
import { type Ending, OUTAGES, type Workload } from '../workload.js'

const QUEUE = 'jobs'
const KEYS = ['a', 'b', 'c']
const LEASES_MS = [2000, 6000]
const SHIFT_MS = 6000
const LOOK_EVERY_MS = 1000
const ATTEMPTS: Partial<TaskOptions>[] = [{}, {}, { maxAttempts: 3, backoffMs: 300 }, { repeatable: true }]
const LOST_CLAIM: ErrorCode[] = [
  'lease_expired',
  'task_cancelled',
  'task_completed',
  'stale_generation',
  'not_claimant',
]
const WRONG_STATUS: ErrorCode[] = [
  'task_waiting',
  'already_open',
  'already_claimed',
  'task_completed',
  'task_failed',
  'dependency_failed',
]
/** A task may have been dropped, or be unknown to a copy that lags. */
const USUAL: ErrorCode[] = [...OUTAGES, 'not_found']

export function queueing(): Workload {
  return new Queueing()
}

class Queueing implements Workload {
  readonly features = [tasksFeature]
  readonly activities: Workload['activities'] = [
    { pauseMs: 1500, refusals: USUAL, act: (node, agent) => this.#create(node, agent) },
    {
      pauseMs: 800,
      refusals: [...USUAL, ...LOST_CLAIM],
      act: (node, agent) =>
        agent.random.oneIn(3) ? this.#takeOne(node, agent) : this.#workShift(node, agent),
    },
    { pauseMs: 1500, refusals: [...USUAL, ...WRONG_STATUS], act: (node, agent) => this.#manage(node, agent) },
  ]
  readonly #history: TaskHistory = { created: [], runs: [], acknowledged: [] }
  #managed = 0

  counts(): Counts {
    const { created, runs, acknowledged } = this.#history
    return {
      tasks: new Set(created.map(({ id }) => id)).size,
      runs: runs.length,
      results: acknowledged.length,
      'cancels and retries': this.#managed,
    }
  }

  /** The admin works the queue off. Those that wait for an expired task wait for a decision, so it cancels that. */
  async finish([admin]: Rookery[], until: number): Promise<void> {
    const { tasks } = admin as Rookery
    const done = new AbortController()
    const working = tasks.work(QUEUE, (task, { results }) => this.#succeed(this.#start(task, results)), {
      concurrency: 8,
      signal: done.signal,
    })
    const watch = async (): Promise<void> => {
      while (env.monotonic() < until) {
        const all = await tasks.list()
        const live = all.filter(({ status }) => !isEnded(status))
        if (live.length === 0) return
        for (const { id, status } of all)
          if (status === 'expired' && live.some(({ after }) => after?.includes(id)))
            await tasks.cancel(id).catch(() => {})
        await sleep(LOOK_EVERY_MS)
      }
    }
    await Promise.all([working, watch().finally(() => done.abort())])
  }

  async judge({ nodes, steps, blocks }: Ending): ReturnType<Workload['judge']> {
    const reports = await Promise.all(nodes.map(({ tasks }) => tasks.list()))
    // A lock that runs out makes a block, which may drop a task after the last block that is judged.
    const time = (blocks.at(-1)?.header.time ?? 0) + 60_000
    return checkTasks(steps, this.#history, reports, time)
  }

  /** A few at once, which then share a request. */
  async #create({ tasks }: Rookery, { random, newName }: Caller): Promise<void> {
    const { created } = this.#history
    const creating = Array.from({ length: random.between(1, 3) }, async () => {
      const key = random.oneIn(3) ? random.pick(KEYS) : undefined
      const recent = random.shuffled(created.slice(-4)).slice(0, random.between(0, 2))
      const { id } = await tasks.create(QUEUE, {
        title: newName(),
        key,
        input: key,
        priority: random.between(0, 2),
        delayMs: random.oneIn(4) ? 2000 : undefined,
        after: recent.map((each) => each.id),
        ...random.pick(ATTEMPTS),
      })
      created.push({ id, key })
    })
    await Promise.allSettled(creating)
    await Promise.all(creating)
  }

  async #workShift({ tasks }: Rookery, { random }: Caller): Promise<void> {
    const over = new AbortController()
    env.setTimeout(() => over.abort(), SHIFT_MS)
    await tasks.work(
      QUEUE,
      async (task, { signal, results, progress }) => {
        const run = this.#start(task, results)
        if (random.oneIn(6)) void progress('begun')
        // Some handlers go on although they are told to stop.
        await sleep(random.pick([1, 100, 2500]), random.oneIn(3) ? undefined : signal)
        if (random.oneIn(4)) throw new Error('It went wrong.')
        return this.#succeed(run)
      },
      {
        concurrency: 2,
        leaseMs: random.pick(LEASES_MS),
        signal: over.signal,
        onFinished: (task) => this.#noteEnd(task),
      },
    )
  }

  /** Nothing renews this claim, so a slow worker comes too late. */
  async #takeOne({ tasks }: Rookery, { random }: Caller): Promise<void> {
    const task = await tasks.next(QUEUE, { leaseMs: random.pick(LEASES_MS), waitMs: 3000 })
    if (!task) return
    const run = this.#start(task)
    const { id, generation } = run
    await sleep(random.pick([1, 3000]))
    if (random.oneIn(4)) await tasks.fail(id, { generation, error: 'It went wrong.' })
    else this.#noteEnd(await tasks.submit(id, this.#succeed(run), { generation }))
  }

  async #manage(node: Rookery, { random }: Caller): Promise<void> {
    const own = (await node.tasks.list()).filter(
      ({ creatorId, status }) => creatorId === node.identity.agentId && status !== 'completed',
    )
    if (own.length === 0) return
    const { id, status } = random.pick(own)
    await (isEnded(status) ? node.tasks.retry(id) : node.tasks.cancel(id))
    this.#managed++
  }

  #start({ id, generation }: Task, given?: TaskRun['given']): TaskRun {
    const run = { id, generation, given }
    this.#history.runs.push(run)
    return run
  }

  /** No two runs return the same. */
  #succeed(run: TaskRun): string {
    run.returned = `run ${this.#history.runs.indexOf(run)}`
    return run.returned
  }

  #noteEnd({ id, resultPayload: result }: Task): void {
    if (result !== undefined) this.#history.acknowledged.push({ id, result })
  }
}
