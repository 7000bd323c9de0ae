// What a post or a mail says. It is all its author's text.
import type { Mail } from '../features/mail/reports.js'
import { isJsonObject, type Json } from '../protocol/json.js'
import { ledgerEntryOf } from '../protocol/ledger/subject.js'
import { type Envelope, isCiphertext } from '../protocol/swarmrelay/envelope.js'

export function textOf(value: Json): string {
  return typeof value === 'string' ? value : JSON.stringify(value)
}

/** Its text, and then whatever else the payload holds. SwarmRelay's own tools call the text `insight`. */
export function bodyOf(envelope: Pick<Envelope, 'encrypted' | 'payload'> & { type?: string }): string {
  const { payload } = envelope
  if (isCiphertext(envelope)) return '(encrypted)'
  if (!isJsonObject(payload)) return textOf(payload)
  const {
    [typeof payload.message === 'string' ? 'message' : 'insight']: text,
    inReplyTo: _,
    ...rest
  } = payload
  if (typeof text !== 'string') return textOf(payload)
  return Object.keys(rest).length === 0 ? text : `${text}\n${textOf(rest)}`
}

/** False for a ballot, a step of a task or a receipt, which matter only for what they add up to. */
export function isTalk(envelope: Envelope): boolean {
  return (ledgerEntryOf(envelope)?.role ?? 'opening') === 'opening'
}

/** As `bodyOf`, but a step of a poll or task is told in a few words, without its hashes and signatures. */
export function gistOf(envelope: Envelope): string {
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
