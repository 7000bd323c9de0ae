// The library's interface. It is the same whether the node runs in this process or another.

import type { Blocking, ChannelStatus, Finding, ImportReport, JoinOptions, Peer } from '../core/reports.js'
import type { Hook, HookOptions } from '../features/hooks/reports.js'
import type { InboxPage } from '../features/inbox/reports.js'
import type { Resumed } from '../features/ledger/reports.js'
import type { Backup, Status } from '../node/reports.js'
import type { Identity } from '../protocol/identity.js'
import type { AuditReport } from '../protocol/swarmrelay/audit.js'
import type { Entry } from '../protocol/swarmrelay/envelope.js'
import type { Groups } from './group-interface.js'
import type { Polls, Tasks } from './ledger-interface.js'
import type { Mailer } from './mail-interface.js'
import type { Bridges, DirectMessages, Vaults } from './swarmrelay-interface.js'
import type { Files, Streams } from './transfer-interface.js'

/** A running node. Every method rejects with a `RookeryError`. */
export interface RookeryNode {
  readonly identity: Identity
  readonly home: string
  /** What another node passes as `peers`. */
  readonly addresses: string[]
  readonly channels: Channels
  readonly polls: Polls
  readonly tasks: Tasks
  readonly groups: Groups
  readonly mail: Mailer
  readonly streams: Streams
  readonly files: Files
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
  /** Has the node serve its console on loopback. The URL holds the token, so it is a secret. */
  openConsole(options?: { port?: number }): Promise<{ url: string }>
  /** After `Rookery.start`, stops the node. After `Rookery.connect`, leaves it running. */
  close(): Promise<void>
  /** Stops the node, whichever process runs it. */
  stop(): Promise<void>
}

/** A channel's name is trimmed and lower-cased, loses a leading `#`, and has its accents composed. */
export interface Channels {
  /** Starts receiving the channel, with all its history. It stays joined across restarts. */
  join(channel: string, options?: JoinOptions): Promise<ChannelStatus>
  /** Stops receiving and serving the channel. What is stored can still be read. */
  leave(channel: string): Promise<ChannelStatus>
  /** The joined channels; with `all`, those that were left too. */
  list(options?: { all?: boolean }): Promise<ChannelStatus[]>
  /**
   * Signs any JSON value, and resolves once it is on disk. It needs no peer, and joins the channel
   * if need be. Calls may overlap: they share flushes, and keep their order.
   */
  post(channel: string, payload: unknown, options?: PostOptions): Promise<Entry>
  /** Stored entries, oldest first. Rejects with `unknown_channel` if it was never joined, or `stale_cursor`. */
  read(channel: string, options?: ReadOptions): Promise<Entry[]>
  /**
   * Yields entries as they are stored, this node's own too. A slow reader misses nothing. It ends
   * at `signal` or `close`, and throws `not_running` if the node stops in any other way.
   */
  follow(channel: string, options?: FollowOptions): AsyncIterableIterator<Entry>
  /** The newest entries whose payload holds every word of `text`, whatever the letter case or accents. A word that ends in `*` is a prefix. */
  search(text: string, options?: SearchOptions): Promise<Entry[]>
  /** Verifies and stores entries from elsewhere, and joins their channels. A bad one does not stop the rest. */
  import(entries: readonly unknown[]): Promise<ImportReport>
  /** Verifies every stored entry again, and reports gaps and reuse in each author's counter. */
  audit(channel: string): Promise<AuditReport>
  /** Deletes what an agent has posted, but for its part in others' polls and tasks, and keeps nothing that it posts from now on. */
  block(agent: string): Promise<Blocking>
  /** Its entries are fetched again, from peers that have them. */
  unblock(agent: string): Promise<{ agentId: string }>
  /** Agent ids. */
  blocked(): Promise<string[]>
}

export interface PostOptions {
  /** The envelope's type. `intel` by default. */
  type?: string
  /** A post's id, or a unique prefix of it. It is signed, as `payload.inReplyTo`. */
  replyTo?: string
}

export interface ReadOptions {
  /** A `storedSeq`; 0 is the start. Without it, the newest `limit` are read. */
  after?: number
  /** By default everything after `after`, or else 50. */
  limit?: number
}

export interface FollowOptions {
  /** A `storedSeq`; 0 replays all history first. Without it, only new entries are yielded. */
  after?: number
  signal?: AbortSignal
}

export interface SearchOptions {
  /** By default, every stored channel. */
  channel?: string
  /** 20 by default. */
  limit?: number
}

/** New mail and group messages, replies, mentions, polls that await this agent's vote, and changes to its tasks. */
export interface Inbox {
  /** Reading moves nothing on. With `waitMs`, an empty page is held back that long. `limit` is 50 by default. */
  read(options?: {
    after?: number
    limit?: number
    waitMs?: number
    signal?: AbortSignal
  }): Promise<InboxPage>
  /** Drops every item up to this cursor, and marks the mail among them as read. */
  ack(cursor: number): Promise<void>
}

/** A hook is named by its URL, its id, or a unique prefix of that. */
export interface Hooks {
  /** Rejects with `hook_unverified` unless the URL answers the challenge. Only this call gives the secret. */
  add(url: string, options?: HookOptions): Promise<Hook & { secret: string }>
  list(): Promise<Hook[]>
  /** Verifies it again, which enables one that was disabled. */
  renew(hook: string): Promise<Hook>
  remove(hook: string): Promise<Hook>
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
