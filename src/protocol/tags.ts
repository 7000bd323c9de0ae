// The tags under which the store files an envelope. They are part of the store's format.
import { correctedBy, retractedBy } from './amendments.js'
import { type Kind, ledgerEntryOf, type Subject } from './ledger/subject.js'
import type { Envelope } from './swarmrelay/envelope.js'
import { messageKey } from './swarmrelay/names.js'
import { parentOf } from './swarmrelay/references.js'

/** Every opening of a poll or task, and every request and receipt. */
export const LEDGER_TAG = 'b'

/** The opening of every task, until the node finds that task to be completed and takes the tag off. */
export const UNFINISHED_TAG = 'u'

/** Every retraction and correction. */
export const AMENDMENT_TAG = 'a'
/** Every retraction of a post by another than its author. */
export const FOREIGN_RETRACTION_TAG = 'f'

const LETTER_OF_KIND: Record<Kind, string> = { poll: 'p', task: 't' }

export function idTag(id: string): string {
  return `i${messageKey(id)}`
}

/** The replies to whatever has this id. */
export function replyTag(id: string): string {
  return `r${messageKey(id)}`
}

/** The retractions of whatever has this id. */
export function retractionTag(id: string): string {
  return `x${messageKey(id)}`
}

/** An author's corrections of its post with this id. */
export function correctionTag(sender: string, id: string): string {
  return `c${sender}|${messageKey(id)}`
}

/** Every opening of one kind. */
export function kindTag(kind: Kind): string {
  return `k${LETTER_OF_KIND[kind]}`
}

/** The entries that claim to open a subject. */
export function openingTag({ kind, id }: Subject): string {
  return `o${LETTER_OF_KIND[kind]}${id}`
}

/** The requests and receipts that name a subject. */
export function subjectTag({ kind, id }: Subject): string {
  return `d${LETTER_OF_KIND[kind]}${id}`
}

/** Format 1 has none of these. */
export function amendmentTagsOf(envelope: Envelope): string[] {
  const corrected = correctedBy(envelope)
  if (corrected !== undefined) return [AMENDMENT_TAG, correctionTag(envelope.sender, corrected)]
  const retracted = retractedBy(envelope)
  if (!retracted) return []
  const tags = [AMENDMENT_TAG, retractionTag(retracted.id)]
  if (retracted.sender !== envelope.sender) tags.push(FOREIGN_RETRACTION_TAG)
  if (retracted.parent !== undefined) tags.push(replyTag(retracted.parent))
  return tags
}

export function tagsOf(envelope: Envelope): string[] {
  const tags = [idTag(envelope.id), ...amendmentTagsOf(envelope)]
  const parent = parentOf(envelope)
  if (parent !== undefined) tags.push(replyTag(parent))
  const ledgerEntry = ledgerEntryOf(envelope)
  if (ledgerEntry?.role === 'opening')
    tags.push(LEDGER_TAG, kindTag(ledgerEntry.kind), openingTag(ledgerEntry))
  else if (ledgerEntry) tags.push(LEDGER_TAG, subjectTag(ledgerEntry))
  if (ledgerEntry?.role === 'opening' && ledgerEntry.kind === 'task') tags.push(UNFINISHED_TAG)
  return tags
}
