// For each queue and status, the tasks that have ended so, in the order in which they did. The entries are on disk. They
// serve lists by status, tell creators what is new, and say which task is the next to be dropped.
import type { Archive, State, Table } from '../../record/state.js'
import { compareText, SortedList } from '../sorted-list.js'
import type { EndedStatus, TaskRow } from './rows.js'

export interface EndedList {
  status: EndedStatus
  queue: string
  /** The numbers of its first and last place. A place is empty if its task has been retried. */
  first: number
  last: number
  count: number
  /** No entry is older than this. */
  since: number
}

export interface Ending {
  id: string
  at: number
  /** The start of its creator's key. Empty if the task was only moved to the end of the list, which is no news. */
  creator: string
}

export const shortKey = (key: string): string => key.slice(0, 16)

export class EndedLists {
  readonly #lists: Table<EndedList>
  readonly #entries: Archive<Ending>
  /** How many places have been given. A new list starts above that, so that a reader's cursor stays good. */
  readonly #counter: Table<number>
  readonly #byAge = new SortedList<EndedList>(
    (a, b) => a.since - b.since || compareText(nameOf(a), nameOf(b)),
  )

  constructor(state: State) {
    this.#lists = state.table('endedLists')
    this.#entries = state.archive('endings')
    this.#counter = state.table('endings')
    this.#lists.onChange = (list, before): void => {
      if (before) this.#byAge.delete(before)
      if (list) this.#byAge.add(list)
    }
  }

  get size(): number {
    return this.#lists.size
  }

  get oldest(): EndedList | undefined {
    return this.#byAge.first
  }

  all(): EndedList[] {
    return this.#lists.all()
  }

  at(list: { status: string; queue: string }, place: number): Ending | undefined {
    return this.#entries.get(`${place}/${nameOf(list)}`)
  }

  /** Gives the task's place. */
  append(row: TaskRow, at: number, isNews: boolean): number {
    const { id, queue, creator } = row
    const status = row.status as EndedStatus
    const given = this.#counter.get('places') ?? 0
    const list = this.#lists.get(nameOf(row)) ?? {
      status,
      queue,
      first: given + 1,
      last: given,
      count: 0,
      since: at,
    }
    const last = list.last + 1
    this.#counter.set('places', given + 1)
    this.#lists.set(nameOf(list), { ...list, last, count: list.count + 1 })
    this.#entries.add(`${last}/${nameOf(list)}`, { id, at, creator: isNews ? shortKey(creator) : '' })
    return last
  }

  remove(row: TaskRow): void {
    const list = this.#lists.get(nameOf(row)) as EndedList
    this.#entries.delete(`${row.place}/${nameOf(list)}`)
    if (list.count === 1) return void this.#lists.delete(nameOf(list))
    let { first } = list
    while (!this.at(list, first)) first++
    this.#lists.set(nameOf(list), {
      ...list,
      first,
      count: list.count - 1,
      since: (this.at(list, first) as Ending).at,
    })
  }
}

function nameOf({ status, queue }: { status: string; queue: string }): string {
  return `${status}/${queue}`
}
