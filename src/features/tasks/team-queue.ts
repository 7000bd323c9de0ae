// A team's work queue, as one member uses it. The rules are in `protocol/team/tasks/`.
import { type Wait, Waiter } from '../../core/async/waiter.js'
import { env, sleep } from '../../core/env.js'
import { RookeryError } from '../../protocol/errors.js'
import type { Json } from '../../protocol/json.js'
import { cleanText } from '../../protocol/polls/payloads.js'
import { explain } from '../../protocol/schema.js'
import type { Task } from '../../protocol/tasks/reports.js'
import { jsonTextOf } from '../../protocol/team/json-text.js'
import type { Operation } from '../../protocol/team/rules.js'
import { draftSchema, isEnded, type TaskRow } from '../../protocol/team/tasks/rows.js'
import type { Grant } from '../../protocol/team/tasks/task-rules.js'
import type { Membership } from '../team/membership.js'
import type { TaskOptions } from './options.js'
import { findRow } from './team-reading.js'
import { viewOf } from './team-view.js'

/** How long a look-up that has found nothing waits to make sure that this copy is current. */
const RECHECK_MS = 2000
const LONGEST_PAUSE_MS = 250

/** A claim, with what a worker needs beside the task. */
export interface Taken {
  task: Task
  results: Record<string, Json>
  /** It counts from when the claim was sent, which is before the leader starts to count. */
  leaseLeftMs: number
}

export interface Wanted {
  channel: string
  /** In lower case. */
  capabilities: string[]
  owner: string
  leaseMs?: number
}

export class TeamQueue {
  readonly #team: Membership
  /** For each queue and set of capabilities, how many tasks this node is asking for. It never asks for more than look free. */
  readonly #asking = new Map<string, number>()
  /** By id, so that a block wakes only those who wait for its own tasks. */
  readonly #ends = new Waiter()
  /** After others were quicker, this node gives them that long to ask first. Otherwise every idle worker would ask for every task. */
  #pauseMs = 0

  constructor(membership: Membership) {
    this.#team = membership
    const { copy, signal } = membership
    const watch = (): void => {
      copy.rules.tasks.table.onEnded = (id): void => this.#ends.notify(id)
      this.#ends.notifyAll()
    }
    watch()
    copy.listen({ onRun: (_, replaced) => replaced && watch() })
    signal.addEventListener('abort', watch)
  }

  /** This member's own, in lower case. */
  get capabilities(): string[] {
    const { copy, self } = this.#team
    return copy.rules.members.get(self)?.capabilities.map((name) => name.toLowerCase()) ?? []
  }

  async create(queue: string, { input, after, ...options }: TaskOptions): Promise<Task> {
    const dependencies = after && new Set(await Promise.all(after.map((typed) => this.#dependency(typed))))
    const draft = draftSchema.safeParse({
      ...options,
      queue,
      title: cleanText(options.title),
      input: input === undefined ? undefined : jsonTextOf(input, 'input'),
      after: dependencies && [...dependencies],
    })
    if (!draft.success)
      throw new RookeryError('invalid_input', `Cannot create this task: ${explain(draft.error)}.`)
    return this.view((await this.#team.writer.write({ op: 'create', ...draft.data })) as string)
  }

  /** The id of the task that a user means, in this copy as it is. */
  async find(typed: string): Promise<string | undefined> {
    return (await findRow(this.#team.copy, typed))?.id
  }

  /** A task that another member has just made may not be here yet. With no quorum, this copy has to do. */
  async catchUp(signal?: AbortSignal): Promise<void> {
    await this.#team.reader.catchUp({ timeoutMs: RECHECK_MS, signal }).catch(() => signal?.throwIfAborted())
  }

  view(id: string): Task {
    return viewOf(this.#team.copy, this.#row(id))
  }

  /** Resolves to whether it has ended by the end of the wait. */
  untilEnded(id: string, wait: Wait): Promise<boolean> {
    const hasEnded = (): boolean => {
      this.#team.signal.throwIfAborted()
      return isEnded(this.#row(id).status)
    }
    return this.#ends.until(hasEnded, Boolean, { ...wait, key: id })
  }

  /** Runs an operation on one task, and gives the task as it then is. */
  async act(operation: Extract<Operation, { id: string }>, timeoutMs?: number): Promise<Task> {
    await this.#team.writer.write(operation, { timeoutMs })
    return this.view(operation.id)
  }

  async claim(
    claim: { id: string; owner: string; leaseMs?: number },
    signal: AbortSignal,
    timeoutMs?: number,
  ): Promise<Task> {
    return ((await this.#ask({ op: 'claim', ...claim }, signal, timeoutMs)) as Taken).task
  }

  untilReady(wanted: Wanted, wait: Wait): Promise<boolean> {
    return this.#team.until(() => this.#looksFree(wanted), wait)
  }

  /** Null at once if nothing looks free in this copy, and otherwise if others were quicker. */
  async take(wanted: Wanted, signal: AbortSignal): Promise<Taken | null> {
    if (this.#pauseMs > 0 && this.#looksFree(wanted)) await sleep(this.#pauseMs, signal)
    if (!this.#looksFree(wanted)) return null
    const { channel: queue, capabilities, owner, leaseMs } = wanted
    const name = nameOf(wanted)
    this.#asking.set(name, (this.#asking.get(name) ?? 0) + 1)
    try {
      return await this.#ask({ op: 'next', queue, capabilities, owner, leaseMs }, signal)
    } finally {
      const left = (this.#asking.get(name) as number) - 1
      if (left > 0) this.#asking.set(name, left)
      else this.#asking.delete(name)
      // Those that held back for this call may now ask.
      if (this.#looksFree(wanted)) this.#team.copy.changes.notify()
    }
  }

  /** A grant whose caller has gone is given back, at no cost to the task. */
  async #ask(
    operation: Extract<Operation, { op: 'next' | 'claim' }>,
    signal: AbortSignal,
    timeoutMs?: number,
  ): Promise<Taken | null> {
    const { writer, copy } = this.#team
    const giveBack = (grant: Json): void => {
      const [id, generation] = (grant ?? []) as Grant | []
      // If this fails too, the lease runs out.
      if (id) writer.write({ op: 'release', id, generation, isUnused: true }).catch(() => {})
    }
    const sentAt = env.monotonic()
    const grant = (await writer.write(operation, {
      signal,
      timeoutMs,
      onLateResult: giveBack,
    })) as Grant | null
    if (signal.aborted) giveBack(grant)
    signal.throwIfAborted()
    this.#pauseMs = grant ? 0 : Math.min(2 * (env.monotonic() - sentAt), LONGEST_PAUSE_MS)
    if (!grant) return null
    const [id, generation] = grant
    const task = this.view(id)
    const lease = copy.rules.leases.get('task', id)
    // A copy that was catching up may have applied the end of the claim together with its start.
    if (lease?.token !== generation) {
      if (operation.op === 'next') return null
      throw new RookeryError('lease_expired', `The claim of ${id} has already ended.`)
    }
    const results = task.after?.map((each) => [each, JSON.parse(this.#row(each).result ?? 'null')]) ?? []
    return { task, results: Object.fromEntries(results), leaseLeftMs: lease.ms - (env.monotonic() - sentAt) }
  }

  #looksFree(wanted: Wanted): boolean {
    const free = this.#team.copy.rules.tasks.table.index.countFor(wanted.channel, wanted.capabilities)
    return free > (this.#asking.get(nameOf(wanted)) ?? 0)
  }

  #row(id: string): TaskRow {
    const row = this.#team.copy.rules.tasks.table.get(id)
    if (row) return row
    throw new RookeryError('not_found', `The team no longer has ${id}.`)
  }

  async #dependency(typed: string): Promise<string> {
    const id = (await this.find(typed)) ?? (await this.catchUp().then(() => this.find(typed)))
    if (id) return id
    throw new RookeryError(
      'not_found',
      `Cannot create this task: it is to come after ${JSON.stringify(typed)}, and the team has no such task.`,
    )
  }
}

function nameOf({ channel, capabilities }: Wanted): string {
  return `${capabilities.join()} ${channel}`
}
