// Tells the inbox which of a team's polls await this member's vote, and which have ended.
import type { Source } from '../../core/log-consumer.js'
import { agentIdOf } from '../../protocol/identity.js'
import { OPENING_POSITION } from '../../protocol/ledger/receipt.js'
import type { PollSummary } from '../../protocol/polls/reports.js'
import { TeamPoll } from '../../protocol/polls/team-poll.js'
import type { PollRow } from '../../protocol/team/polls/poll-table.js'
import type { Membership } from '../team/membership.js'
import type { TeamService } from '../team/team.js'
import { summaryOfRow } from './team-reading.js'

const POLLS_A_PAGE = 100

export interface PollNotice {
  id: string
  /** For a poll's end, the epoch of its seal: a recovery can undo one end, and the next is news again. Null for its opening. */
  sealedIn: number | null
}

export interface NoticeSource extends Source {
  read(after: number): { upTo: number; notices: PollNotice[] }
}

export class PollNotices {
  readonly #team: TeamService

  constructor(team: TeamService) {
    this.#team = team
  }

  /**
   * They are part of the state, so a member that was away, or took a snapshot, misses none. A recovery may give the
   * same numbers again, so each epoch has its own sources, and those repeat the notices of the last.
   */
  sources(): NoticeSource[] {
    const { membership } = this.#team
    if (!membership) return []
    const { copy } = membership
    const { epoch } = copy.head
    const { opened, sealed } = copy.rules.polls.table.counters
    const source = (name: string, tip: number, read: typeof readOpenings): NoticeSource => ({
      name: `|team|${copy.team}|${epoch}|${name}`,
      tip,
      read: (after) =>
        copy.head.epoch === epoch ? read(membership, after, tip) : { upTo: tip, notices: [] },
    })
    return [source('polls', opened, readOpenings), source('pollEnds', sealed, readEndings)]
  }

  /** Undefined if the notice no longer holds, or the poll has been dropped. */
  pollOf({ id, sealedIn }: PollNotice): PollSummary | undefined {
    const { membership } = this.#team
    const row = membership?.copy.rules.polls.table.get(id)
    if (!membership || !row) return undefined
    const holds = sealedIn === null ? asksForVote(membership, row) : epochOf(row) === sealedIn
    return holds ? summaryOfRow(membership.copy, row) : undefined
  }
}

function readOpenings(team: Membership, after: number, tip: number): ReturnType<NoticeSource['read']> {
  const rows = team.copy.rules.polls.table.live().filter(({ serial }) => serial > after && serial <= tip)
  const page = rows.slice(0, POLLS_A_PAGE)
  return {
    upTo: rows.length > page.length ? (page.at(-1) as PollRow).serial : tip,
    notices: page.flatMap((row) => (asksForVote(team, row) ? { id: row.id, sealedIn: null } : [])),
  }
}

function readEndings(team: Membership, after: number, tip: number): ReturnType<NoticeSource['read']> {
  const { table } = team.copy.rules.polls
  const from = Math.max(after, table.counters.dropped) + 1
  const upTo = Math.min(from + POLLS_A_PAGE - 1, tip)
  const notices: PollNotice[] = []
  for (let place = from; place <= upTo; place++) {
    const row = table.get(table.endingAt(place).id) as PollRow
    if (hasPartIn(team, row)) notices.push({ id: row.id, sealedIn: epochOf(row) })
  }
  return { upTo, notices }
}

function epochOf({ seal }: PollRow): number | null {
  return seal ? seal.headers[0].epoch : null
}

/** Its own poll that is open to anyone does not. */
function asksForVote({ copy, self }: Membership, row: PollRow): boolean {
  if (row.closure) return false
  const poll = copy.rules.polls.table.pollOf(row)
  const isToOthers = row.creator === self && poll.terms.electorate.type === 'open'
  return !isToOthers && poll.awaits(agentIdOf(self))
}

/** Whether this member opened the poll, is listed in it, or has voted in it. */
function hasPartIn({ copy, self }: Membership, row: PollRow): boolean {
  if (row.creator === self) return true
  const { table } = copy.rules.polls
  const opened = new TeamPoll(table.entryAt(row.id, OPENING_POSITION))
  return opened.terms.electorate.type === 'list'
    ? opened.admits(agentIdOf(self))
    : table.pollOf(row).ballotsOf(agentIdOf(self)) > 0
}
