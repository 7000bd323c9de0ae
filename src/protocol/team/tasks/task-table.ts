// Where a team's tasks are kept: the live ones in memory, and those that have ended on disk until they are dropped.
import { sha256Hex } from '../../hash.js'
import { LIMITS } from '../../limits.js'
import { type Header, teamOf } from '../../record/block.js'
import { ARCHIVE_MARK, type Archive, type State, type Table } from '../../record/state.js'
import type { Effort } from '../effort.js'
import type { TeamRefusal } from '../refusals.js'
import type { Charge, Usage } from '../usage.js'
import { EndedLists, type Ending } from './ended-lists.js'
import { LiveIndex } from './live-index.js'
import { bytesOf, ENDED_STATUSES, isEnded, type Spec, type TaskRow } from './rows.js'

/** A spec's key in a snapshot is this and the task's id. */
export const SPEC_KEY = `${ARCHIVE_MARK}specs/`

function chargeOf(row: TaskRow): Charge {
  return { member: row.creator, bytes: bytesOf(row) }
}

function keyName({ queue, key }: Pick<Spec, 'queue' | 'key'>): string {
  return JSON.stringify([queue, key])
}

export class TaskTable {
  readonly index: LiveIndex
  readonly lists: EndedLists
  readonly specs: Archive<Spec>
  /** Hears of each task that ends. */
  onEnded: (id: string) => void = () => {}
  readonly #live: Table<TaskRow>
  readonly #ended: Archive<TaskRow>
  /** By queue and idempotency key, a task's id. */
  readonly #keys: Archive<string>
  /** By a task's id and a number, a task that depends on it. */
  readonly #edges: Archive<string>
  readonly #counters: Table<number>
  readonly #usage: Usage
  readonly #effort: Effort

  constructor(state: State, usage: Usage, effort: Effort) {
    this.index = new LiveIndex(effort)
    this.lists = new EndedLists(state)
    this.specs = state.archive('specs')
    this.#live = state.table('tasks')
    this.#ended = state.archive('ended')
    this.#keys = state.archive('keys')
    this.#edges = state.archive('edges')
    this.#counters = state.table('taskCounters')
    this.#usage = usage
    this.#effort = effort
    this.#live.onChange = (row, before): void => this.index.update(row, before)
  }

  get(id: string): TaskRow | undefined {
    const row = this.#live.get(id) ?? this.#ended.get(id)
    this.#effort.spend(row ? Math.ceil(bytesOf(row) / 1024) : 1)
    return row
  }

  specOf({ id }: TaskRow): Spec {
    return this.specs.get(id) as Spec
  }

  withKey(spec: Pick<Spec, 'queue' | 'key'>): TaskRow | undefined {
    const id = spec.key === undefined ? undefined : this.#keys.get(keyName(spec))
    return id === undefined ? undefined : this.get(id)
  }

  /** The ids of the tasks that depend on this one. Some may have been dropped. */
  dependentsOf({ id, dependents }: TaskRow, most = Infinity): string[] {
    return Array.from(
      { length: Math.min(dependents, most) },
      (_, index) => this.#edges.get(`${id}/${index}`) as string,
    )
  }

  /** Adds a task, as waiting. Its dependencies exist. */
  add(spec: Spec, header: Header): TaskRow | TeamRefusal {
    const serial = (this.#counters.get('serial') ?? 0) + 1
    const row: TaskRow = {
      id: `task_${sha256Hex(`${teamOf(header)} ${header.epoch} ${serial}`).slice(0, 16)}`,
      serial,
      queue: spec.queue,
      creator: spec.creator,
      status: 'waiting',
      priority: spec.priority ?? 0,
      needs: [...new Set(spec.requiredCapabilities?.map((name) => name.toLowerCase()))].sort(),
      blockers: spec.after?.length ?? 0,
      dependents: 0,
      failedBy: null,
      notBefore: header.time + (spec.delayMs ?? 0),
      generation: 0,
      attempts: [],
      failures: 0,
      lapses: 0,
      progress: null,
      result: null,
      specBytes: Buffer.byteLength(JSON.stringify(spec)) + 64 * (spec.after?.length ?? 0),
      place: 0,
    }
    const refusal = this.#usage.charge(chargeOf(row))
    if (refusal) return refusal
    this.#counters.set('serial', serial)
    this.specs.add(row.id, spec)
    this.#live.set(row.id, row)
    if (spec.key !== undefined) this.#keys.add(keyName(spec), row.id)
    for (const id of spec.after ?? []) {
      const dependency = this.get(id) as TaskRow
      this.#edges.add(`${id}/${dependency.dependents}`, row.id)
      const table = isEnded(dependency.status) ? this.#ended : this.#live
      table.set(id, { ...dependency, dependents: dependency.dependents + 1 })
    }
    return row
  }

  /** Whether an ended task can be made live again, within its creator's share of the state. */
  refusalToRevive(row: TaskRow): TeamRefusal | undefined {
    return this.#usage.refusalOf(chargeOf(row))
  }

  /** Changes a task, and moves it if it ends or is live again. */
  update(before: TaskRow, changes: Partial<TaskRow>, time: number): TaskRow {
    let row = { ...before, ...changes }
    if (isEnded(before.status)) this.#unlist(before)
    if (isEnded(row.status)) {
      if (!isEnded(before.status)) this.#usage.refund(chargeOf(before))
      this.#live.delete(row.id)
      this.onEnded(row.id)
      return this.#list(row, time, true)
    }
    const old = isEnded(before.status) ? undefined : chargeOf(before)
    if (bytesOf(row) !== old?.bytes) {
      // Work must go on when its creator's share is full, so then the task forgets its past attempts.
      if (this.#usage.refusalOf(chargeOf(row), old))
        row = {
          ...row,
          progress: null,
          attempts: row.attempts.slice(-1).map((last) => ({ ...last, error: null })),
        }
      this.#usage.replace(chargeOf(row), old)
    }
    this.#live.set(row.id, row)
    return row
  }

  /** Drops up to `most` tasks that ended long ago, or the oldest if too many are kept. */
  dropOld(time: number, most: number): void {
    for (let list = this.lists.oldest, left = most; list && left > 0; list = this.lists.oldest, left--) {
      const isOver =
        (this.#counters.get('endedBytes') ?? 0) > LIMITS.endedTaskBytes ||
        this.lists.size > LIMITS.taskQueues * ENDED_STATUSES.length
      if (!isOver && list.since + LIMITS.endedTaskMs > time) return
      const row = this.get((this.lists.at(list, list.first) as Ending).id) as TaskRow
      const dependents = this.dependentsOf(row)
      left -= dependents.length
      this.#unlist(row)
      if (dependents.some((id) => this.#live.get(id))) this.#list(row, time, false)
      else this.#forget(row)
    }
  }

  #list(ended: TaskRow, time: number, isNews: boolean): TaskRow {
    const row = { ...ended, place: this.lists.append(ended, time, isNews) }
    this.#ended.add(row.id, row)
    this.#countEnded(bytesOf(row))
    return row
  }

  #unlist(row: TaskRow): void {
    this.lists.remove(row)
    this.#ended.delete(row.id)
    this.#countEnded(-bytesOf(row))
  }

  #forget(row: TaskRow): void {
    const spec = this.specOf(row)
    if (spec.key !== undefined) this.#keys.delete(keyName(spec))
    for (let index = 0; index < row.dependents; index++) this.#edges.delete(`${row.id}/${index}`)
    this.specs.delete(row.id)
  }

  #countEnded(bytes: number): void {
    this.#counters.set('endedBytes', (this.#counters.get('endedBytes') ?? 0) + bytes)
  }
}
