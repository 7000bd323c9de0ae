// The library's handle on a node. It is the same whether the node runs in this process or in another.
import { type Channels, channelsLibrary } from '../core/channels/library.js'
import { expandPath } from '../core/home/expansion.js'
import type { Client } from '../core/library/client.js'
import type { Finding, Peer } from '../core/reports.js'
import { type Bridges, bridgesLibrary } from '../features/bridges/library.js'
import { type DirectMessages, dmsLibrary, type Vaults, vaultsLibrary } from '../features/dms/library.js'
import { type Groups, groupsLibrary } from '../features/groups/library.js'
import { type Hooks, hooksLibrary } from '../features/hooks/library.js'
import { type Inbox, inboxLibrary } from '../features/inbox/library.js'
import { type Kv, kvLibrary } from '../features/kv/library.js'
import type { Resumed } from '../features/ledger/reports.js'
import { type Locks, locksLibrary } from '../features/locks/library.js'
import { type Mailer, mailLibrary } from '../features/mail/library.js'
import { type Polls, pollsLibrary } from '../features/polls/library.js'
import { type Services, servicesLibrary } from '../features/services/library.js'
import { type Tasks, tasksLibrary } from '../features/tasks/library.js'
import { type Agents, agentsLibrary, type Teams, teamLibrary } from '../features/team/library.js'
import { type Files, filesLibrary, type Streams, streamsLibrary } from '../features/transfer/library.js'
import type { Attach } from '../features/transfer/streams/attach.js'
import type { Identity } from '../protocol/identity.js'
import type { Operations } from './operations.js'
import type { Backup, Status } from './reports.js'

/** A running node. Every method rejects with a `RookeryError`. */
export interface RookeryNode {
  readonly identity: Identity
  readonly home: string
  /** What another node passes as `peers`. */
  readonly addresses: string[]
  readonly channels: Channels
  readonly team: Teams
  readonly agents: Agents
  readonly kv: Kv
  readonly locks: Locks
  readonly polls: Polls
  readonly tasks: Tasks
  readonly groups: Groups
  readonly mail: Mailer
  readonly streams: Streams
  readonly files: Files
  readonly services: Services
  readonly inbox: Inbox
  readonly hooks: Hooks
  readonly dms: DirectMessages
  readonly vaults: Vaults
  readonly bridges: Bridges
  readonly peers: Peers
  status(): Promise<Status>
  /** Looks for reasons why the node hears nothing, or is not heard. */
  doctor(): Promise<Finding[]>
  /** Its figures, in Prometheus's text format. */
  metrics(): Promise<string>
  /** Copies the node as it runs, with its secret key, into a new or empty folder. `Rookery.restore` reads that. */
  backup(folder: string): Promise<Backup>
  /** Has a copied or rebuilt home answer for every poll and task that it holds back. No other node may run its key. */
  resumeAll(options?: { kind?: Resumed['kind'] }): Promise<Resumed[]>
  /** Has the node serve its console on loopback, also after a restart. The URL holds the token, so it is a secret. */
  openConsole(options?: { port?: number }): Promise<{ url: string }>
  /** After `Rookery.start`, stops the node. After `Rookery.connect`, leaves it running. */
  close(): Promise<void>
  /** Stops the node, whichever process runs it. */
  stop(): Promise<void>
}

export interface Peers {
  list(): Promise<Peer[]>
  /** Dials a multiaddr, and remembers the peer. Rejects with `unreachable` if it does not answer. */
  connect(address: string): Promise<Peer>
  /**
   * Hangs up and stops redialling. `peer` is a peer id, agent id, DID or address, or a unique prefix.
   * This is no ban: the peer can still dial in, or be met again through others after a restart.
   */
  forget(peer: string): Promise<Peer>
}

/** @internal */
export function nodeLibrary(
  client: Client<Operations> & { attach: Attach },
  { agentId, did, peerId, publicKey, home, addresses }: Status,
): Omit<RookeryNode, 'close' | 'stop'> {
  const { method } = client
  return {
    identity: { agentId, did, peerId, publicKey },
    home,
    addresses,
    channels: channelsLibrary(client),
    team: teamLibrary(client),
    agents: agentsLibrary(client),
    kv: kvLibrary(client),
    locks: locksLibrary(client),
    polls: pollsLibrary(client),
    tasks: tasksLibrary(client),
    groups: groupsLibrary(client),
    mail: mailLibrary(client, home),
    streams: streamsLibrary(client),
    files: filesLibrary(client),
    services: servicesLibrary(client),
    inbox: inboxLibrary(client),
    hooks: hooksLibrary(client),
    dms: dmsLibrary(client),
    vaults: vaultsLibrary(client),
    bridges: bridgesLibrary(client),
    peers: {
      list: method('peers.list'),
      connect: method('peers.connect', ['address']),
      forget: method('peers.forget', ['peer']),
    },
    status: method('status'),
    doctor: method('doctor'),
    metrics: method('metrics'),
    backup: method('backup', ['folder'], ({ folder }) => ({ folder: expandPath(folder, 'folder') })),
    resumeAll: method('resumeAll'),
    openConsole: method('console.open'),
  }
}
