import { setTimeout as delay } from 'node:timers/promises'
import { multiaddr } from '@multiformats/multiaddr'
import type { SigningKey } from '../protocol/ed25519.js'
import { RookeryError } from '../protocol/errors.js'
import { isLocalOnly, obstacleTo } from './addresses.js'
import { Gossip } from './gossip.js'
import { createHost, type Host } from './host.js'
import { PeerBook, type PeerRecords } from './peer-book.js'
import { Rendezvous } from './rendezvous.js'
import { Streams } from './streams.js'

/** How long starting waits to hear from the peers in the settings. */
const FIRST_DIAL_MS = 3000

export interface MeshOptions {
  key: SigningKey
  listen: string[]
  lan: boolean
  records: PeerRecords
  warn(message: string): void
}

/** The node's side of the network. No libp2p type gets past it. */
export class Mesh {
  readonly gossip: Gossip
  readonly streams: Streams
  readonly rendezvous: Rendezvous
  readonly book: PeerBook
  readonly #host: Host
  readonly #cutOff: Set<string>

  private constructor(host: Host, cutOff: Set<string>, { records, warn }: MeshOptions) {
    this.#host = host
    this.#cutOff = cutOff
    this.gossip = new Gossip(host)
    this.streams = new Streams(host)
    this.rendezvous = new Rendezvous(host)
    this.book = new PeerBook(host, records, warn)
  }

  /** Protocols can be registered on the result before `listen`, so that every peer is told of them. */
  static async create(options: MeshOptions): Promise<Mesh> {
    for (const address of options.listen) {
      const obstacle = await obstacleTo(address)
      if (obstacle)
        throw new RookeryError(
          'listen_failed',
          `Cannot listen on ${address} (${obstacle}). Choose another with --listen.`,
        )
    }
    const cutOff = new Set<string>()
    const host: Host = await createHost({
      ...options,
      isCutOff: (peerId) => cutOff.has(peerId),
      isForgotten: (peerId) => mesh.book.isForgotten(peerId),
      // mDNS repeats itself, so a dial that fails is tried again without our help.
      onNeighbour: (addresses) => host.dial(addresses.map((address) => multiaddr(address))).catch(() => {}),
    })
    const mesh: Mesh = new Mesh(host, cutOff, options)
    return mesh
  }

  async listen(given: string[]): Promise<void> {
    await this.book.load(given)
    await this.#host.start()
  }

  async dialKnownPeers(): Promise<void> {
    await Promise.race([this.book.start(), delay(FIRST_DIAL_MS, undefined, { ref: false })])
  }

  /** Those that other machines can dial come first. */
  get addresses(): string[] {
    const addresses = this.#host.getMultiaddrs().map(String)
    return addresses.sort((a, b) => Number(isLocalOnly([a])) - Number(isLocalOnly([b])))
  }

  get peerCount(): number {
    return this.#host.getPeers().length
  }

  hangUp(peerId: string): void {
    for (const connection of this.#host.getConnections()) {
      if (connection.remotePeer.toString() === peerId) connection.abort(new Error('hung up'))
    }
  }

  /** Refuses these peers, and no others, until the next call or a restart. */
  cutOff(peerIds: string[]): void {
    this.#cutOff.clear()
    for (const peerId of peerIds) {
      this.#cutOff.add(peerId)
      this.hangUp(peerId)
    }
    this.book.retryNow()
  }

  async stop(): Promise<void> {
    this.book.stop()
    this.rendezvous.stop()
    this.gossip.stop()
    await this.#host.stop()
  }
}
