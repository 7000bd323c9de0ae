// Links between agents and Nostr keys. One half is a post, and the other an event on a relay.
import type { SigningKey } from '../../protocol/ed25519.js'
import { RookeryError } from '../../protocol/errors.js'
import { isLink, KIND, linking, NostrKey, npubOf } from '../../protocol/swarmrelay/nostr.js'
import type { Channels } from '../channels/channels.js'
import { search } from '../channels/search.js'
import { troubleOf } from '../outbound.js'
import { NostrClient } from './nostr-client.js'
import type { NostrLink } from './reports.js'

const CANDIDATES = 100

/** It follows from the agent's key, so a restored home has it too. */
export function nostrKeyOf(key: SigningKey): NostrKey {
  return new NostrKey(key.derive('rookery-nostr-key-v1'))
}

/** @throws {RookeryError} `unreachable`, unless `use` throws another. */
export async function withRelay<Result>(
  url: string,
  signal: AbortSignal,
  use: (client: NostrClient) => Promise<Result>,
): Promise<Result> {
  try {
    const client = await NostrClient.open(url, signal)
    return await use(client).finally(() => client.close())
  } catch (error) {
    throw error instanceof RookeryError
      ? error
      : new RookeryError('unreachable', `Cannot use ${url}: ${troubleOf(error)}.`)
  }
}

export function publishLink(
  url: string,
  key: SigningKey,
  channels: Channels,
  signal: AbortSignal,
): Promise<NostrLink> {
  const nostrKey = nostrKeyOf(key)
  const npub = npubOf(nostrKey.pubkey)
  return withRelay(url, signal, async (client) => {
    const { envelope } = await channels.post({
      channel: 'general',
      type: 'attest',
      payload: { attest: 'nostr', npub },
    })
    const event = nostrKey.sign(linking(key.identity, envelope.id), Date.now())
    const refusal = await client.publish(event)
    if (refusal) throw new RookeryError('rejected', `The link is not published: ${refusal}.`)
    return { agentId: envelope.sender, npub, eventId: event.id, envelopeId: envelope.id }
  })
}

/** Those whose post this node holds, one for each Nostr key. */
export async function findLinks(
  url: string,
  agentId: string,
  channels: Channels,
  signal: AbortSignal,
): Promise<NostrLink[]> {
  const filter = { kinds: [KIND.link], '#i': [agentId], limit: CANDIDATES }
  const events = await withRelay(url, signal, (client) => client.query(filter))
  const links = new Map<string, NostrLink>()
  for (const event of events.slice(0, CANDIDATES)) {
    const npub = npubOf(event.pubkey)
    const posts = links.has(npub) ? [] : await search(channels.logs(), npub, CANDIDATES)
    const post = posts.find((entry) => entry.envelope.sender === agentId && isLink(event, entry))
    if (post) links.set(npub, { agentId, npub, eventId: event.id, envelopeId: post.envelope.id })
  }
  return [...links.values()]
}
