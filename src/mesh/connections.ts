// Who is connected, by peer id as text. libp2p's own `getPeers` decodes every id anew, and encoding it
// again is as slow. In a devnet of 40 nodes, that took a third of an idle node's CPU time.
import type { Connection, Libp2p } from '@libp2p/interface'
import { multiaddr } from '@multiformats/multiaddr'
import { Waiter } from '../core/async/waiter.js'
import { LIMITS } from '../protocol/limits.js'

type Connected = Pick<Libp2p, 'getConnections'>

export function connectedPeers(host: Connected): Set<string> {
  return new Set(host.getConnections().map(({ remotePeer }) => remotePeer.toString()))
}

/** The open connections to a peer, oldest first. */
export function connectionsTo(host: Connected, peerId: string): Connection[] {
  return host
    .getConnections()
    .filter(({ remotePeer, status }) => status === 'open' && remotePeer.toString() === peerId)
}

/** Keeps one peer from taking every connection. The oldest are closed, since they are the likeliest to be dead. */
export function closeExcessConnections(host: Connected, peerId: string): void {
  for (const connection of connectionsTo(host, peerId).slice(0, -LIMITS.connectionsPerPeer))
    connection.abort(new Error('the peer has too many connections'))
}

/** Dials one peer at any of its addresses, for a caller that has no use for the error. */
export async function tryDial(host: Libp2p, addresses: string[]): Promise<void> {
  await host.dial(addresses.map((address) => multiaddr(address))).catch(() => {})
}

/** Which protocols each connected peer speaks. A peer says so a moment after the dial has ended. */
export class PeerProtocols {
  readonly #protocols = new Map<string, string[]>()
  readonly #changes = new Waiter()

  constructor(host: Libp2p) {
    host.addEventListener('peer:identify', ({ detail: { peerId, protocols, connection } }) => {
      if (connection.status !== 'open') return
      this.#protocols.set(peerId.toString(), protocols)
      this.#changes.notify(peerId.toString())
    })
    host.addEventListener('peer:disconnect', ({ detail }) => this.#protocols.delete(detail.toString()))
  }

  /** Resolves to undefined if the peer has not said within `ms`. The wait keeps no process alive. */
  of(peerId: string, ms: number): Promise<string[] | undefined> {
    const wait = { key: peerId, signal: AbortSignal.timeout(ms) }
    return this.#changes.until(() => this.#protocols.get(peerId), Boolean, wait).catch(() => undefined)
  }
}
