// What the core and the features need of the network. `mesh/` implements it on libp2p, and the simulator in memory.
// Peers are named by their peer ids, as text.
import type { Duplex } from 'node:stream'
import type { Peer } from './reports.js'

export interface Network {
  readonly gossip: Gossip
  readonly streams: Streams
  readonly rendezvous: Rendezvous
  readonly records: AgentRecords
  readonly book: PeerBook
  /** What other nodes dial. Those that other machines can dial come first. */
  readonly addresses: string[]
  readonly peerCount: number
  /** Starts taking connections. Register every protocol before this, so that each peer is told of them. */
  listen(givenPeers: string[]): Promise<void>
  /** Resolves when the peers from the settings have answered, or after a few seconds. */
  dialKnownPeers(): Promise<void>
  stop(): Promise<void>
  isConnected(peerId: string): boolean
  /** Resolves to whether the peer is connected. Addresses that cannot be used are passed over. */
  dial(peerId: string, addresses: string[]): Promise<boolean>
  hangUp(peerId: string): void
  /** Refuses these peers, and no others, until the next call or a restart. */
  cutOff(peerIds: string[]): void
  isCutOff(peerId: string): boolean
  /** Closes the node to all but these peers, or opens it again. It can be called before `listen`. */
  setGate(gate: Gate | undefined): void
  /** Tells of every peer, as it connects and as it leaves. */
  onPeer(listener: PeerListener): void
  /** The same, but tells of a peer that connects only if it speaks this protocol. */
  watchPeers(protocol: string, listener: PeerListener): void
  /** Tells when this node's addresses have changed. */
  onAddresses(listener: () => void): void
  inspect(): NetworkReport
}

/**
 * A peer that is not admitted is a stranger. Its connection carries only the open protocols, in either direction, and lasts
 * only a short while. `streams.open` can use it, but nothing else here counts or reports it. A peer that stops being admitted
 * is hung up on at once. One that becomes admitted is hung up on once its streams have ended, so that it connects anew.
 */
export interface Gate {
  /** Peer ids. */
  admitted: ReadonlySet<string>
  openProtocols: string[]
  /** The node has yet to enter its team, and may never. So it forgets none of the peers that it knows. */
  isProvisional?: boolean
}

export type PeerListener = (peerId: string, isHere: boolean) => void

/** What `status`, `doctor` and the metrics show of the network. */
export interface NetworkReport {
  localOnly: boolean
  isOnLan: boolean
  swarmKey?: Uint8Array
  /** Set if this node is a relay. */
  relay?: { slots: number; circuits: number }
  /** The relays that would not give this node a slot. */
  refusingRelays: string[]
  /** How many dials from others have failed because the two swarm keys differ, or only one side has one. */
  turnedAway: number
  /** Gossip messages from peers, with every copy. */
  gossipArrivals: number
}

/** Takes a message from a directly connected peer, and says whether to forward it. */
export type GossipReceiver = (data: Uint8Array, from: string) => Promise<boolean>

/** Topics whose messages spread from peer to peer. A message may be lost. */
export interface Gossip {
  subscribe(topic: string, receive: GossipReceiver, onSubscriber?: (peer: string) => void): void
  unsubscribe(topic: string): void
  /** Sends to every connected subscriber, if there is any. */
  publish(topic: string, text: string): Promise<void>
  subscribers(topic: string): string[]
  /** Those to which any connected peer subscribes. */
  topics(): string[]
  /** Tells of each topic to which a connected peer subscribes from now on. */
  onTopic(listener: (topic: string) => void): void
  /** The subscribers to which an accepted message is forwarded. */
  forwardees(topic: string): string[]
}

/** A direct stream of length-prefixed frames. A read or write fails after a long silence. */
export interface Frames {
  readonly peer: string
  read(): Promise<Uint8Array>
  write(data: string | Uint8Array): Promise<void>
  abort(reason: Error): void
  /** A frame in the chunks in which it came, which saves copying a large one. */
  readChunks(): Promise<Uint8Array[]>
}

export interface StreamProtocol {
  id: string
  frameBytes: number
  /** The most that may wait to be read, or to be sent, where several frames are under way at once. */
  bufferBytes?: number
}

/** A protocol that does its own framing and flow control, and may be silent for ever. */
export interface DuplexProtocol {
  id: string
  unreadBytes: number
}

/** Encrypted streams to connected peers. A stream of frames lives as long as the function that is given it. */
export interface Streams {
  handle(protocol: StreamProtocol, serve: (frames: Frames) => Promise<void>): Promise<void>
  handleDuplex(
    protocol: DuplexProtocol,
    serve: (duplex: Duplex, peer: string) => Promise<void>,
  ): Promise<void>
  /** Talks to a peer that is connected. It never dials. */
  open<Result>(
    peer: string,
    protocol: StreamProtocol,
    talk: (frames: Frames) => Promise<Result>,
    signal?: AbortSignal,
  ): Promise<Result>
  openDuplex(peer: string, protocol: DuplexProtocol, signal: AbortSignal): Promise<Duplex>
}

/** Connects the nodes that share a name, such as the members of a channel. */
export interface Rendezvous {
  /** `members` counts those that are connected now. */
  attend(name: string, members: () => number): void
  leave(name: string): Promise<void>
}

/** Where a node keeps agents' records. It is also the node's part of the DHT. */
export interface RecordStore {
  textOf(did: string): string | undefined
  /** Keeps the text if it is an authentic record, and the newest of its DID. */
  offer(text: string): void
}

/** Agents' records in the DHT. Neither query rejects: one that fails has simply reached fewer nodes. */
export interface AgentRecords {
  /** Resolves to how many nodes took it. */
  publish(did: string, text: string): Promise<number>
  /** Offers the `RecordStore` what other nodes have. Resolves to whether any had a record. */
  lookUp(did: string): Promise<boolean>
}

/** The peers that the node remembers, and dials again whenever they are away. */
export interface PeerBook {
  list(): Peer[]
  /** Dials at the owner's request, and remembers the peer if it answers. */
  connect(address: string): Promise<Peer>
  /** Resolves to the addresses in the settings that led to this peer. */
  forget(peer: Peer): Promise<string[]>
}
