// Reads the polls in this member's copy of the team's record.
import { env } from '../../core/env.js'
import type { Counted } from '../../protocol/polls/count.js'
import { summaryOf } from '../../protocol/polls/poll.js'
import type { PollSummary, Tally } from '../../protocol/polls/reports.js'
import { type PollRow, SEALED_KEY } from '../../protocol/team/polls/poll-table.js'
import type { Copy } from '../team/record/copy.js'

/** A few keys on disk may be those of polls that have just been dropped. */
const KEYS_READ = 8

export interface Filter {
  channel?: string
  status?: Tally['status']
  limit: number
}

export interface Listed {
  poll: PollSummary
  openedAt: number
}

export function countRow({ rules }: Copy, row: PollRow, atSeq?: number): Counted<Tally> {
  const standing = { closedBy: row.closure?.by ?? null, final: row.seal !== null }
  return rules.polls.table.pollOf(row).count(standing, atSeq)
}

export function summaryOfRow(copy: Copy, row: PollRow): PollSummary {
  return summaryOf(countRow(copy, row).tally)
}

/** The ids that start so: all of them if there is only one, and otherwise at least two. */
export async function idsStarting(copy: Copy, start: string): Promise<string[]> {
  if (start === '') return []
  if (copy.rules.polls.table.get(start)) return [start]
  // A poll moves from memory to the disk, so memory is read first.
  const { table } = copy.rules.polls
  const inMemory = [...table.live().map(({ id }) => id), ...table.sealed.unsavedNames()]
  const keys = await copy.storage.keysStarting(SEALED_KEY + start, KEYS_READ)
  const ids = new Set([...inMemory, ...keys.map((key) => key.slice(SEALED_KEY.length))])
  return [...ids].filter((id) => id.startsWith(start) && copy.rules.polls.table.get(id))
}

/** Newest first. */
export async function listRows(copy: Copy, filter: Filter): Promise<Listed[]> {
  const listed: Listed[] = []
  for (const id of newestIds(copy, filter)) {
    const row = copy.rules.polls.table.get(id)
    if (row) listed.push({ poll: summaryOfRow(copy, row), openedAt: row.openedAt })
    // Counting reads the disk, and a long list must not hold up the record.
    await new Promise<void>((resolve) => env.setImmediate(resolve))
  }
  return listed
}

function newestIds({ rules: { polls } }: Copy, { channel, status, limit }: Filter): string[] {
  const { table } = polls
  const isWanted = (poll: { channel: string }, itsStatus: Tally['status']): boolean =>
    (channel ?? poll.channel) === poll.channel && (status ?? itsStatus) === itsStatus
  const found: Pick<PollRow, 'id' | 'serial'>[] = table
    .live()
    .filter((row) => isWanted(row, row.closure ? 'closed' : 'open'))
  const { sealed, dropped } = table.counters
  for (let place = sealed; place > dropped && (status ?? 'closed') === 'closed'; place--) {
    const ending = table.endingAt(place)
    if (isWanted(ending, 'closed')) found.push(ending)
    // Looking once in `limit` places keeps the cost in step with the places that are read.
    const isComplete =
      place % limit === 0 && found.filter(({ serial }) => serial > ending.latestSerial).length >= limit
    if (isComplete) break
  }
  return found
    .sort((a, b) => b.serial - a.serial)
    .slice(0, limit)
    .map(({ id }) => id)
}
