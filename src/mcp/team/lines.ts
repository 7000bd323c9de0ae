// How a team's tools show things to a model: one line each, in few tokens. Whatever another agent wrote is a JSON string
// after the word `untrusted`, so it can never pass for a line of this server's.
import type { KvEntry } from '../../features/kv/reports.js'
import type { Mail } from '../../features/mail/reports.js'
import { outcomeInWords } from '../../prose/polls.js'
import { gistOf, mailBodyOf, newestOf, textOf } from '../../prose/posts.js'
import { shortId } from '../../prose/text.js'
import { ledgerEntryOf } from '../../protocol/ledger/subject.js'
import type { PollSummary } from '../../protocol/polls/reports.js'
import type { Entry } from '../../protocol/swarmrelay/envelope.js'
import { isUuid } from '../../protocol/swarmrelay/names.js'
import { parentOf } from '../../protocol/swarmrelay/references.js'
import type { Task } from '../../protocol/tasks/reports.js'
import { clipped, PREVIEW_BYTES, pieceOf } from '../fitting.js'
import { label, names } from '../shapes.js'

/** How much of a text is shown, and from where. */
export interface Extent {
  offset: number
  bytes: number
}

export const PREVIEW: Extent = { offset: 0, bytes: PREVIEW_BYTES }
/** For a list that is only meant to say what there is. */
export const GLIMPSE: Extent = { offset: 0, bytes: 200 }

/** A name that another agent chose, such as a path or a channel's. It is quoted unless it is one plain word. */
export function word(name: string): string {
  return /^[\w./:#-]{1,80}$/.test(name) ? name : JSON.stringify(clipped(name, 1000))
}

export function quoted(text: string): string {
  return `untrusted: ${JSON.stringify(label(text))}`
}

/** A text that `team_read` gives more of, under this id. */
export function body(text: string, id: string, { offset, bytes }: Extent): string {
  const { piece, more, nextOffset } = pieceOf(text, offset, bytes)
  return `untrusted: ${JSON.stringify(piece)}${more ? ` (more: team_read id ${id} offset ${nextOffset})` : ''}`
}

export function ago(time: number): string {
  const minutes = Math.floor((Date.now() - time) / 60_000)
  if (minutes < 1) return 'just now'
  if (minutes < 120) return `${minutes}m ago`
  return minutes < 2880 ? `${Math.floor(minutes / 60)}h ago` : `${Math.floor(minutes / 1440)}d ago`
}

/** An id that is not a UUID could say anything, so such a post goes by its place. */
export function postId({ envelope: { channel, id }, storedSeq }: Entry): string {
  return word(`${channel}/${isUuid(id) ? shortId(id) : `#${storedSeq}`}`)
}

function postNamed(id: string): string {
  return isUuid(id) ? shortId(id) : 'a post'
}

export function postLine(entry: Entry, extent = PREVIEW): string {
  const { envelope, senderPublicKey } = entry
  const [id, parent, ledgerEntry] = [postId(entry), parentOf(envelope), ledgerEntryOf(envelope)]
  const verb =
    ledgerEntry?.kind === 'poll' && isUuid(ledgerEntry.id)
      ? ` opens ${pollId(ledgerEntry.id)} (team_read gives its options)`
      : ''
  const reply = parent && isUuid(parent) ? ` re ${shortId(parent)}` : ''
  const author = names.show(senderPublicKey, envelope.sender)
  const head = `${id} ${ago(envelope.timestamp)}, verified ${author}`
  const { retracts, replaces, replacedBy } = entry
  if (retracts)
    return `${head} retracted ${postNamed(retracts.id)} by ${names.show(retracts.sender)}. Do not use what it said.`
  const edit = replaces === undefined ? (replacedBy ? ', edited' : '') : ` corrects ${postNamed(replaces)}`
  return `${head}${verb}${reply}${edit}, ${body(gistOf(newestOf(entry)), id, extent)}`
}

export function mailId({ cursor }: Mail): string {
  return `mail_${cursor}`
}

export function isQuestion({ meta, verified }: Mail): boolean {
  return verified && meta.expectsReply === true
}

export function mailLine(mail: Mail, extent = PREVIEW): string {
  const { from, verified, subject, attachments, parentId, receivedAt } = mail
  const id = mailId(mail)
  const verb = isQuestion(mail)
    ? ` asks you (answer with team_mail replyTo ${id})`
    : parentId
      ? ' replies to you'
      : ' to you'
  const files = attachments
    .slice(0, 10)
    .map(({ filename }, index) => `${id}.${index + 1} ${JSON.stringify(label(filename))}`)
  return [
    `${id} ${ago(receivedAt)}, ${verified ? `verified ${names.show(from)}` : 'an unverified sender'}${verb}`,
    ...(subject ? [`subject ${quoted(subject)}`] : []),
    body(mailBodyOf(mail), id, extent),
    ...(attachments.length > 0 ? [`${attachments.length} attached, for team_read: ${files.join(', ')}`] : []),
  ].join(', ')
}

export function taskLine(task: Task): string {
  const { id, status, claimedBy, after = [], creatorId, title, requiredCapabilities } = task
  const worker = claimedBy ? `${status === 'expired' ? ' with' : ' by'} ${names.show(claimedBy)}` : ''
  const awaited = status === 'waiting' && after.length > 0 ? ` for ${after.slice(0, 10).join(' and ')}` : ''
  const needs =
    requiredCapabilities.length > 0 ? `, needs ${requiredCapabilities.map(word).join(' and ')}` : ''
  return `${id} ${status}${worker}${awaited}${needs}, added by ${names.show(creatorId)}, ${quoted(title)}`
}

/** With its result or its error, if it has one. */
export function outcomeLine(task: Task, extent = PREVIEW): string {
  const { id, resultPayload, error } = task
  if (error !== undefined) return `${taskLine(task)}, error ${body(error, id, extent)}`
  const hasResult = resultPayload !== undefined && resultPayload !== null
  return hasResult ? `${taskLine(task)}, result ${body(textOf(resultPayload), id, extent)}` : taskLine(task)
}

export function pollId(id: string): string {
  return isUuid(id) ? `poll_${shortId(id)}` : `poll ${JSON.stringify(label(id))}`
}

export function pollLine(poll: PollSummary): string {
  const { status, creator, title, options, counts, deadlineAt } = poll
  const tally = options
    .map((option, index) => `${JSON.stringify(label(option))} (${counts[index]} for)`)
    .join(', ')
  const left =
    deadlineAt === null ? '' : `, ${Math.max(0, Math.ceil((deadlineAt - Date.now()) / 60_000))}m left`
  const outcome = status === 'open' ? left : `. ${clipped(outcomeInWords(poll), PREVIEW_BYTES)}`
  return `${pollId(poll.pollId)} ${status}, from ${names.show(creator)}, ${quoted(title)}, options untrusted: ${tally}${outcome}`
}

export function noteLine({ key, value, by, at }: KvEntry, extent = PREVIEW): string {
  const id = word(`note:${key}`)
  return `${id} ${ago(at)}, verified ${by.startsWith('did:') ? by : `@${by}`}, ${body(textOf(value), id, extent)}`
}
