import type { Core } from '../core/core.js'
import type { Peer } from '../core/reports.js'
import { identityIn } from '../protocol/identity.js'
import { onlyMatch } from '../protocol/prefix.js'
import type { Platform } from './platform.js'

/** Hangs up on a peer, and drops it from the book and from the settings. */
export async function forgetPeer(
  platform: Platform,
  { network, agents }: Core,
  typed: string,
): Promise<Peer> {
  const start = (await agents.called(typed))?.peerId ?? typed.trim()
  const matches = network.book.list().filter((peer) => namesOf(peer).some((name) => name.startsWith(start)))
  const peer = onlyMatch(matches, 'peer', typed)
  // Settings that cannot be read stop this before anything has changed.
  await platform.readConfig()
  const given = await network.book.forget(peer)
  if (peer.peerId) network.hangUp(peer.peerId)
  if (given.length > 0) {
    await platform.updateConfig((config) => ({
      ...config,
      peers: config.peers.filter((address) => !given.includes(address)),
    }))
  }
  return { peerId: peer.peerId, addresses: peer.addresses, connected: false, relayed: false }
}

function namesOf({ peerId, addresses }: Peer): string[] {
  if (!peerId) return addresses
  const identity = identityIn(peerId)
  return [peerId, ...addresses, ...(identity ? [identity.agentId, identity.did] : [])]
}
