import { once } from 'node:events'
import { setTimeout as delay } from 'node:timers/promises'
import { multiaddr } from '@multiformats/multiaddr'
import type { Network, NetworkReport, RecordStore } from '../core/network.js'
import type { SigningKey } from '../protocol/ed25519.js'
import { RookeryError } from '../protocol/errors.js'
import { dialableText, isLocalOnly, obstacleTo } from './addresses.js'
import { protectorFor, type SwarmProtector } from './closed-swarm.js'
import { closeExcessConnections, connectedPeers, connectionsTo } from './connections.js'
import { AgentRecords } from './discovery/agent-records.js'
import { PeerBook, type PeerRecords, type PublicMesh } from './discovery/peer-book.js'
import { Rendezvous } from './discovery/rendezvous.js'
import { Gossip } from './gossip.js'
import { createHost, type Host } from './host.js'
import { DirectUpgrades } from './nat/direct-upgrades.js'
import { Streams } from './streams.js'

/** How long starting waits to hear from the peers in the settings. */
const FIRST_DIAL_MS = 3000

export interface MeshOptions {
  key: SigningKey
  listen: string[]
  announce: string[]
  lan: boolean
  relay: boolean
  swarmKey: Uint8Array | undefined
  peers: PeerRecords
  publicMesh: PublicMesh
  recordStore: RecordStore
  warn(message: string): void
  /** Hears of the addresses on which it has begun to listen. */
  onBound(addresses: string[]): Promise<void>
}

/** The node's side of the network. No libp2p type gets past it. */
export class Mesh implements Network {
  readonly gossip: Gossip
  readonly streams: Streams
  readonly rendezvous: Rendezvous
  readonly book: PeerBook
  readonly records: AgentRecords
  readonly #options: MeshOptions
  readonly #host: Host
  readonly #protector: SwarmProtector
  readonly #directUpgrades: DirectUpgrades
  readonly #cutOff: Set<string>
  readonly #identified = new Set<string>()

  private constructor(host: Host, protector: SwarmProtector, cutOff: Set<string>, options: MeshOptions) {
    const { peers, publicMesh, recordStore, warn } = options
    this.#options = options
    this.#host = host
    this.#protector = protector
    this.#cutOff = cutOff
    host.addEventListener('peer:identify', ({ detail: { peerId, connection } }) => {
      if (connection.status === 'open') this.#identified.add(peerId.toString())
    })
    host.addEventListener('peer:disconnect', ({ detail }) => this.#identified.delete(detail.toString()))
    host.addEventListener('connection:open', ({ detail }) =>
      closeExcessConnections(host, detail.remotePeer.toString()),
    )
    this.gossip = new Gossip(host)
    this.streams = new Streams(host)
    this.rendezvous = new Rendezvous(host)
    this.book = new PeerBook(host, peers, publicMesh, warn)
    this.records = new AgentRecords(host.services.dht, recordStore)
    this.#directUpgrades = new DirectUpgrades(host)
    this.onAddresses(() => {
      void host.services.identifyPush.push()
      this.rendezvous.announceAgain()
    })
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
    const protector = protectorFor(options.swarmKey)
    const host: Host = await createHost({
      ...options,
      protector,
      isCutOff: (peerId) => cutOff.has(peerId),
      isUndiallable: (peerId) => mesh.book.isUndiallable(peerId),
      onGossip: () => mesh.gossip.arrivals++,
      // mDNS repeats itself, so a dial that fails is tried again without our help.
      onNeighbour: (addresses) => host.dial(addresses.map((address) => multiaddr(address))).catch(() => {}),
    })
    const mesh: Mesh = new Mesh(host, protector, cutOff, options)
    return mesh
  }

  async listen(given: string[]): Promise<void> {
    await this.book.load(given)
    await this.#host.start()
    await this.#options.onBound(this.#host.services.addressPolicy.bound.map(String))
  }

  async dialKnownPeers(): Promise<void> {
    const met = this.book
      .start()
      .then(() => this.#untilIdentified())
      .then(() => this.#host.services.addressPolicy.slots.settled())
    await Promise.race([met, delay(FIRST_DIAL_MS, undefined, { ref: false })])
  }

  /** Those that other machines can dial come first. */
  get addresses(): string[] {
    return this.#host.getMultiaddrs().map(String)
  }

  inspect(): NetworkReport {
    const { relay, addressPolicy } = this.#host.services
    return {
      localOnly: isLocalOnly(this.addresses),
      isOnLan: this.#options.lan,
      swarmKey: this.#options.swarmKey,
      relay: relay?.load,
      refusingRelays: addressPolicy.slots.refusers,
      turnedAway: this.#protector.turnedAway,
      gossipArrivals: this.gossip.arrivals,
    }
  }

  get peerCount(): number {
    return connectedPeers(this.#host).size
  }

  isConnected(peerId: string): boolean {
    return connectionsTo(this.#host, peerId).length > 0
  }

  /** Resolves to whether the peer is connected. The addresses are a stranger's, so those that will not do are passed over. */
  async dial(peerId: string, addresses: string[]): Promise<boolean> {
    if (this.isConnected(peerId)) return true
    const usable = [...new Set(addresses.flatMap((address) => dialableText(address, peerId) ?? []))]
    if (usable.length > 0) await this.#host.dial(usable.map((address) => multiaddr(address))).catch(() => {})
    return this.isConnected(peerId)
  }

  /** Tells of each peer that speaks a protocol, as it connects and as it leaves. */
  watchPeers(protocol: string, listener: (peerId: string, isHere: boolean) => void): void {
    this.#host.addEventListener('peer:identify', ({ detail: { peerId, protocols } }) => {
      if (protocols.includes(protocol) && this.isConnected(peerId.toString()))
        listener(peerId.toString(), true)
    })
    this.#host.addEventListener('peer:disconnect', ({ detail }) => listener(detail.toString(), false))
  }

  /** Tells of every peer, as it connects and as it leaves. */
  onPeer(listener: (peerId: string, isHere: boolean) => void): void {
    this.#host.addEventListener('peer:connect', ({ detail }) => listener(detail.toString(), true))
    this.#host.addEventListener('peer:disconnect', ({ detail }) => listener(detail.toString(), false))
  }

  /** Tells when a slot at a relay is gained or lost. */
  onAddresses(listener: () => void): void {
    this.#host.services.addressPolicy.slots.onChange(listener)
  }

  isCutOff(peerId: string): boolean {
    return this.#cutOff.has(peerId)
  }

  hangUp(peerId: string): void {
    for (const connection of connectionsTo(this.#host, peerId)) connection.abort(new Error('hung up'))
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

  /** A dial ends before the peer has said which protocols it speaks. */
  async #untilIdentified(): Promise<void> {
    const isAwaited = (peer: string): boolean => !this.#identified.has(peer)
    const signal = AbortSignal.timeout(FIRST_DIAL_MS)
    const peers = [...connectedPeers(this.#host)]
    while (peers.some(isAwaited) && !signal.aborted)
      await once(this.#host, 'peer:identify', { signal }).catch(() => {})
  }

  async stop(): Promise<void> {
    this.book.stop()
    this.rendezvous.stop()
    this.gossip.stop()
    this.#directUpgrades.stop()
    await this.#host.stop()
  }
}
