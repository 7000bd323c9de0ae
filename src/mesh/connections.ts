// Who is connected, by peer id as text. libp2p's own `getPeers` decodes every id anew, and printing
// one again is as slow, which in a devnet of 40 was a third of all that idle nodes did.
import type { Connection, Libp2p } from '@libp2p/interface'
import { LIMITS } from '../protocol/limits.js'

type Connected = Pick<Libp2p, 'getConnections'>

export function connectedPeers(host: Connected): Set<string> {
  return new Set(host.getConnections().map(({ remotePeer }) => remotePeer.toString()))
}

/** The open ones, oldest first. */
export function connectionsTo(host: Connected, peerId: string): Connection[] {
  return host
    .getConnections()
    .filter(({ remotePeer, status }) => status === 'open' && remotePeer.toString() === peerId)
}

/** Or one peer could take every connection. The oldest go, as those are the ones that may be dead. */
export function closeExcessConnections(host: Connected, peerId: string): void {
  for (const connection of connectionsTo(host, peerId).slice(0, -LIMITS.connectionsPerPeer))
    connection.abort(new Error('the peer has too many connections'))
}
