// The tags under which the store files an envelope. They are part of the store's format.
import { type Kind, ledgerEntryOf, type Subject } from './ledger/subject.js'
import type { Envelope } from './swarmrelay/envelope.js'
import { messageKey } from './swarmrelay/names.js'
import { parentOf } from './swarmrelay/references.js'

/** Every opening of a poll or task, and every request and receipt. */
export const LEDGER_TAG = 'b'

const LETTER_OF_KIND: Record<Kind, string> = { poll: 'p', task: 't' }

export function idTag(id: string): string {
  return `i${messageKey(id)}`
}

/** The replies to whatever has this id. */
export function replyTag(id: string): string {
  return `r${messageKey(id)}`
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

export function tagsOf(envelope: Envelope): string[] {
  const tags = [idTag(envelope.id)]
  const parent = parentOf(envelope)
  if (parent !== undefined) tags.push(replyTag(parent))
  const ledgerEntry = ledgerEntryOf(envelope)
  if (ledgerEntry?.role === 'opening')
    tags.push(LEDGER_TAG, kindTag(ledgerEntry.kind), openingTag(ledgerEntry))
  else if (ledgerEntry) tags.push(LEDGER_TAG, subjectTag(ledgerEntry))
  return tags
}
