// Whether this node is in a team, and the gate that follows from that.
import { Mutex } from '../../core/async/mutex.js'
import { Waiter } from '../../core/async/waiter.js'
import type { Core } from '../../core/core.js'
import { pathIn } from '../../core/home/paths.js'
import { commandOn } from '../../core/home/suggestion.js'
import type { Frames } from '../../core/network.js'
import type { HomeFiles } from '../../core/parts.js'
import { messageOf, RookeryError, stopped } from '../../protocol/errors.js'
import { identityIn } from '../../protocol/identity.js'
import { HANDSHAKE_PROTOCOL } from './handshake.js'
import { LINK_PROTOCOL } from './links.js'
import { type Marker, markerIn } from './marker.js'
import { Membership } from './membership.js'
import { moderate } from './moderation.js'
import { type Loaded, loadRecord } from './record/loading.js'
import { renewStoreId } from './record/seat.js'
import { RECORD_PROTOCOL, serveRecord } from './record/serving.js'
import { RecordStorage } from './record/storage.js'
import { reportRollbacks } from './recovery.js'
import type { OfferedService } from './reports.js'

export interface TeamSetup {
  files: HomeFiles
  isPublic: boolean
  /** The node was started in order to enter a team, so it admits no stranger meanwhile. */
  startsClosed: boolean
  servesHttp: boolean
  /** The owner has agreed that `--http` shows the team's channels to outsiders. */
  isExposed: boolean
  saveExposed(): Promise<void>
}

export class TeamService {
  readonly core: Core
  readonly setup: TeamSetup
  readonly storage: RecordStorage
  /** Undefined outside a team, and also once this node has been removed or has lost its copy of the record. */
  membership: Membership | undefined
  /** Set for as long as the home is closed to strangers. */
  marker: Marker | undefined
  /** Creating, joining, leaving and recovering happen one at a time. */
  readonly steps = new Mutex()
  /** Notified when `membership` changes. */
  readonly changes = new Waiter()
  /** The features that build on the record. Each is called with every new membership. */
  readonly onMembership: ((membership: Membership) => void)[] = []
  /** Set by the feature that knows which HTTP services an agent offers to this one. */
  servicesOf: ((did: string) => Promise<OfferedService[]>) | undefined
  readonly #markerWrites = new Mutex()
  #savedMarker: string | undefined
  #staysClosed: boolean

  constructor(core: Core, setup: TeamSetup) {
    this.core = core
    this.setup = setup
    this.#staysClosed = setup.startsClosed
    this.storage = new RecordStorage(core.store)
  }

  /** @throws {RookeryError} `needs_team`, or `not_member`. */
  demandMembership(what = 'That'): Membership {
    if (this.membership) return this.membership
    if (this.marker) throw new RookeryError('not_member', this.describeExclusion())
    const [create, join] = ['team create NAME --as HANDLE', 'team join TICKET --as HANDLE'].map((command) =>
      commandOn(this.core.home, command),
    )
    throw new RookeryError(
      'needs_team',
      `${what} needs a team. Make one with ${create}, or join one with ${join}.`,
    )
  }

  /** For a home that is closed, but holds no membership. */
  describeExclusion(): string {
    const { name, isRemoved } = this.marker as Marker
    const [join, leave] = ['team join TICKET --as HANDLE', 'team leave'].map((command) =>
      commandOn(this.core.home, command),
    )
    return isRemoved
      ? `This agent has been removed from the team ${name}, and talks to nobody. Come back with ${join}, or open the home again with ${leave}.`
      : `This home has lost its copy of the record of ${name}, and talks to nobody. Fetch it with ${join}, for which a spent ticket will do.`
  }

  /** Before the node listens. */
  async load(): Promise<void> {
    const { core, storage, setup } = this
    const bytes = await setup.files.read(pathIn(core.home, 'team'))
    this.#savedMarker = bytes?.toString()
    this.marker = markerIn(bytes)
    const store = storage.fact('store')
    const isSameStore = store?.bornAt === core.store.bornAt
    const team = storage.fact('snapshot')?.team
    if (team) this.marker ??= { id: team, name: 'its team', seats: 0, isRemoved: false }
    if (this.marker) this.#checkSettings()
    const loaded = team && !this.marker?.isRemoved ? await loadRecord(storage, !isSameStore) : undefined
    if (loaded) await this.enter(loaded, isSameStore ? store.id : renewStoreId(storage, core.store.bornAt))
    else this.setGate()
    await this.#serve()
  }

  /** Becomes a member. The caller then starts the membership. */
  async enter(loaded: Loaded, storeId: string): Promise<Membership> {
    await this.storage.flush()
    const membership = new Membership(
      this.core,
      this.storage,
      { ...loaded, storeId },
      {
        onRoster: (): void => this.#onRoster(),
        onRemoved: (): void => this.#onRemoved(),
      },
    )
    this.membership = membership
    reportRollbacks(this, membership)
    moderate(this.core.amendments, membership)
    for (const listener of this.onMembership) listener(membership)
    this.#onRoster()
    await this.#markerWrites.untilDone()
    return membership
  }

  /** Forgets the team, and opens the home again. */
  async forget(): Promise<void> {
    const { network } = this.core
    this.#end(new RookeryError('not_member', 'This agent has left its team.'))
    await this.storage.erase()
    // They would refuse it for ever.
    for (const peer of network.book.list()) await network.book.forget(peer)
    this.marker = undefined
    this.#staysClosed = false
    await this.#saveMarker()
    this.setGate()
  }

  /** `guests` are peer ids that are admitted although this node is no member, while it joins through them. */
  setGate(guests: string[] = []): void {
    const { network, agents, boundary } = this.core
    const { membership, marker } = this
    boundary.team = marker?.name
    agents.setMembers(membership?.copy.rules.members.all().filter(({ isLeaving }) => !isLeaving) ?? [])
    const admitted = new Set(membership?.roster.keys() ?? guests)
    const openProtocols = [HANDSHAKE_PROTOCOL.id, RECORD_PROTOCOL.id]
    network.setGate(
      marker || this.#staysClosed ? { admitted, openProtocols, isProvisional: !marker } : undefined,
    )
  }

  async stop(): Promise<void> {
    await this.membership?.handOver()
    this.membership?.stop(stopped())
  }

  async close(): Promise<void> {
    await this.#markerWrites.untilDone()
    await this.storage.close()
  }

  #checkSettings(): void {
    const { isPublic, servesHttp, isExposed } = this.setup
    const name = this.marker?.name
    if (isPublic)
      throw new RookeryError(
        'invalid_input',
        `This home is in the team ${name}, so it cannot join the public mesh. Use another --home for that.`,
      )
    if (servesHttp && !isExposed)
      throw new RookeryError(
        'needs_consent',
        `--http would let anyone who reaches it read the channels of the team ${name}. Add --expose-team if you mean that, or --no-http.`,
      )
  }

  async #serve(): Promise<void> {
    const { network } = this.core
    const forMembers =
      (serve: (frames: Frames, key: string, membership: Membership) => Promise<void>) =>
      async (frames: Frames): Promise<void> => {
        const key = this.membership?.roster.get(frames.peer)?.publicKey
        if (key && this.membership) await serve(frames, key, this.membership)
      }
    await network.streams.handle(
      LINK_PROTOCOL,
      forMembers((frames, key, { links }) => links.serve(frames, key)),
    )
    await network.streams.handle(
      RECORD_PROTOCOL,
      forMembers((frames, key, { copy, signal }) => serveRecord(frames, key, copy, signal)),
    )
    await network.streams.handle(HANDSHAKE_PROTOCOL, async (frames) => {
      const key = identityIn(frames.peer)?.publicKey
      if (key) await this.membership?.handshakes.serve(frames, key)
    })
    network.onPeer((peerId) =>
      this.membership?.links.retry(this.membership.roster.get(peerId)?.publicKey ?? ''),
    )
    network.onAddresses(() => this.membership?.presence.update())
  }

  #onRoster(): void {
    const { copy, seat } = this.membership as Membership
    const { seats } = copy.head
    const held = seats.includes(seat.raft.seat) ? seats.length : 0
    this.marker = { id: copy.team, name: copy.rules.facts.name, seats: held, isRemoved: false }
    this.#publish()
  }

  #onRemoved(): void {
    this.marker = { ...(this.marker as Marker), seats: 0, isRemoved: true }
    const message = this.describeExclusion()
    if (this.steps.isIdle) this.core.warn(message)
    this.#end(new RookeryError('not_member', message))
    this.#publish()
  }

  #end(reason: RookeryError): void {
    this.membership?.stop(reason)
    this.membership = undefined
  }

  #publish(): void {
    this.setGate()
    this.#saveMarker().catch((error) => this.core.warn(`Cannot write team.json: ${messageOf(error)}`))
    this.changes.notify()
    this.core.changes.notify()
  }

  #saveMarker(): Promise<void> {
    return this.#markerWrites.run(async () => {
      const [path, text] = [
        pathIn(this.core.home, 'team'),
        this.marker && `${JSON.stringify(this.marker, null, 2)}\n`,
      ]
      if (text === this.#savedMarker) return
      await (text ? this.setup.files.write(path, text) : this.setup.files.remove(path))
      this.#savedMarker = text
    })
  }
}
