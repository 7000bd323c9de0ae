import { type RefusalReason, RookeryError, stopped } from '../../protocol/errors.js'
import { isJsonObject, type Json } from '../../protocol/json.js'
import { LIMITS } from '../../protocol/limits.js'
import { didYouMean } from '../../protocol/near-names.js'
import { checkPlainText } from '../../protocol/plain-text.js'
import { type CheckedEntry, signEntry, type VerifiedEntry } from '../../protocol/swarmrelay/entry.js'
import type { Entry, Envelope } from '../../protocol/swarmrelay/envelope.js'
import { topicOf } from '../../protocol/swarmrelay/gossip.js'
import { channelAmong, hasOtherSpellings } from '../../protocol/swarmrelay/names.js'
import type { ChannelLog } from '../../store/channel-log.js'
import { KeyedMutex } from '../async/mutex.js'
import { env } from '../env.js'
import type { Frames, StreamProtocol } from '../network.js'
import type { ChannelStatus } from '../reports.js'
import { parentId } from './reading.js'
import { Replica, type ReplicaParts } from './replica.js'
import { Admission, UNWANTED } from './retention/admission.js'
import { SyncBatcher } from './sync/batcher.js'
import { COMPARE_PROTOCOL, serveComparison } from './sync/comparison.js'
import { SyncMeter } from './sync/meter.js'
import { causeOf, SYNC_PROTOCOL, servePull } from './sync/protocol.js'
import type { SyncFailure } from './sync/puller.js'
import { SyncQueue } from './sync/queue.js'
import { syncRegularly } from './sync/regular.js'

export interface Post {
  channel: string
  payload: Json
  type: string
  replyTo?: string
  id?: string
  /** The unsigned members of an encrypted post. */
  secrecy?: Pick<Envelope, 'encrypted' | 'nonce' | 'ephemeralPublicKey'>
  /** Sees the signed entry before it is stored, and may throw to stop that. */
  vet?(entry: CheckedEntry): void
}

/** The node's channels: which are joined, and the ways to write to them. */
export class Channels {
  readonly syncMeter = new SyncMeter()
  readonly admission: Admission
  readonly #parts: ReplicaParts
  readonly #joined = new Map<string, { replica: Replica; saved: Promise<void> }>()
  readonly #refusals: Partial<Record<RefusalReason, number>> = {}
  /** For each channel in which posts are waiting, their queue. */
  readonly #waitingPosts = new KeyedMutex()
  #onJoined: (log: ChannelLog) => void = () => {}
  #beforeLeaving: (name: string) => Promise<void> = async () => {}
  #isFit: (log: ChannelLog) => boolean = () => false
  #stopSyncing: (() => void) | undefined
  #isClosed = false

  constructor(
    parts: Pick<ReplicaParts, 'key' | 'store' | 'network' | 'twin' | 'changes' | 'logger' | 'warn'>,
  ) {
    this.admission = new Admission(parts.store, parts.key.identity.agentId)
    this.#parts = {
      ...parts,
      admission: this.admission,
      syncBatcher: new SyncBatcher({
        network: parts.network,
        queue: new SyncQueue(),
        meter: this.syncMeter,
        sharedWith: (peer): ChannelLog[] => this.#sharedWith(peer),
      }),
      syncMeter: this.syncMeter,
      onRefusal: ({ reason }): void => {
        parts.logger.debug({ reason }, 'envelope refused')
        this.#refusals[reason] = (this.#refusals[reason] ?? 0) + 1
      },
    }
  }

  /** Starts answering syncs. Call it before the node listens. A log is served only while `isFit` holds for it. */
  async serve(isFit: (log: ChannelLog) => boolean): Promise<void> {
    await this.admission.load()
    this.#isFit = isFit
    await this.#handle(SYNC_PROTOCOL, (frames) =>
      servePull(frames, (hello) => {
        const replica = this.#served(hello.channel)
        replica?.puller.greeted(hello, frames.peer)
        return replica && { log: replica.log, floor: this.admission.floorOf(hello.channel) }
      }),
    )
    await this.#handle(COMPARE_PROTOCOL, (frames) =>
      serveComparison(frames, {
        shared: () => this.#sharedWith(frames.peer),
        logOf: (name) => this.#served(name)?.log,
        onSame: ({ name, digest }) =>
          this.#served(name)?.puller.greeted({ digest, returning: true }, frames.peer),
      }),
    )
    this.#stopSyncing = syncRegularly(() => [...this.#joined.values()].map(({ replica }) => replica.puller))
  }

  #handle(protocol: StreamProtocol, serve: (frames: Frames) => Promise<void>): Promise<void> {
    return this.#parts.network.streams.handle(protocol, (frames) =>
      serve(frames).catch((error) => {
        // The peer that asked reports its own failure. Only a fault of this store is this owner's to know.
        const level = error instanceof RookeryError && !this.#isClosed ? 'warn' : 'debug'
        this.#parts.logger[level]({ peerId: frames.peer, cause: causeOf(error) }, 'sync not served')
        throw error
      }),
    )
  }

  #served(name: string): Replica | undefined {
    const replica = this.#joined.get(name)?.replica
    return replica && this.#isFit(replica.log) ? replica : undefined
  }

  #sharedWith(peer: string): ChannelLog[] {
    return [...this.#joined.keys()].flatMap((name) => {
      const replica = this.#served(name)
      return replica?.members().includes(peer) ? replica.log : []
    })
  }

  /** Rejoins the channels that were joined when the node last ran. */
  resume(): void {
    for (const { log, joined } of this.#parts.store.logs()) {
      if (joined)
        this.#joined.set(log.name, { replica: new Replica(log, this.#parts), saved: Promise.resolve() })
    }
  }

  onJoined(listener: (log: ChannelLog) => void): void {
    this.#onJoined = listener
  }

  /** Lets a feature refuse, by throwing, that the owner leaves a channel which it needs. */
  guardLeaving(check: (name: string) => Promise<void>): void {
    this.#beforeLeaving = check
  }

  /** As `leave`, at the owner's request. */
  async leaveIfUnused(typed: string): Promise<ChannelStatus> {
    await this.#beforeLeaving(this.nameOf(typed))
    return this.leave(typed)
  }

  get refusals(): Partial<Record<RefusalReason, number>> {
    return { ...this.#refusals }
  }

  get syncFailures(): (SyncFailure & { channel: string })[] {
    return [...this.#joined].flatMap(([channel, { replica }]) =>
      replica.puller.failures.map((failure) => ({ ...failure, channel })),
    )
  }

  list(withLeft: boolean): ChannelStatus[] {
    const logs = this.logs().filter((log) => withLeft || this.#joined.has(log.name))
    return logs.map((log) => this.#statusOf(log)).sort((a, b) => (a.name < b.name ? -1 : 1))
  }

  /** The logs of all stored channels, including those that were left. */
  logs(): ChannelLog[] {
    return this.#parts.store.logs().map(({ log }) => log)
  }

  /** The stored channel that a user means, or else the name of a new one, in the spelling that peers use for it. */
  nameOf(typed: string): string {
    const { store, network } = this.#parts
    if (store.log(typed)) return typed
    const name = channelAmong(
      this.logs().map((log) => log.name),
      typed,
    )
    if (store.log(name) || !hasOtherSpellings(name)) return name
    const prefix = topicOf('stock', '')
    const ofPeers = network.gossip
      .topics()
      .flatMap((topic) => (topic.startsWith(prefix) ? topic.slice(prefix.length) : []))
    return channelAmong(ofPeers, name)
  }

  isJoined(name: string): boolean {
    return this.#joined.has(name)
  }

  /** @throws {RookeryError} `unknown_channel` if it was never joined. */
  log(typed: string): ChannelLog {
    const name = this.nameOf(typed)
    const log = this.#parts.store.log(name)
    if (log) return log
    const near = didYouMean(name, this.#joined.keys())
    throw new RookeryError('unknown_channel', `This node has never joined #${name}. Join it first.${near}`)
  }

  async join(typed: string): Promise<ChannelStatus> {
    const { replica, saved } = this.#enter(this.nameOf(typed))
    await saved
    return this.#statusOf(replica.log)
  }

  /** Joins a channel, and if that is new, gives its first sync a moment. */
  async caughtUp(name: string): Promise<ChannelLog> {
    const isNew = !this.#joined.has(name)
    const { replica, saved } = this.#enter(name)
    await saved
    if (isNew && this.#parts.network.peerCount > 0) await replica.puller.untilFirstSync()
    return replica.log
  }

  syncSoon(name: string): void {
    const replica = this.#joined.get(name)?.replica
    replica?.puller.syncSoon(replica.members())
  }

  /** The entries stay, and can still be read. */
  async leave(typed: string): Promise<ChannelStatus> {
    const log = this.log(typed)
    const replica = this.#joined.get(log.name)?.replica
    const { saved } = this.#parts.store.setJoined(log.name, false)
    this.#joined.delete(log.name)
    await Promise.all([replica?.stop(), saved])
    return this.#statusOf(log)
  }

  /**
   * A channel's posts are numbered in the order of the calls, so those behind a reply wait while its parent is looked up.
   * They also wait for a first sync that is under way: a restored key learns from it where its counter stands.
   */
  async post(post: Post): Promise<Entry> {
    const { replyTo } = post
    const channel = this.nameOf(post.channel)
    const isSyncDue = this.#isFirstSyncDue(channel)
    const isQueued = this.#waitingPosts.isBusy(channel)
    if (replyTo === undefined && !isQueued && !isSyncDue) return this.#append(channel, post)

    // The next post may be signed as soon as this one is, so the write is awaited outside the queue.
    const signed = this.#waitingPosts.run(channel, async () => {
      if (isSyncDue) await this.replicaOf(channel).puller.untilFirstSync()
      const replyToId =
        replyTo === undefined ? undefined : await parentId(this.#parts.store.log(channel), replyTo)
      return { stored: this.#append(channel, post, replyToId) }
    })
    return (await signed).stored
  }

  #isFirstSyncDue(channel: string): boolean {
    if (this.#joined.get(channel)?.replica.puller.isNew === false) return false
    return this.#parts.network.gossip.subscribers(topicOf('batch', channel)).length > 0
  }

  async #append(
    channel: string,
    { payload, type, id = env.randomUUID(), secrecy, vet }: Post,
    replyToId?: string,
  ): Promise<Entry> {
    const { key, store } = this.#parts
    if (replyToId !== undefined) payload = asReply(payload, replyToId)

    const head = store.log(channel)?.authors.headOf(key.identity.publicKey) ?? -1
    const sequence = Math.min(head + 1, Number.MAX_SAFE_INTEGER)
    const draft = { id, channel, type, sequence, timestamp: env.now(), payload }
    const entry = signEntry(Object.assign(draft, replyToId !== undefined && { replyToId }, secrecy), key)
    const refusal = checkPlainText(entry.envelope)
    if (refusal) throw new RookeryError(refusal.reason, `Cannot post this: ${refusal.message}.`)
    vet?.(entry)
    const storedSeq = await this.#send(entry)
    return { envelope: entry.envelope, senderPublicKey: entry.senderPublicKey, storedSeq }
  }

  /** Stores and broadcasts another agent's entry, as for a post of this node's own. Resolves to its storedSeq, once it is on disk. */
  async carry(entry: VerifiedEntry): Promise<number> {
    const { log } = this.replicaOf(entry.envelope.channel)
    let refusal = this.admission.refusalOf(entry.envelope)
    if (!refusal && !log.holds(entry)) return this.#send(entry)
    await log.append([])
    const storedSeq = log.storedSeqOf(entry)
    if (storedSeq !== undefined) return storedSeq
    refusal ??= UNWANTED
    throw new RookeryError(refusal.reason, `The entry is refused: ${refusal.message}.`)
  }

  async #send(entry: VerifiedEntry): Promise<number> {
    const { replica } = this.#enter(entry.envelope.channel)
    const storedSeq = await replica.log.append([entry])
    if (!this.#isClosed) replica.broadcaster.posted({ entry, storedSeq })
    return storedSeq
  }

  /** Joins the channel if need be. */
  replicaOf(name: string): Replica {
    return this.#enter(name).replica
  }

  async stop(): Promise<void> {
    this.#isClosed = true
    this.#stopSyncing?.()
    for (const { replica } of this.#joined.values()) {
      await replica.broadcaster.sendPosts()
      await replica.stop()
    }
  }

  #enter(name: string): { replica: Replica; saved: Promise<void> } {
    const known = this.#joined.get(name)
    if (known) return known
    if (this.#isClosed) throw stopped()
    if (this.#joined.size >= LIMITS.joinedChannels) {
      throw new RookeryError(
        'limit_exceeded',
        `A node can be in ${LIMITS.joinedChannels} channels. Leave one first.`,
      )
    }
    const { log, saved } = this.#parts.store.setJoined(name, true)
    // A store that cannot save this also fails the append that follows, and that reaches the caller.
    saved.catch(() => {})
    const membership = { replica: new Replica(log, this.#parts), saved }
    this.#joined.set(name, membership)
    this.#onJoined(log)
    return membership
  }

  #statusOf({ name, count, digest }: ChannelLog): ChannelStatus {
    const replica = this.#joined.get(name)?.replica
    const joined = replica !== undefined
    const { keepMs, allow } = this.#parts.store.rulesOf(name)
    return {
      name,
      joined,
      count,
      digest,
      peers: replica?.peerCount ?? 0,
      lastSync: replica?.puller.lastSync ?? null,
      ...(keepMs && { keepMs }),
      ...(allow && { allow: [...allow] }),
    }
  }
}

function asReply(payload: Json, inReplyTo: string): Json {
  if (!isJsonObject(payload))
    throw new RookeryError('invalid_input', 'The payload of a reply must be a JSON object.')
  return { ...payload, inReplyTo }
}
