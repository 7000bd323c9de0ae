// Indexes over the live tasks. They follow from the rows, and are built again when those are loaded.
import type { Effort } from '../effort.js'
import { SortedList } from '../sorted-list.js'
import type { TaskRow } from './rows.js'

/** Open tasks of one queue that need the same capabilities. */
interface Group {
  needs: string[]
  tasks: SortedList<TaskRow>
}

/** The order in which workers get tasks. */
export const byPrecedence = (a: TaskRow, b: TaskRow): number => b.priority - a.priority || a.serial - b.serial
const isDelayed = ({ status, blockers }: TaskRow): boolean => status === 'waiting' && blockers === 0

export class LiveIndex {
  /** Those that wait only for a time, the earliest first. */
  readonly delayed = new SortedList<TaskRow>((a, b) => a.notBefore - b.notBefore || a.serial - b.serial)
  /** By status, and then by queue. */
  readonly #byStatus = new Map<string, Map<string, Set<TaskRow>>>()
  /** By queue and first capability, so that a worker looks only where it may find something; and then by all of them. */
  readonly #groups = new Map<string, Map<string, Group>>()
  readonly #effort: Effort

  constructor(effort: Effort) {
    this.#effort = effort
  }

  update(row: TaskRow | undefined, before: TaskRow | undefined): void {
    if (before) this.#remove(before)
    if (row) this.#add(row)
  }

  /** By queue. */
  withStatus(status: string): ReadonlyMap<string, ReadonlySet<TaskRow>> {
    return this.#byStatus.get(status) ?? new Map()
  }

  /** The open task that a worker with these capabilities gets: the highest priority, and then the oldest. */
  best(queue: string, capabilities: string[]): TaskRow | undefined {
    return this.#groupsFor(queue, capabilities)
      .flatMap(({ tasks }) => tasks.first ?? [])
      .sort(byPrecedence)[0]
  }

  countFor(queue: string, capabilities: string[]): number {
    return this.#groupsFor(queue, capabilities).reduce((sum, { tasks }) => sum + tasks.size, 0)
  }

  #groupsFor(queue: string, capabilities: string[]): Group[] {
    const has = new Set(capabilities)
    const groups = ['', ...has].flatMap((first) => [
      ...(this.#groups.get(`${first} ${queue}`)?.values() ?? []),
    ])
    this.#effort.spend(groups.length)
    return groups.filter(({ needs }) => needs.every((need) => has.has(need)))
  }

  #add(row: TaskRow): void {
    const { status, queue, needs } = row
    ensure(
      ensure(this.#byStatus, status, () => new Map()),
      queue,
      () => new Set(),
    ).add(row)
    if (isDelayed(row)) this.delayed.add(row)
    if (status !== 'open') return
    const groups = ensure(this.#groups, `${needs[0] ?? ''} ${queue}`, () => new Map())
    ensure(groups, needs.join(), () => ({ needs, tasks: new SortedList(byPrecedence) })).tasks.add(row)
  }

  #remove(row: TaskRow): void {
    const { status, queue, needs } = row
    const queues = this.#byStatus.get(status)
    queues?.get(queue)?.delete(row)
    if (queues?.get(queue)?.size === 0) queues.delete(queue)
    if (isDelayed(row)) this.delayed.delete(row)
    if (status !== 'open') return
    const name = `${needs[0] ?? ''} ${queue}`
    const groups = this.#groups.get(name) as Map<string, Group>
    const { tasks } = groups.get(needs.join()) as Group
    tasks.delete(row)
    if (tasks.size === 0) groups.delete(needs.join())
    if (groups.size === 0) this.#groups.delete(name)
  }
}

function ensure<Value>(map: Map<string, Value>, name: string, make: () => Value): Value {
  if (!map.has(name)) map.set(name, make())
  return map.get(name) as Value
}
