import type { Mesh } from '../mesh/mesh.js'
import type { Peer } from '../mesh/peer.js'
import { identityIn } from '../protocol/identity.js'
import { onlyMatch } from '../protocol/prefix.js'
import { readConfig, updateConfig } from './home/config.js'

/** Hangs up on a peer, and drops it from the book and from the settings. */
export async function forgetPeer(home: string, mesh: Mesh, typed: string): Promise<Peer> {
  const matches = mesh.book
    .list()
    .filter((peer) => namesOf(peer).some((name) => name.startsWith(typed.trim())))
  const peer = onlyMatch(matches, 'peer', typed)
  // Settings that cannot be read stop this before anything has changed.
  await readConfig(home)
  const given = await mesh.book.forget(peer)
  if (peer.peerId) mesh.hangUp(peer.peerId)
  if (given.length > 0) {
    await updateConfig(home, (config) => ({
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
