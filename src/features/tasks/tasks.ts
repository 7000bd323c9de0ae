// Tasks, wherever they are kept. In a team, new ones go into its record, and those from before keep their ledger.
import type { Core } from '../../core/core.js'
import { env } from '../../core/env.js'
import { codeOf, RookeryError } from '../../protocol/errors.js'
import { LIMITS } from '../../protocol/limits.js'
import type { QueueStats, Task } from '../../protocol/tasks/reports.js'
import type { Deadline, LedgerClient } from '../ledger/client.js'
import type { Membership } from '../team/membership.js'
import type { TeamService } from '../team/team.js'
import { Endings } from './endings.js'
import { LedgerQueue } from './ledger-queue.js'
import { LedgerTasks } from './ledger-tasks.js'
import type { TaskOptions } from './options.js'
import { type Taken, TeamQueue, type Wanted } from './team-queue.js'
import { countRows, emptyStats, type Filter, listRows } from './team-reading.js'

const TEAM_OPTIONS = ['input', 'key', 'after', 'priority', 'delayMs', 'maxAttempts', 'backoffMs'] as const

/** What a worker asks for, before its member's capabilities are filled in. */
export type Asked = Omit<Wanted, 'capabilities'> & { capabilities?: string[] }

export class Tasks {
  readonly ledger: LedgerTasks
  readonly ledgerQueue: LedgerQueue
  readonly team: TeamService
  readonly endings: Endings
  readonly #core: Core
  readonly #queues = new WeakMap<Membership, TeamQueue>()

  constructor(core: Core, ledger: LedgerClient, team: TeamService) {
    this.#core = core
    this.team = team
    this.endings = new Endings(team)
    this.ledger = new LedgerTasks(core.key, ledger)
    this.ledgerQueue = new LedgerQueue(core, this.ledger)
  }

  create(channel: string, options: TaskOptions): Promise<Task> {
    const option = TEAM_OPTIONS.find((name) => options[name] !== undefined)
    return this.team.marker || option
      ? this.#queue(option).create(channel, options)
      : this.ledger.create(channel, options)
  }

  /** Runs the one function or the other, as the task is in the team's record or with a ledger. */
  async on<Result>(
    typed: string,
    { until, signal }: Deadline,
    inTeam: (queue: TeamQueue, id: string) => Promise<Result> | Result,
    withLedger: () => Promise<Result>,
  ): Promise<Result> {
    const { membership } = this.team
    if (!membership) return withLedger()
    const queue = this.#queue()
    const id = await queue.find(typed)
    if (id) return inTeam(queue, id)
    if (await this.#hasLedger(typed, signal)) return withLedger()
    await queue.catchUp(signal)
    const wait = { ms: until === undefined ? 0 : until - env.now(), signal }
    const late = await membership.copy.changes.until(() => queue.find(typed), Boolean, wait)
    if (late) return inTeam(queue, late)
    throw new RookeryError('not_found', `No task matches ${JSON.stringify(typed)}.`)
  }

  /** For what only a team's task can do. */
  onTeamTask<Result>(
    typed: string,
    signal: AbortSignal,
    act: (queue: TeamQueue, id: string) => Promise<Result>,
  ): Promise<Result> {
    this.team.demandMembership()
    return this.on(typed, { until: undefined, signal }, act, async () => {
      throw new RookeryError(
        'needs_team',
        `${typed} was created outside the team, so it can only be claimed, submitted, released and reopened.`,
      )
    })
  }

  /** Claims the task that is next for a worker, if one looks free. */
  take(asked: Asked, signal: AbortSignal): Promise<Taken | null> {
    const [queue, wanted] = this.#complete(asked)
    return queue
      ? queue.take(wanted, signal)
      : this.ledgerQueue.take(wanted.channel, wanted.capabilities, signal)
  }

  /** Resolves when `take` is worth calling, or after `ms`. */
  async untilReady(asked: Asked, ms: number, signal: AbortSignal): Promise<void> {
    const [queue, wanted] = this.#complete(asked)
    await (queue
      ? queue.untilReady(wanted, { ms, signal })
      : this.ledgerQueue.untilReady(wanted.channel, wanted.capabilities, ms, signal))
  }

  async next(asked: Asked, waitMs: number, signal: AbortSignal): Promise<Task | null> {
    const giveUpAt = env.monotonic() + waitMs
    for (let isCurrent = false; ; isCurrent = true) {
      const taken = await this.take(asked, signal)
      if (taken) return taken.task
      const leftMs = giveUpAt - env.monotonic()
      if (!isCurrent) await this.#complete(asked)[0]?.catchUp(signal)
      else if (leftMs > 0) await this.untilReady(asked, leftMs, signal)
      else return null
    }
  }

  async list(filter: Filter): Promise<Task[]> {
    const { membership } = this.team
    const older = await this.listWithLedger(filter)
    const newer = membership
      ? listRows(membership.copy, { ...filter, channel: this.queueNamed(filter.channel) })
      : []
    return [...newer, ...older].slice(0, filter.limit)
  }

  /** Those that are in a channel, and not in a team's record. Newest first. */
  async listWithLedger({ channel, status, capability, limit }: Filter): Promise<Task[]> {
    const isWanted = (task: Task): boolean =>
      (status ?? task.status) === task.status &&
      (capability === undefined ||
        task.requiredCapabilities.some((name) => name.toLowerCase() === capability.toLowerCase()))
    const queue = this.queueNamed(channel)
    // A team's queue need not be a channel.
    const hasLog = !this.team.membership || queue === undefined || this.#core.store.log(queue)
    const skipsCompleted = status !== undefined && status !== 'completed' && status !== 'conflict'
    return hasLog ? this.ledger.list({ channel, limit, skipsCompleted }, isWanted) : []
  }

  queueNamed(typed: string | undefined): string | undefined {
    return typed === undefined ? undefined : this.#core.channels.nameOf(typed)
  }

  /** In the order of the queues' names. In a team it counts the team's tasks. */
  async stats(typed: string | undefined): Promise<QueueStats[]> {
    const { membership } = this.team
    const stats = membership ? countRows(membership.copy) : new Map<string, QueueStats>()
    for (const { channel, status } of membership
      ? []
      : await this.list({ channel: typed, limit: LIMITS.listResults })) {
      const counts = stats.get(channel) ?? emptyStats(channel)
      if (status !== 'conflict') counts[status]++
      stats.set(channel, counts)
    }
    const channel = this.queueNamed(typed)
    if (channel !== undefined) return [stats.get(channel) ?? emptyStats(channel)]
    return [...stats.values()].sort((a, b) => a.channel.localeCompare(b.channel))
  }

  /** `option` is the one that needs a team. */
  #queue(option?: string): TeamQueue {
    const membership = this.team.demandMembership(option && `The option ${option}`)
    const queue = this.#queues.get(membership) ?? new TeamQueue(membership)
    this.#queues.set(membership, queue)
    return queue
  }

  #complete(asked: Asked): [TeamQueue | undefined, Wanted] {
    const queue = this.team.marker || asked.leaseMs !== undefined ? this.#queue('leaseMs') : undefined
    const capabilities =
      asked.capabilities?.map((name) => name.trim().toLowerCase()) ?? queue?.capabilities ?? []
    return [queue, { ...asked, channel: this.#core.channels.nameOf(asked.channel), capabilities }]
  }

  #hasLedger(typed: string, signal: AbortSignal): Promise<boolean> {
    return this.ledger
      .show(typed, { until: undefined, signal })
      .then(Boolean, (error) => codeOf(error) !== 'not_found')
  }
}
