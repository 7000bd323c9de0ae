// The part of a team's dependencies that fits in one picture.
import { byPrecedence } from '../../protocol/team/tasks/live-index.js'
import { ENDED_STATUSES, type TaskRow, type TeamTaskStatus } from '../../protocol/team/tasks/rows.js'
import type { TaskTable } from '../../protocol/team/tasks/task-table.js'
import type { Copy } from '../team/record/copy.js'
import { latestEnded, liveRows } from './team-reading.js'

const MOST_TASKS = 30
/** A task's picture goes this many steps back, and as many on. */
const STEPS = 2
/** A queue's picture looks among this many live tasks, and as many ended ones, for those that have dependencies. */
const MOST_EXAMINED = 100

export interface GraphTask {
  id: string
  title: string
  status: TeamTaskStatus
  /** Those of its dependencies that are in the graph. */
  after: string[]
}

export interface Graph {
  /** Each comes after its dependencies. */
  tasks: GraphTask[]
  /** Some of them are linked to tasks that are left out. */
  isCut: boolean
}

/** What a task waits for, and what waits for it. */
export function graphAround(copy: Copy, id: string): Graph {
  const graph = new GrowingGraph(copy.rules.tasks.table)
  let before = graph.add([id])
  let after = before
  for (let step = 0; step < STEPS; step++) {
    // A task with many dependencies leaves room for those that wait for it.
    before = graph.add(before.flatMap((row) => graph.dependenciesOf(row)).slice(0, MOST_TASKS / 2))
    after = graph.add(after.flatMap((row) => graph.dependentsOf(row)))
  }
  return graph.finish()
}

/** It starts from the work in hand, goes on to the work that is next, and then to the last that has ended. */
export function graphOfQueue(copy: Copy, queue: string): Graph {
  const { table } = copy.rules.tasks
  const graph = new GrowingGraph(table)
  const live = ['claimed', 'open', 'waiting']
    .flatMap((status) => liveRows(copy, [status], queue).sort(byPrecedence))
    .sort((a, b) => Number(b.blockers + b.dependents > 0) - Number(a.blockers + a.dependents > 0))
  const starts = live.slice(0, MOST_EXAMINED).map(({ id }) => id)
  const most = starts.length + MOST_EXAMINED
  for (const id of latestEnded(copy, ENDED_STATUSES, queue)) if (starts.push(id) === most) break

  const linkedTo = (row: TaskRow): string[] => [...graph.dependenciesOf(row), ...graph.dependentsOf(row)]
  for (const id of starts) {
    if (graph.isFull) return { ...graph.finish(), isCut: true }
    if (linkedTo(table.get(id) as TaskRow).length === 0) continue
    for (let rows = graph.add([id]); rows.length > 0; ) rows = graph.add(rows.flatMap(linkedTo))
  }
  return graph.finish()
}

class GrowingGraph {
  readonly #table: TaskTable
  readonly #rows = new Map<string, TaskRow>()

  constructor(table: TaskTable) {
    this.#table = table
  }

  get isFull(): boolean {
    return this.#rows.size === MOST_TASKS
  }

  dependenciesOf(row: TaskRow): string[] {
    return this.#table.specOf(row).after ?? []
  }

  dependentsOf(row: TaskRow): string[] {
    return this.#table.dependentsOf(row, MOST_TASKS)
  }

  /** Gives the tasks that it did not have, and had room for. One that has been dropped is passed over. */
  add(ids: string[]): TaskRow[] {
    return ids.flatMap((id) => {
      const row = this.isFull || this.#rows.has(id) ? undefined : this.#table.get(id)
      if (row) this.#rows.set(id, row)
      return row ?? []
    })
  }

  finish(): Graph {
    const rows = [...this.#rows.values()].sort((a, b) => a.serial - b.serial)
    const isDrawn = (id: string): boolean => this.#rows.has(id)
    const tasks = rows.map((row) => {
      const { title, after = [] } = this.#table.specOf(row)
      return { id: row.id, title, status: row.status, after: after.filter(isDrawn) }
    })
    const isCut = rows.some((row) => ![...this.dependenciesOf(row), ...this.dependentsOf(row)].every(isDrawn))
    return { tasks, isCut }
  }
}
