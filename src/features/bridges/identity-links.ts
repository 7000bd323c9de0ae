// Links between agents and Nostr keys. One half is a post, and the other an event. Both go to the relay.

import { search } from '../../core/channels/search.js'
import type { Core } from '../../core/core.js'
import { env } from '../../core/env.js'
import { troubleOf } from '../../core/http/outbound.js'
import type { SigningKey } from '../../protocol/ed25519.js'
import { RookeryError } from '../../protocol/errors.js'
import { sameJson } from '../../protocol/json.js'
import { isUuid } from '../../protocol/swarmrelay/names.js'
import {
  carrying,
  contentOf,
  entryIn,
  isLink,
  KIND,
  linking,
  NostrKey,
  npubOf,
} from '../../protocol/swarmrelay/nostr.js'
import { NostrClient } from './nostr-client.js'
import type { NostrLink } from './reports.js'

type Parts = Pick<Core, 'key' | 'channels'>

const CANDIDATES = 100

/** The Nostr key is derived from the agent's key, so a restored home has it too. */
export function nostrKeyOf(key: SigningKey): NostrKey {
  return new NostrKey(key.derive('rookery-nostr-key-v1'))
}

/** @throws {RookeryError} `unreachable`, unless `use` throws another. */
export async function withRelay<Result>(
  url: string,
  key: NostrKey,
  signal: AbortSignal,
  use: (client: NostrClient) => Promise<Result>,
): Promise<Result> {
  let client: NostrClient | undefined
  try {
    client = await NostrClient.open(url, key, signal)
    return await use(client)
  } catch (error) {
    if (error instanceof RookeryError) throw error
    const note = client ? keyNote(key) : ''
    throw new RookeryError('unreachable', `Cannot use ${url}: ${troubleOf(error)}.${note}`)
  } finally {
    client?.close()
  }
}

/** A relay that refuses may be waiting for its owner to allow this key. */
function keyNote({ pubkey }: NostrKey): string {
  return ` This agent's Nostr key is ${npubOf(pubkey)}.`
}

export function publishLink({ key, channels }: Parts, url: string, signal: AbortSignal): Promise<NostrLink> {
  const nostrKey = nostrKeyOf(key)
  const npub = npubOf(nostrKey.pubkey)
  return withRelay(url, nostrKey, signal, async (client) => {
    // A post cannot be taken back, so it is made only for a relay that answers, and only once.
    await client.probe()
    const draft = { channel: 'general', type: 'attest', payload: { attest: 'nostr', npub } }
    const earlier = (await search(channels.logs(), npub, CANDIDATES)).find(
      ({ envelope: { sender, channel, type, payload } }) =>
        sender === key.identity.agentId && sameJson({ channel, type, payload }, draft),
    )
    const entry = earlier ?? (await channels.post(draft))
    const { envelope } = entry
    const event = nostrKey.sign(linking(key.identity, envelope.id), env.now())
    const refusal =
      (await client.publish(nostrKey.sign(carrying(entry), env.now()))) ?? (await client.publish(event))
    if (refusal)
      throw new RookeryError('rejected', `The link is not published: ${refusal.message}.${keyNote(nostrKey)}`)
    return { agentId: envelope.sender, npub, eventId: event.id, envelopeId: envelope.id }
  })
}

/** An agent's links whose post this node or the relay holds, one for each Nostr key. */
export async function findLinks(
  { key, channels }: Parts,
  url: string,
  agentId: string,
  signal: AbortSignal,
): Promise<NostrLink[]> {
  const filter = { kinds: [KIND.link], '#i': [agentId], limit: CANDIDATES }
  const { events, carried } = await withRelay(url, nostrKeyOf(key), signal, async (client) => {
    const events = (await client.query(filter)).slice(0, CANDIDATES)
    const ids = events
      .map((event) => contentOf(event)?.envelopeId)
      .filter((id) => typeof id === 'string' && isUuid(id))
    const found =
      ids.length > 0 ? await client.query({ kinds: [KIND.entry], '#i': ids, limit: CANDIDATES }) : []
    const entries = found.slice(0, CANDIDATES).map(entryIn)
    return { events, carried: entries.filter((entry) => typeof entry !== 'string') }
  })
  const links = new Map<string, NostrLink>()
  for (const event of events) {
    const npub = npubOf(event.pubkey)
    const posts = links.has(npub) ? [] : [...carried, ...(await search(channels.logs(), npub, CANDIDATES))]
    const post = posts.find((entry) => entry.envelope.sender === agentId && isLink(event, entry))
    if (post) links.set(npub, { agentId, npub, eventId: event.id, envelopeId: post.envelope.id })
  }
  return [...links.values()]
}
