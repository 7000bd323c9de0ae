import { unlessLate } from '../core/async/deadline.js'
import type { Gate, Network, NetworkReport, RecordStore } from '../core/network.js'
import type { SigningKey } from '../protocol/ed25519.js'
import { RookeryError } from '../protocol/errors.js'
import { dialableText, isLocalOnly, obstacleTo } from './addresses.js'
import { protectorFor, type SwarmProtector } from './closed-swarm.js'
import {
  closeExcessConnections,
  connectedPeers,
  connectionsTo,
  PeerProtocols,
  tryDial,
} from './connections.js'
import { AgentRecords } from './discovery/agent-records.js'
import { Introductions } from './discovery/introductions.js'
import { PeerBook, type PeerRecords, type PublicMesh } from './discovery/peer-book.js'
import { Rendezvous } from './discovery/rendezvous.js'
import { Gossip } from './gossip.js'
import { createHost, type Host } from './host.js'
import { DirectUpgrades } from './nat/direct-upgrades.js'
import { removeFromRoutingTable } from './patches/kad-dht.js'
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
  /** Called with the addresses on which the node has begun to listen. */
  onBound(addresses: string[]): Promise<void>
}

/** The `Network` on libp2p. Its methods are documented on that interface, and no libp2p type gets past it. */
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
  readonly #protocols: PeerProtocols

  private constructor(host: Host, protector: SwarmProtector, cutOff: Set<string>, options: MeshOptions) {
    const { peers, publicMesh, recordStore, warn } = options
    this.#options = options
    this.#host = host
    this.#protector = protector
    this.#cutOff = cutOff
    this.#protocols = new PeerProtocols(host)
    host.addEventListener('connection:open', ({ detail }) =>
      closeExcessConnections(host, detail.remotePeer.toString()),
    )
    this.gossip = new Gossip(host)
    this.streams = new Streams(host)
    this.rendezvous = new Rendezvous(host, (peerId) => this.book.isNew(peerId))
    this.book = new PeerBook(host, new Introductions(this.streams, this.#protocols), peers, publicMesh, warn)
    this.records = new AgentRecords(host.services.dht, recordStore, () => this.peerCount > 0)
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
      onNeighbour: (peerId, addresses) => host.services.gatekeeper.admits(peerId) && tryDial(host, addresses),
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
    await unlessLate(this.#meetFirstPeers(), FIRST_DIAL_MS)
  }

  async #meetFirstPeers(): Promise<void> {
    await this.book.start()
    await Promise.all([...connectedPeers(this.#host)].map((peer) => this.#protocols.of(peer, FIRST_DIAL_MS)))
    await this.#host.services.addressPolicy.slots.settled()
  }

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

  async dial(peerId: string, addresses: string[]): Promise<boolean> {
    if (this.isConnected(peerId)) return true
    const usable = [...new Set(addresses.flatMap((address) => dialableText(address, peerId) ?? []))]
    if (usable.length > 0) await tryDial(this.#host, usable)
    return this.isConnected(peerId)
  }

  watchPeers(protocol: string, listener: (peerId: string, isHere: boolean) => void): void {
    this.#host.addEventListener('peer:identify', ({ detail: { peerId, protocols } }) => {
      if (protocols.includes(protocol) && this.isConnected(peerId.toString()))
        listener(peerId.toString(), true)
    })
    this.#host.addEventListener('peer:disconnect', ({ detail }) => listener(detail.toString(), false))
  }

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

  setGate(gate: Gate | undefined): void {
    const { gatekeeper, dht } = this.#host.services
    if (!gate && !gatekeeper.isClosed) return
    gatekeeper.set(gate)
    removeFromRoutingTable(dht, (peerId) => !gate?.admitted.has(peerId))
    this.book.onGate()
  }

  hangUp(peerId: string): void {
    const asStranger = this.#host.services.gatekeeper.connectionsTo(peerId)
    for (const connection of [...connectionsTo(this.#host, peerId), ...asStranger])
      connection.abort(new Error('hung up'))
  }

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
    this.#directUpgrades.stop()
    await this.#host.stop()
  }
}
