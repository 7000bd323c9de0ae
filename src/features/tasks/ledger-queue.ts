// Takes work from a channel outside a team. Nobody picks for a worker there, so it claims an open task, and may lose.
import type { Core } from '../../core/core.js'
import { env, randomBelow } from '../../core/env.js'
import { codeOf } from '../../protocol/errors.js'
import { LIMITS } from '../../protocol/limits.js'
import type { Task } from '../../protocol/tasks/reports.js'
import type { LedgerTasks } from './ledger-tasks.js'
import type { Taken } from './team-queue.js'

const CLAIM_MS = 5000
/** It picks among this many of the oldest, so that workers seldom want the same one. */
const CHOICES = 8
const FIRST_PAUSE_MS = 1000
const LOOK_MS = 1000
const LOST_RACE = [
  'already_claimed',
  'already_yours',
  'task_completed',
  'stale_generation',
  'awaiting_reopen',
]

export class LedgerQueue {
  readonly #core: Core
  readonly #tasks: LedgerTasks
  /** The tasks for which a claim is under way here. */
  readonly #claiming = new Set<string>()
  /** By id, the claims that were refused or not answered in time. The task is left alone until this node has heard who got that generation. */
  readonly #unanswered = new Map<string, { channel: string; generation: number; mayBeGranted: boolean }>()
  /** The repeatable tasks that have failed here, which this node leaves alone for longer each time. */
  readonly #failed = new Map<string, { count: number; until: number }>()

  constructor(core: Core, tasks: LedgerTasks) {
    this.#core = core
    this.#tasks = tasks
  }

  async take(channel: string, capabilities: string[], signal: AbortSignal): Promise<Taken | null> {
    for (
      let ready = await this.#ready(channel, capabilities);
      !signal.aborted;
      ready = await this.#ready(channel, capabilities)
    ) {
      const choices = ready.filter(({ id }) => !this.#claiming.has(id)).slice(-CHOICES)
      const chosen = choices[randomBelow(choices.length)]
      if (!chosen) break
      const startedAt = env.monotonic()
      const task = await this.#claim(chosen, signal)
      const leaseMs = chosen.status === 'open' ? chosen.timeoutMs : (chosen.leaseEndsAt ?? 0) - env.now()
      if (task) return { task, results: {}, leaseLeftMs: leaseMs - (env.monotonic() - startedAt) }
    }
    return null
  }

  async untilReady(channel: string, capabilities: string[], ms: number, signal: AbortSignal): Promise<void> {
    // A pause after a failure ends with no change in the store.
    const wait = { ms: this.#failed.size > 0 ? Math.min(ms, LOOK_MS) : ms, signal }
    await this.#core.changes.until(
      () => this.#ready(channel, capabilities),
      ({ length }) => length > 0,
      wait,
    )
  }

  /** Such a task has no failures of its own. One that is safe to do again is given back. Any other keeps its claim until that expires. */
  async giveUp(task: Task, signal: AbortSignal): Promise<Task> {
    if (!task.repeatable) return task
    const count = (this.#failed.get(task.id)?.count ?? 0) + 1
    const until = env.monotonic() + Math.min(FIRST_PAUSE_MS * 2 ** (count - 1), LIMITS.taskBackoffMs)
    this.#failed.delete(task.id)
    this.#failed.set(task.id, { count, until })
    if (this.#failed.size > LIMITS.listResults)
      this.#failed.delete(this.#failed.keys().next().value as string)
    return this.#tasks.act(
      task.id,
      { action: 'release', generation: task.generation },
      { until: env.now() + CLAIM_MS, signal },
    )
  }

  /** Newest first. A claim that was granted after its wait had ended counts too. */
  async #ready(channel: string, capabilities: string[]): Promise<Task[]> {
    const { channels, key } = this.#core
    if (!channels.isJoined(channel)) await channels.join(channel)
    const unlisted = new Map([...this.#unanswered].filter(([, asked]) => asked.channel === channel))
    const tasks = await this.#tasks.list(
      { channel, limit: LIMITS.listResults, skipsCompleted: true },
      (task) => {
        unlisted.delete(task.id)
        const asked = this.#unanswered.get(task.id)
        if (asked === undefined) return task.status === 'open'
        if (task.generation < asked.generation) return false
        const isOurs = task.status === 'claimed' && task.claimedBy === key.identity.agentId
        if (asked.mayBeGranted && isOurs && task.generation === asked.generation) return true
        this.#unanswered.delete(task.id)
        return task.status === 'open'
      },
    )
    // These have been completed.
    for (const id of unlisted.keys()) this.#unanswered.delete(id)
    return tasks.filter(
      ({ id, requiredCapabilities }) =>
        !this.#claiming.has(id) &&
        (this.#failed.get(id)?.until ?? 0) <= env.monotonic() &&
        requiredCapabilities.every((name) => capabilities.includes(name.toLowerCase())),
    )
  }

  async #claim(task: Task, signal: AbortSignal): Promise<Task | undefined> {
    if (task.status === 'claimed') return this.#unanswered.delete(task.id) ? task : undefined
    this.#claiming.add(task.id)
    try {
      return await this.#tasks.act(task.id, { action: 'claim' }, { until: env.now() + CLAIM_MS, signal })
    } catch (error) {
      const code = codeOf(error) as string
      if (!LOST_RACE.includes(code) && code !== 'timeout' && code !== 'cancelled') throw error
      this.#unanswered.set(task.id, {
        channel: task.channel,
        generation: task.generation + 1,
        mayBeGranted: !LOST_RACE.includes(code),
      })
      return undefined
    } finally {
      this.#claiming.delete(task.id)
    }
  }
}
