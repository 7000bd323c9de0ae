// The limits that a Nostr relay states in its information document (NIP-11).

import { z } from 'zod'
import { within } from '../../core/async/deadline.js'
import { readJson } from '../../core/http/outbound.js'
import { LIMITS } from '../../protocol/limits.js'
import type { NostrEvent } from '../../protocol/swarmrelay/nostr.js'

const most = z.number().positive().catch(Infinity)
const infoSchema = z.object({ limitation: z.object({ max_message_length: most, max_content_length: most }) })

export interface RelayLimits {
  messageBytes: number
  contentCharacters: number
}

/** A relay need not have the document, and then states no limit. */
export async function limitsOf(url: string, signal: AbortSignal): Promise<RelayLimits> {
  const info = await within(LIMITS.stepMs, signal, async (inTime) => {
    const headers = { Accept: 'application/nostr+json' }
    const { body } = await fetch(url.replace(/^ws/, 'http'), { headers, redirect: 'manual', signal: inTime })
    return body && readJson(body, LIMITS.nostrInfoBytes)
  }).catch(() => undefined)
  const stated = infoSchema.safeParse(info).data?.limitation
  return {
    messageBytes: stated?.max_message_length ?? Infinity,
    contentCharacters: stated?.max_content_length ?? Infinity,
  }
}

/** Why the event is too large for the relay, if it is. */
export function sizeObjection(
  event: NostrEvent,
  { messageBytes, contentCharacters }: RelayLimits,
): string | undefined {
  const bytes = frameBytesOf(event)
  if (bytes > messageBytes) return `it takes ${bytes} bytes, and the relay's limit is ${messageBytes}`
  const characters = event.content.length > contentCharacters ? [...event.content].length : 0
  if (characters > contentCharacters)
    return `it has ${characters} characters, and the relay's limit is ${contentCharacters}`
  return undefined
}

export function frameBytesOf(event: NostrEvent): number {
  return Buffer.byteLength(JSON.stringify(['EVENT', event]))
}
