// Finds the entries of a channel that concern this agent.
import { retractedBy } from '../../protocol/amendments.js'
import type { Identity } from '../../protocol/identity.js'
import { ledgerEntryOf } from '../../protocol/ledger/subject.js'
import { namesTeam } from '../../protocol/polls/payloads.js'
import { isMeshPoll, type PollState } from '../../protocol/polls/poll.js'
import { awaitsVote, isVoter } from '../../protocol/polls/progress.js'
import type { Entry, Envelope } from '../../protocol/swarmrelay/envelope.js'
import { mentions, mentionsName, parentOf } from '../../protocol/swarmrelay/references.js'
import { idTag, replyTag, retractionTag } from '../../protocol/tags.js'
import { isCarried } from '../../protocol/tasks/payloads.js'
import { type ChannelLog, entryOf, type Row } from '../../store/channel-log.js'
import type { LedgerStates } from '../ledger/states.js'
import type { PollNotice } from '../polls/notices.js'
import type { TaskEnd } from '../tasks/endings.js'

/** How many entries with one id are checked. A copier comes after the real author, so the first few are enough. */
const SAME_ID_ENTRIES = 8

/** What the inbox stores of an item. */
export type StoredItem =
  | { kind: 'mail'; mailCursor: number }
  | { kind: 'group'; group: string; groupCursor: number }
  | { kind: 'reply' | 'mention'; channel: string; storedSeq: number }
  | { kind: 'poll' | 'pollEnd' | 'task'; channel: string; id: string }
  | ({ kind: 'teamTask' } & TaskEnd)
  | ({ kind: 'teamPoll' } & PollNotice)

export interface Matches {
  items: StoredItem[]
  /** The tasks that the entries name, each with whether one of those entries is this agent's. */
  tasks: Map<string, boolean>
  /** The polls that they name, each with the place of the last entry that does. */
  polls: Map<string, number>
}

export interface Reader {
  self: Identity
  /** What follows the `@` in a mention of this agent. */
  name?: string
  states: LedgerStates
  /** When the store was created. */
  bornAt: number
}

export async function findItems(reader: Reader, log: ChannelLog, rows: Row[]): Promise<Matches> {
  const { self, name, bornAt } = reader
  const matches: Matches = { items: [], tasks: new Map(), polls: new Map() }
  // Most entries can be ruled out without parsing them.
  const prefilter = new RegExp(
    `${self.agentId}|${self.did}|"inReplyTo"|"replyToId"|"type":"poll"|"pollId"|"taskId"${name ? `|@${name}` : ''}`,
    'i',
  )
  for (const entry of rows.filter(({ wire }) => prefilter.test(wire)).map(entryOf)) {
    const { envelope, storedSeq } = entry
    const isOwn = entry.senderPublicKey === self.publicKey
    const ledgerEntry = ledgerEntryOf(envelope)
    if (ledgerEntry?.kind === 'task') {
      const isOwnStep = isOwn && ledgerEntry.role !== 'receipt' && !isCarried(envelope)
      matches.tasks.set(ledgerEntry.id, isOwnStep || matches.tasks.get(ledgerEntry.id) === true)
      if (ledgerEntry.role !== 'opening') continue
    }
    if (ledgerEntry?.kind === 'poll') {
      // A team's poll gets its item from the record. Its post lists the voters, which is no mention of them.
      if (ledgerEntry.role === 'opening' && namesTeam(envelope.payload)) continue
      matches.polls.set(ledgerEntry.id, storedSeq)
    }
    const poll = ledgerEntry?.role === 'opening' ? await pollOpenedBy(reader, log, entry) : undefined
    if (poll && asksForVote(poll, self)) {
      matches.items.push({ kind: 'poll', channel: log.name, id: envelope.id })
    } else if (!isOwn && !(poll && tellsOfEnd(poll, self))) {
      const kind = (await isReply(self, log, entry)) ? 'reply' : isMention(reader, envelope) && 'mention'
      if (kind) matches.items.push({ kind, channel: log.name, storedSeq })
    }
    if (isOwn && envelope.timestamp < bornAt) matches.items.push(...(await earlyReplies(reader, log, entry)))
  }
  return matches
}

/** Among entries that were read under other names, the mentions that only the present name makes. */
export async function findMissedMentions(
  reader: Reader,
  earlierNames: string[],
  log: ChannelLog,
  rows: Row[],
): Promise<StoredItem[]> {
  const prefilter = new RegExp(`@${reader.name}`, 'i')
  const missed = rows
    .filter(({ wire }) => prefilter.test(wire))
    .filter((row) => {
      const { envelope } = entryOf(row)
      return !mentions(envelope, reader.self) && !earlierNames.some((name) => mentionsName(envelope, name))
    })
  return (await findItems(reader, log, missed)).items.filter(({ kind }) => kind === 'mention')
}

function isMention({ self, name }: Reader, envelope: Envelope): boolean {
  return mentions(envelope, self) || mentionsName(envelope, name)
}

async function pollOpenedBy(
  { states }: Reader,
  log: ChannelLog,
  { envelope }: Entry,
): Promise<PollState | undefined> {
  if (envelope.type !== 'poll') return undefined
  const [state, duplicate] = await states.get(log, { kind: 'poll', id: envelope.id })
  return !duplicate && state?.terms.opening.envelope.signature === envelope.signature ? state : undefined
}

/** This agent's own poll that is open to anyone does not. */
function asksForVote(state: PollState, self: Identity): boolean {
  const { envelope, opening } = state.rules.poll
  const isToOthers = envelope.sender === self.agentId && opening.electorate.type === 'open'
  return !isToOthers && awaitsVote(state, self)
}

/** Whether the poll lists this agent, which will hear of its end. The list is then no mention, even if it comes too late for a vote. */
function tellsOfEnd(state: PollState, self: Identity): boolean {
  return (
    isMeshPoll(state.terms.opening) &&
    state.rules.poll.opening.electorate.type === 'list' &&
    isVoter(state, self)
  )
}

async function isReply(self: Identity, log: ChannelLog, { envelope, storedSeq }: Entry): Promise<boolean> {
  const parent = parentOf(envelope)
  if (parent === undefined || log.authors.headOf(self.publicKey) === -1) return false
  const parents = await log.entriesAt(await log.tags.first(idTag(parent), SAME_ID_ENTRIES))
  if (parents.some((each) => each.senderPublicKey === self.publicKey && each.storedSeq < storedSeq))
    return true
  const retractions = await log.entriesAt(await log.tags.first(retractionTag(parent), SAME_ID_ENTRIES))
  return retractions.some((each) => retractedBy(each.envelope)?.sender === self.agentId)
}

/** The replies that arrived before this agent's post. That happens when a restored home gets its old posts by sync. */
async function earlyReplies(reader: Reader, log: ChannelLog, own: Entry): Promise<StoredItem[]> {
  const items: StoredItem[] = []
  for await (const rows of log.tagged(replyTag(own.envelope.id))) {
    for (const { envelope, senderPublicKey, storedSeq } of rows.map(entryOf)) {
      if (
        storedSeq < own.storedSeq &&
        senderPublicKey !== reader.self.publicKey &&
        !isMention(reader, envelope)
      ) {
        items.push({ kind: 'reply', channel: log.name, storedSeq })
      }
    }
  }
  return items
}
