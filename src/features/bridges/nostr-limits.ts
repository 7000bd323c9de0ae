// The limits that a Nostr relay states in its information document (NIP-11).

import { z } from 'zod'
import { within } from '../../core/async/deadline.js'
import { readJson } from '../../core/http/outbound.js'
import { LIMITS } from '../../protocol/limits.js'
import type { NostrEvent } from '../../protocol/swarmrelay/nostr.js'

const most = z.number().positive().catch(Infinity)
const infoSchema = z.object({ limitation: z.object({ max_message_length: most, max_content_length: most }) })

export type RelayLimits = Partial<z.infer<typeof infoSchema>['limitation']>

/** A relay need not have the document, and then states no limit. */
export async function limitsOf(url: string, signal: AbortSignal): Promise<RelayLimits> {
  const info = await within(LIMITS.stepMs, signal, async (inTime) => {
    const headers = { Accept: 'application/nostr+json' }
    const { body } = await fetch(url.replace(/^ws/, 'http'), { headers, redirect: 'manual', signal: inTime })
    return body && readJson(body, LIMITS.nostrInfoBytes)
  }).catch(() => undefined)
  return infoSchema.safeParse(info).data?.limitation ?? {}
}

/** Why the event is too large for the relay, if it is. */
export function sizeObjection(event: NostrEvent, limits: RelayLimits): string | undefined {
  const { max_message_length: mostBytes = Infinity, max_content_length: mostCharacters = Infinity } = limits
  const bytes = frameBytesOf(event)
  if (bytes > mostBytes) return `it takes ${bytes} bytes, and the relay's limit is ${mostBytes}`
  const characters = event.content.length > mostCharacters ? [...event.content].length : 0
  if (characters > mostCharacters)
    return `it has ${characters} characters, and the relay's limit is ${mostCharacters}`
  return undefined
}

export function frameBytesOf(event: NostrEvent): number {
  return Buffer.byteLength(JSON.stringify(['EVENT', event]))
}
