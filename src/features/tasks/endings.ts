// Tells the inbox which of this member's tasks in a team have ended.
import type { Source } from '../../core/log-consumer.js'
import { LIMITS } from '../../protocol/limits.js'
import type { Task } from '../../protocol/tasks/reports.js'
import { shortKey } from '../../protocol/team/tasks/ended-lists.js'
import type { EndedStatus } from '../../protocol/team/tasks/rows.js'
import type { TeamService } from '../team/team.js'
import { viewOf } from './team-view.js'

/** One end of a task. If the task is retried, it is no longer news. */
export interface TaskEnd {
  id: string
  status: EndedStatus
  place: number
}

export interface EndingSource extends Source {
  read(after: number): { upTo: number; ends: TaskEnd[] }
}

export class Endings {
  readonly #team: TeamService

  constructor(team: TeamService) {
    this.#team = team
  }

  /** One for each queue and status. They are part of the state, so a member that was away, or took a snapshot, misses none. */
  sources(): EndingSource[] {
    const { membership } = this.#team
    if (!membership) return []
    const { copy, self } = membership
    // A recovery may give the same places again, so each epoch has its own sources, which pass over what came before it.
    const { epoch, time: since } = copy.replica.committees.origin
    return copy.rules.tasks.table.lists.all().map((list) => ({
      name: `|team|${shortKey(copy.team)}|${epoch}|${list.status}|${list.queue}`,
      tip: list.last,
      read(after): ReturnType<EndingSource['read']> {
        const from = Math.max(after + 1, list.first)
        const upTo = Math.min(from + LIMITS.pageEntries - 1, list.last)
        const ends: TaskEnd[] = []
        for (let place = from; place <= upTo; place++) {
          const ending = copy.rules.tasks.table.lists.at(list, place)
          if (ending?.creator === shortKey(self) && ending.at >= since)
            ends.push({ id: ending.id, status: list.status, place })
        }
        return { upTo, ends }
      },
    }))
  }

  /** Undefined if it has been retried or dropped since. */
  taskAt({ id, status, place }: TaskEnd): Task | undefined {
    const copy = this.#team.membership?.copy
    const row = copy?.rules.tasks.table.get(id)
    // A task is completed only once, but may be moved in its list after that.
    const isCurrent = row?.status === status && (status === 'completed' || row.place === place)
    return copy && isCurrent ? viewOf(copy, row) : undefined
  }
}
