// A node while it is a member of a team. This puts the parts together, and passes each message to the one that it is for.
import { setMaxListeners } from 'node:events'
import type { Wait } from '../../core/async/waiter.js'
import type { Core } from '../../core/core.js'
import { env } from '../../core/env.js'
import { RookeryError } from '../../protocol/errors.js'
import { type Identity, identityOf } from '../../protocol/identity.js'
import type { Request } from '../../protocol/record/request.js'
import { greet, HandshakeServer } from './handshake.js'
import { describeOutage } from './health.js'
import { Links } from './links.js'
import type { Message } from './messages.js'
import { Presence, STATUS_MS } from './presence.js'
import { Copy } from './record/copy.js'
import { Follower } from './record/follower.js'
import type { Loaded } from './record/loading.js'
import { Proposer } from './record/proposer.js'
import { Reader } from './record/reader.js'
import { SeatDriver } from './record/seat.js'
import type { RecordStorage } from './record/storage.js'
import { Writer } from './record/writer.js'
import { keepProofOfRemoval, provesRemoval } from './removals.js'
import { Timekeeper } from './timekeeper.js'

/** A leader that stops waits this long for another to take over. */
const HAND_OVER_MS = 1000
const SPREAD_MS = 1000

export interface MembershipListener {
  /** The members, their names or the seats have changed. */
  onRoster(): void
  onRemoved(): void
}

export class Membership {
  readonly self: string
  readonly copy: Copy
  readonly seat: SeatDriver
  readonly presence: Presence
  readonly writer: Writer
  readonly reader: Reader
  readonly links: Links
  readonly handshakes: HandshakeServer
  /** Every member, by peer id. */
  roster = new Map<string, Identity>()
  readonly #core: Core
  readonly #listener: MembershipListener
  readonly #proposer: Proposer
  readonly #follower: Follower
  readonly #ended = new AbortController()
  #rosterVersion = ''
  #isStarted = false

  constructor(
    core: Core,
    storage: RecordStorage,
    loaded: Loaded & { storeId: string },
    listener: MembershipListener,
  ) {
    const { key, network, warn } = core
    const { signal } = this.#ended
    setMaxListeners(0, signal)
    this.#core = core
    this.#listener = listener
    const self = key.identity.publicKey
    const copy = new Copy(loaded.replica, storage, warn)
    const links = new Links(network, {
      addressesOf: (member): string[] => presence.contactOf(member)?.addresses ?? [],
      onUp: (member): void => presence.onUp(member),
      onDown(member): void {
        presence.onDown(member)
        seat.lose(member)
        writer.wake()
      },
      onMessage: (member, message): void => this.#receive(member, message),
      onRefused: (member): Promise<void> => this.#introduceSelf(member),
    })
    const seat: SeatDriver = new SeatDriver({ ...core, copy, links, signal }, loaded.storeId, loaded.tail)
    const presence: Presence = new Presence({ self, copy, links, seat, network })
    const parts = {
      key,
      copy,
      links,
      seat,
      presence,
      signal,
      describeOutage: (): string => describeOutage(this),
    }
    const writer: Writer = new Writer({ ...parts, deliver: (via, request) => this.#deliver(via, request) })
    ;[this.self, this.copy, this.links, this.seat, this.presence, this.writer] = [
      self,
      copy,
      links,
      seat,
      presence,
      writer,
    ]
    this.reader = new Reader(parts)
    this.#proposer = new Proposer(copy, seat, presence)
    this.#follower = new Follower({ ...parts, streams: network.streams })
    this.handshakes = new HandshakeServer({
      copy,
      reader: this.reader,
      writer,
      follower: this.#follower,
      untilSpread: (): Promise<void> => this.untilSpread(),
    })

    new Timekeeper({ copy, seat, writer, signal })
    seat.onChange = (): void => this.#onNews()
    copy.listen({
      onRun: (run, replaced): void => {
        // Without the proof, a removed member is still refused.
        keepProofOfRemoval(copy, run).catch(() => {})
        if (replaced) this.#rosterVersion = ''
        this.#readRoster()
        core.changes.notify()
      },
    })
    this.roster = this.#membersByPeerId()
  }

  /** Aborts when the node stops, leaves or is removed. */
  get signal(): AbortSignal {
    return this.#ended.signal
  }

  start(): void {
    this.#isStarted = true
    this.#readRoster()
    const ticker = env.setInterval(() => this.presence.tick(), STATUS_MS)
    this.signal.addEventListener('abort', () => env.clearTimer(ticker))
    this.#follower.run().catch(() => {})
    this.seat.schedule()
  }

  /** Dials a member at these addresses. It may have joined since this copy was last current, and then says so itself. */
  meet(key: string, addresses: string[]): void {
    if (key === this.self) return
    if (this.copy.rules.members.get(key)) this.presence.learnAddresses(key, addresses)
    else void this.#core.network.dial(identityOf(key).peerId, addresses)
  }

  /**
   * Waits for something to hold in this copy, and resolves to whether it does.
   * @throws {RookeryError} if this node stops or is no longer a member.
   */
  until(holds: () => boolean, wait: Wait): Promise<boolean> {
    const look = (): boolean => {
      this.signal.throwIfAborted()
      return holds()
    }
    return this.copy.changes.until(look, Boolean, wait)
  }

  /** Resolves once a leader is known and this copy has caught up with it, or after `ms`. */
  async untilLed(ms: number): Promise<void> {
    await this.reader.catchUp({ timeoutMs: ms, signal: this.signal }).catch(() => {})
  }

  /** After a change of the members, resolves once every member that is linked to this one has it, or after a moment. */
  async untilSpread(): Promise<void> {
    const { presence, copy } = this
    const { position } = copy.head
    const isSpread = (): boolean => presence.statuses().every(([, status]) => status.position >= position)
    await presence.changes.until(isSpread, Boolean, { ms: SPREAD_MS })
  }

  /** If it leads, lets another seat take over first, so that writes hardly pause. */
  async handOver(): Promise<void> {
    const { seat, presence } = this
    if (!seat.isLeader || !seat.raft.handOver(seat.raft.last.seats)) return
    seat.schedule()
    const hasSuccessor = (): boolean => !seat.isLeader && presence.route !== undefined
    await presence.changes.until(hasSuccessor, Boolean, { ms: HAND_OVER_MS })
  }

  stop(reason: RookeryError): void {
    if (this.signal.aborted) return
    this.#ended.abort(reason)
    this.writer.stop(reason)
    this.links.keepTo([])
    this.presence.save()
    this.copy.changes.notify()
  }

  #receive(member: string, message: Message): void {
    const { seat, presence, reader, links } = this
    if (message.type === 'raft') seat.receive(member, message)
    else if (message.type === 'read') void reader.answer(member, message.id, message.isPassedOn)
    else if (message.type === 'position') reader.take(message.id, message.epoch, message.position)
    else if (message.type !== 'request') {
      presence.receive(member, message)
      this.writer.wake()
      seat.schedule()
    } else if (seat.isLeader) this.#proposer.take(member, message.line)
    else if (!message.isPassedOn) links.send(presence.route?.leader ?? '', { ...message, isPassedOn: true })
  }

  #deliver(via: string, request: Request): void {
    if (via === this.self) this.#proposer.add(request)
    else this.links.send(via, { type: 'request', line: request.line, isPassedOn: false })
  }

  #onNews(): void {
    if (this.signal.aborted) return
    this.presence.update()
    this.writer.wake()
    this.#core.changes.notify()
  }

  #readRoster(): void {
    const { rules, head } = this.copy
    const version = `${rules.members.changes} ${head.committee}`
    if (version === this.#rosterVersion || this.signal.aborted || !this.#isStarted) return
    this.#rosterVersion = version
    if (!rules.members.get(this.self)) return void this.#listener.onRemoved()
    this.roster = this.#membersByPeerId()
    const others = rules.members.all().flatMap(({ key }) => (key === this.self ? [] : key))
    this.#listener.onRoster()
    this.links.keepTo(others)
    this.presence.keepOnly(others)
    this.#onNews()
  }

  #membersByPeerId(): Map<string, Identity> {
    const identities = this.copy.rules.members.all().map(({ key }) => identityOf(key))
    return new Map(identities.map((identity) => [identity.peerId, identity]))
  }

  /** Either that member has not heard that this one joined, and will now fetch the record, or this one has been removed. */
  async #introduceSelf(member: string): Promise<void> {
    const { copy, self, signal } = this
    const { epoch, position, committee } = copy.head
    const greeting = { team: copy.team, has: { epoch, position, committee } }
    try {
      const { notice } = await greet(this.#core.network.streams, member, greeting, signal)
      if (notice && provesRemoval(copy, self, notice) && !signal.aborted) this.#listener.onRemoved()
    } catch (error) {
      if (error instanceof RookeryError) copy.blame(member, error)
    }
  }
}
