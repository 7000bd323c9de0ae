// The rules of a team's work queue. Each claim raises the task's generation, and only that claim can hand in a result.
import { z } from 'zod'
import { type Json, sameJson } from '../../json.js'
import { LIMITS } from '../../limits.js'
import { countSchema, type Header } from '../../record/block.js'
import type { State } from '../../record/state.js'
import type { Effort } from '../effort.js'
import { type Lease, type Leases, leaseMsSchema, ownerSchema } from '../leases.js'
import { isChosenOwner } from '../owners.js'
import { refuse, type TeamRefusal } from '../refusals.js'
import { type Context, EPOCH_SPAN, jsonTextSchema, type Rule, rule } from '../rule.js'
import type { Usage } from '../usage.js'
import { readiness, standingOf, tellDependents } from './dependencies.js'
import {
  type Attempt,
  backoffOf,
  type Draft,
  draftSchema,
  isEnded,
  leaseMsOf,
  maxAttemptsOf,
  queueSchema,
  type TaskRow,
  taskIdSchema,
} from './rows.js'
import { TaskTable } from './task-table.js'

const claiming = { owner: ownerSchema, leaseMs: leaseMsSchema.optional() }
const holding = z.object({ id: taskIdSchema, owner: ownerSchema, generation: countSchema.optional() })
const progressSchema = jsonTextSchema.refine((text) => Buffer.byteLength(text) <= LIMITS.taskProgressBytes)

/** The result of a claim. */
export type Grant = [id: string, generation: number]

export class TaskRules {
  readonly table: TaskTable
  readonly #leases: Leases

  constructor(state: State, usage: Usage, leases: Leases, effort: Effort) {
    this.table = new TaskTable(state, usage, effort)
    this.#leases = leases
    leases.onLapse.task = (lease, time): void => this.#lapse(lease, time)
  }

  readonly rules = {
    /** The result is the task's id. */
    create: rule(draftSchema, (draft, context) => this.#create(draft, context)),
    /** The rules pick the task, so workers never race. The result is a `Grant`, or null. */
    next: rule(
      z.object({
        queue: queueSchema,
        capabilities: z.array(z.string()).max(LIMITS.profileCapabilities),
        ...claiming,
      }),
      ({ queue, capabilities, ...terms }, context) => {
        const row = this.table.index.best(queue, capabilities)
        return row ? this.#grant(row, terms, context) : null
      },
    ),
    claim: this.#onTask(z.object({ id: taskIdSchema, ...claiming }), (row, terms, context) => {
      if (row.status === 'open') return this.#grant(row, terms, context)
      const { member, owner } = row.attempts.at(-1) ?? {}
      const isOwn = row.status === 'claimed' && member === context.member.key && owner === terms.owner
      return isOwn ? refuse('already_yours', { id: row.id }) : refusalFor(row)
    }),
    renew: this.#onClaim(
      holding.extend({ leaseMs: leaseMsSchema.optional(), progress: progressSchema.optional() }),
      (_, lease, { leaseMs, progress }, header) => this.#leases.renew(lease, header, leaseMs, progress),
    ),
    submit: this.#onClaim(
      holding.extend({ result: jsonTextSchema }),
      (row, lease, { result }, { time }) =>
        this.#endClaim(row, lease, 'completed', time, { status: 'completed', result }),
      (row, attempt, { result }) => attempt.outcome === 'completed' && row.result === result,
    ),
    fail: this.#onClaim(
      holding.extend({ error: z.string().max(LIMITS.taskErrorLength), isFinal: z.boolean().optional() }),
      (row, lease, { error, isFinal }, { time }) => {
        const [spec, failures] = [this.table.specOf(row), row.failures + 1]
        const notBefore = time + backoffOf(spec, failures)
        const status =
          isFinal || failures >= maxAttemptsOf(spec) ? 'failed' : readiness({ ...row, notBefore }, time)
        this.#endClaim(row, lease, 'failed', time, { status, failures, notBefore }, error)
      },
      (_, attempt, { error }) => attempt.outcome === 'failed' && attempt.error === error,
    ),
    /** It costs no attempt. With `isUnused`, nobody started the work, and the attempt is forgotten. */
    release: this.#onClaim(
      holding.extend({ isUnused: z.boolean().optional() }),
      (row, lease, { isUnused }, { time }) =>
        this.#endClaim(row, lease, 'released', time, {
          status: 'open',
          ...(isUnused && { attempts: row.attempts.slice(0, -1) }),
        }),
    ),
    cancel: this.#byCreator((row, { time }) => {
      if (row.status === 'cancelled') return null
      if (row.status === 'completed' || row.status === 'failed') return refusalFor(row)
      const lease = this.#leases.get('task', row.id)
      if (lease) this.#endClaim(row, lease, 'cancelled', time, { status: 'cancelled' })
      else tellDependents(this.table, this.table.update(row, { status: 'cancelled' }, time), time)
      return null
    }),
    /** Makes an ended task live again, with all its attempts, and with it those that failed because of it. */
    retry: this.#byCreator((row, { time }) => {
      if (!isEnded(row.status) || row.status === 'completed') return refusalFor(row)
      const standing = standingOf(this.table, { ...row, notBefore: time }, time)
      if (standing.failedBy !== null)
        return refuse('dependency_failed', { id: row.id, dependency: standing.failedBy })
      const refusal = this.table.refusalToRevive(row)
      if (refusal) return refusal
      const fresh = { ...standing, notBefore: time, failures: 0, lapses: 0, progress: null }
      tellDependents(this.table, this.table.update(row, fresh, time), time)
      return null
    }),
  }

  /** When the first delay ends. */
  get dueAt(): number {
    return this.table.index.delayed.first?.notBefore ?? Infinity
  }

  /** Before a block's requests: opens the tasks whose delay has ended, and drops old ones faster than those requests can end new ones. */
  advance({ time }: Header, operations: number): void {
    while (this.dueAt <= time)
      this.table.update(this.table.index.delayed.first as TaskRow, { status: 'open' }, time)
    this.table.dropOld(time, LIMITS.requestOperations + operations)
  }

  #create(draft: Draft, { member, header }: Context): Json {
    const { table } = this
    const known = table.withKey(draft)
    if (known) {
      const isSame = sameJson(
        JSON.parse(table.specOf(known).input ?? 'null'),
        JSON.parse(draft.input ?? 'null'),
      )
      return isSame ? known.id : refuse('key_conflict', { key: draft.key as string, id: known.id })
    }
    const missing = draft.after?.find((id) => !table.get(id))
    if (missing) return refuse('not_found', { what: 'task', name: missing })
    if (new Set(draft.after).size !== (draft.after?.length ?? 0)) return refuse('invalid_input')
    const row = table.add({ ...draft, creator: member.key, createdAt: header.time }, header)
    if ('refused' in row) return row as TeamRefusal
    return table.update(row, standingOf(table, row, header.time), header.time).id
  }

  #grant(
    row: TaskRow,
    { owner, leaseMs }: { owner: string; leaseMs?: number },
    context: Context,
  ): Grant | TeamRefusal {
    const { member, header } = context
    const refusal = this.#leases.refusalOfMore(member.key, 1)
    if (refusal) return refusal
    const generation = Math.max(row.generation, header.epoch * EPOCH_SPAN) + 1
    const attempt: Attempt = {
      generation,
      member: member.key,
      owner,
      startedAt: header.time,
      endedAt: null,
      outcome: 'running',
      error: null,
    }
    const attempts = [...row.attempts, attempt].slice(-LIMITS.taskAttempts)
    this.table.update(row, { status: 'claimed', generation, attempts, progress: null }, header.time)
    const ms = leaseMs ?? leaseMsOf(this.table.specOf(row))
    this.#leases.grant({ kind: 'task', name: row.id, owner, token: generation, ms, note: null }, context)
    return [row.id, generation]
  }

  #endClaim(
    row: TaskRow,
    lease: Lease,
    outcome: Attempt['outcome'],
    time: number,
    changes: Partial<TaskRow>,
    error: string | null = null,
  ): void {
    this.#leases.end(lease)
    const attempts = row.attempts.with(-1, {
      ...(row.attempts.at(-1) as Attempt),
      endedAt: time,
      outcome,
      error,
    })
    const after = this.table.update(row, { attempts, progress: lease.note, ...changes }, time)
    // Those that wait for an expired task go on waiting, for its creator to decide.
    if (isEnded(after.status) && after.status !== 'expired') tellDependents(this.table, after, time)
  }

  /** The work may have been done, so it is done again only if the creator has allowed that. */
  #lapse(lease: Lease, time: number): void {
    const row = this.table.get(lease.name) as TaskRow
    const { maxAttempts, repeatable } = this.table.specOf(row)
    const [failures, lapses] = [row.failures + (maxAttempts ? 1 : 0), row.lapses + 1]
    const isSpent = failures >= (maxAttempts ?? Infinity) || lapses >= LIMITS.taskAttempts
    const status = !maxAttempts && !repeatable ? 'expired' : isSpent ? 'failed' : 'open'
    this.#endClaim(row, lease, 'expired', time, { status, failures, lapses })
  }

  #onTask<Schema extends z.ZodType<{ id: string }>>(
    schema: Schema,
    run: (row: TaskRow, input: z.output<Schema>, context: Context) => Json,
  ): Rule<z.input<Schema>> {
    return rule(schema, (input, context) => {
      const row = this.table.get(input.id)
      return row ? run(row, input, context) : refuse('not_found', { what: 'task', name: input.id })
    })
  }

  #byCreator(run: (row: TaskRow, header: Header) => Json): Rule<{ id: string }> {
    return this.#onTask(z.object({ id: taskIdSchema }), (row, _, { member, header }) =>
      member.key === row.creator || member.admin ? run(row, header) : refuse('not_creator', { id: row.id }),
    )
  }

  /** For the holder of a claim. `isRepeat` recognises a report that was applied before, and is sent again because its outcome was unknown. */
  #onClaim<Schema extends z.ZodType<z.output<typeof holding>>>(
    schema: Schema,
    act: (row: TaskRow, lease: Lease, input: z.output<Schema>, header: Header) => void,
    isRepeat?: (row: TaskRow, attempt: Attempt, input: z.output<Schema>) => boolean,
  ): Rule<z.input<Schema>> {
    return this.#onTask(schema, (row, input, { member, header }) => {
      const { generation, owner } = input
      const own = row.attempts.filter(
        (each) => each.member === member.key && (generation ?? each.generation) === each.generation,
      )
      const attempt =
        own.findLast((each) => each.owner === owner) ?? (isChosenOwner(owner) ? undefined : own.at(-1))
      if (attempt?.outcome === 'running') act(row, this.#leases.get('task', row.id) as Lease, input, header)
      else if (!attempt || !isRepeat?.(row, attempt, input)) return refusalOfClaim(row, attempt, generation)
      return null
    })
  }
}

/** Why a task cannot be claimed, retried or cancelled. */
function refusalFor({ id, status }: TaskRow): TeamRefusal {
  const codes = {
    waiting: 'task_waiting',
    open: 'already_open',
    claimed: 'already_claimed',
    expired: 'awaiting_reopen',
    completed: 'task_completed',
    failed: 'task_failed',
    cancelled: 'task_cancelled',
  } as const
  return refuse(codes[status], { id })
}

function refusalOfClaim(row: TaskRow, attempt: Attempt | undefined, named: number | undefined): TeamRefusal {
  const { id, status, generation } = row
  if (attempt?.outcome === 'expired') return refuse('lease_expired', { id })
  if (status === 'completed' || status === 'cancelled') return refusalFor(row)
  return refuse((named ?? generation) < generation ? 'stale_generation' : 'not_claimant', { id })
}
