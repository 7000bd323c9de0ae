import type { Envelope } from './swarmrelay/envelope.js'
import { messageKey } from './swarmrelay/names.js'

export function idTag(id: string): string {
  return `i${messageKey(id)}`
}

/** The tags under which the store files an envelope. They are part of the store's format. */
export function tagsOf(envelope: Envelope): string[] {
  return [idTag(envelope.id)]
}
