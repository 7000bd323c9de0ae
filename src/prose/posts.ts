// What a post or a mail says. It is all its author's text.
import type { Mail } from '../features/mail/reports.js'
import { isJsonObject, type Json } from '../protocol/json.js'
import { ledgerEntryOf } from '../protocol/ledger/subject.js'
import { type Entry, type Envelope, isCiphertext } from '../protocol/swarmrelay/envelope.js'
import { messageKey, RETRACTION } from '../protocol/swarmrelay/names.js'

export const COPIES_MAY_REMAIN =
  'Stock peers, older nodes, bridges and backups may keep a copy, and it may have been read. If it held a token or another secret, that must still be changed.'

export function textOf(value: Json): string {
  return typeof value === 'string' ? value : JSON.stringify(value)
}

type Written = Pick<Envelope, 'encrypted' | 'payload'> & { type?: string }

export function bodyOf(envelope: Written): string {
  return partsOf(envelope).map(textOf).join('\n')
}

/** Its text, and then whatever else the payload holds. SwarmRelay's own tools call the text `insight`. */
export function partsOf(envelope: Written): Json[] {
  const { payload } = envelope
  if (isCiphertext(envelope)) return ['(encrypted)']
  if (!isJsonObject(payload)) return [payload]
  const {
    [typeof payload.message === 'string' ? 'message' : 'insight']: text,
    inReplyTo: _,
    ...rest
  } = payload
  if (typeof text !== 'string') return [payload]
  return Object.keys(rest).length === 0 ? [text] : [text, rest]
}

/** False for a ballot, a step of a task or a receipt, which matter only for what they add up to, and for a retraction that has no effect. */
export function isTalk({ envelope, retracts }: Entry): boolean {
  if (envelope.type === RETRACTION) return retracts !== undefined
  return (ledgerEntryOf(envelope)?.role ?? 'opening') === 'opening'
}

export function isEdited({ replaces, replacedBy }: Entry): boolean {
  return replaces !== undefined || replacedBy !== undefined
}

/** An entry's envelope with the text that readers should see: that of its newest correction, or none for a retraction. */
export function newestOf(entry: Entry): Envelope {
  if (entry.retracts) return { ...entry.envelope, payload: '' }
  const { payload } = (entry.replacedBy ?? entry).envelope
  if (!isEdited(entry) || !isJsonObject(payload)) return entry.envelope
  const { replaces: _, ...rest } = payload
  return { ...entry.envelope, payload: rest }
}

/** Gives a filter that lets an edited post through once, since the post and its corrections would all show the same text. */
export function oncePerPost(): (entry: Entry) => boolean {
  const seen = new Set<string>()
  return (entry): boolean => {
    const name = `${entry.envelope.sender} ${entry.replaces ?? messageKey(entry.envelope.id)}`
    return !isEdited(entry) || (!seen.has(name) && Boolean(seen.add(name)))
  }
}

/** As `bodyOf`, but a step of a poll or task is told in a few words, without its hashes and signatures. */
export function gistOf(envelope: Envelope): string {
  if (envelope.type === RETRACTION) return ''
  const ledgerEntry = ledgerEntryOf(envelope)
  if (!ledgerEntry || !isJsonObject(envelope.payload)) return bodyOf(envelope)
  const { title, proof, action } = envelope.payload
  const taskTitle = isJsonObject(proof) && isJsonObject(proof.payload) ? proof.payload.title : undefined
  if (ledgerEntry.role === 'opening') return textOf(title ?? taskTitle ?? '')
  if (ledgerEntry.role === 'receipt') return 'receipts'
  return envelope.type === 'vote' ? 'ballot' : textOf(action ?? 'close')
}

/** The text of a mail. For a forwarded mail, it is the text of the message inside. */
export function mailBodyOf({ wrapped, content }: Mail): string {
  return textOf(wrapped.at(-1)?.content ?? content)
}
