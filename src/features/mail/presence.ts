// Keeps this agent findable: chooses its mailboxes, signs its card and record, and spreads the record.

import { unlessLate } from '../../core/async/deadline.js'
import type { Finder } from '../../core/directory/finder.js'
import { env, type Timer } from '../../core/env.js'
import { signCard } from '../../protocol/alf/card.js'
import { DHT_COPIES, placeOfPeer } from '../../protocol/alf/dht-places.js'
import { demandKeyOf } from '../../protocol/alf/did.js'
import { signRecord } from '../../protocol/alf/record.js'
import type { AgentRecord } from '../../protocol/alf/types.js'
import { sameJson } from '../../protocol/json.js'
import { LIMITS } from '../../protocol/limits.js'
import { dmPolicy } from '../../protocol/swarmrelay/secrecy.js'
import type { Attestations } from './attestations.js'
import type { AlfRelay } from './http/relay.js'
import type { PostOffice } from './post-office.js'
import { exchange, recordsOf } from './protocol-client.js'
import { policiesOf } from './settings.js'

const REVIEW_MS = 30_000
const REPUBLISH_MS = 3_600_000
/** Changes come in bursts, as when a node meets its first peers. */
const DEBOUNCE_MS = 1000
/** A mailbox that has been away for this long gives its place to a peer that is here. */
const AWAY_MS = 600_000
/** How long starting and stopping wait for the record to get out. */
const DEADLINE_MS = 2000

export class Presence {
  readonly #office: PostOffice
  readonly #finder: Finder
  readonly #attestations: Attestations
  readonly #relay: AlfRelay
  readonly #did: string
  /** The connected Rookery nodes, with their places in the DHT. */
  readonly #peers = new Map<string, number>()
  /** The mailboxes that it picked, with when each was last connected. */
  readonly #picked = new Map<string, number>()
  readonly #declined = new Set<string>()
  /** The version that each mailbox is known to have. */
  readonly #mailboxVersions = new Map<string, number>()
  #published = { version: -1, at: 0 }
  #updates: Promise<void> = Promise.resolve()
  #isUpdateDue = false
  /** The version of the newest record that this home signed. */
  #signed = -1
  #publishTimer: Timer | undefined
  #reviewTimer: Timer | undefined

  constructor(office: PostOffice, finder: Finder, attestations: Attestations, relay: AlfRelay) {
    this.#office = office
    this.#finder = finder
    this.#attestations = attestations
    this.#relay = relay
    this.#did = office.key.identity.did
    const last = office.directory.get(this.#did)?.record.version ?? -1
    if (last >= office.store.bornAt) this.#signed = last
    // Those that were met on the public mesh are no longer in the directory.
    for (const { did } of office.directory.get(this.#did)?.record.mailboxes ?? [])
      if (office.directory.get(did)) this.#picked.set(did, env.now())
  }

  get record(): AgentRecord {
    return this.#office.directory.get(this.#did)?.record as AgentRecord
  }

  /** The DIDs of the connected Rookery nodes, the longest connected first. */
  get peers(): string[] {
    return [...this.#peers.keys()]
  }

  /** Once the mesh listens. */
  start(): void {
    this.update()
    this.#office.network.onAddresses(() => this.update())
    this.#reviewTimer = env.setInterval(() => this.#review(), REVIEW_MS)
  }

  /** Waits briefly for the mailboxes among the peers that are connected to have the record. */
  async settle(): Promise<void> {
    const lodged = async (): Promise<void> => {
      for (let last: unknown; last !== this.#updates; await last) last = this.#updates
    }
    await unlessLate(lodged(), DEADLINE_MS)
  }

  stop(): void {
    env.clearTimer(this.#reviewTimer)
    env.clearTimer(this.#publishTimer)
  }

  peerConnected(did: string): void {
    this.#peers.set(did, placeOfPeer(demandKeyOf(did).peerId))
    this.update()
    this.#shareRecordsWith(did)
  }

  peerDisconnected(did: string): void {
    this.#peers.delete(did)
    this.#declined.delete(did)
    this.#mailboxVersions.delete(did)
    if (this.#picked.has(did)) this.#picked.set(did, env.now())
  }

  /** The directory has a newer record of this agent. If another home signed it, the next update replaces it. */
  noteOwnRecord({ version }: AgentRecord): void {
    if (version !== this.#signed) this.#office.twin.report(version)
  }

  /** Signs a new record if anything in it has changed, and sees to it that it gets out. */
  update(): void {
    if (this.#office.stopping.aborted) return
    this.#sign()
    if (!this.#isUpdateDue) {
      this.#isUpdateDue = true
      this.#updates = this.#updates.then(() => this.#updateMailboxes())
    }
    const isPublished =
      this.#published.version === this.record.version && env.now() - this.#published.at < REPUBLISH_MS
    if (isPublished || this.#peers.size === 0) return
    this.#publishTimer ??= env.setTimeout(() => void this.#publish(), DEBOUNCE_MS)
  }

  #mailboxes(): string[] {
    const { mailboxes } = this.#office.settings
    if (mailboxes) return mailboxes.filter((did) => did !== this.#did)
    const spare = [...this.#peers.keys()].filter((did) => !this.#picked.has(did) && !this.#declined.has(did))
    for (const [did, seenAt] of this.#picked) {
      const isAway = !this.#peers.has(did) && env.now() - seenAt > AWAY_MS
      if (this.#declined.has(did) || (isAway && this.#picked.size + spare.length > LIMITS.mailboxesPerAgent))
        this.#picked.delete(did)
    }
    for (const did of spare.slice(0, LIMITS.mailboxesPerAgent - this.#picked.size))
      this.#picked.set(did, env.now())
    return [...this.#picked.keys()]
  }

  #sign(): void {
    const { key, network, directory, config, settings } = this.#office
    const last = directory.get(this.#did)?.record
    const addressesOf = (did: string): string[] => {
      const earlier = last?.mailboxes.find((mailbox) => mailbox.did === did)?.addresses ?? []
      return (directory.get(did)?.record.addresses ?? earlier)
        .slice(0, 2)
        .filter((address) => address.length < 400)
    }
    const mailboxes = this.#mailboxes().map((did) => ({ did, addresses: addressesOf(did) }))
    const addresses = network.addresses.slice(0, LIMITS.addressesPerPeer)
    const { handle, description } = settings
    const attestations = this.#attestations.live().map(({ attestation }) => attestation)
    const policies = [
      ...policiesOf(config, settings, this.#attestations.ownerProof() !== undefined),
      dmPolicy(key.dmKey.publicKey),
      ...this.#relay.policies,
    ]
    const onCard = { handle, description, attestations, policies }
    const isCardCurrent = last !== undefined && sameJson({ ...last.card, ...onCard }, last.card)
    const isOwn = last?.version === this.#signed
    if (isOwn && isCardCurrent && sameJson({ ...last, addresses, mailboxes }, last)) return

    const card = isCardCurrent ? last.card : signCard(onCard, key, env.now())
    // From the clock, so that it also rises past what a wiped home has forgotten.
    const version = Math.max(env.now(), (last?.version ?? 0) + 1)
    this.#signed = version
    directory.offer(JSON.stringify(signRecord({ version, card, addresses, mailboxes }, key)))
  }

  async #updateMailboxes(): Promise<void> {
    this.#isUpdateDue = false
    const { version, mailboxes } = this.record
    const records = recordsOf(this.#office, [this.#did])
    const behind = mailboxes.filter(
      ({ did }) => this.#peers.has(did) && this.#mailboxVersions.get(did) !== version,
    )
    const updates = behind.map(async ({ did }) => {
      const { header } = await exchange(this.#office, did, (ask) => ask({ op: 'lodge', records }))
      if (header.refusal) this.#declined.add(did)
      this.#mailboxVersions.set(did, version)
    })
    const results = await Promise.allSettled(updates)
    if (results.some(({ status }) => status === 'fulfilled')) this.update()
  }

  async #publish(): Promise<void> {
    const { version } = this.record
    const taken = await this.#office.network.records.publish(this.#did, JSON.stringify(this.record))
    this.#publishTimer = undefined
    if (taken === 0) return
    this.#published = { version, at: env.now() }
    this.update()
  }

  /** A mailbox hands mail only to an agent that is connected to it. */
  #review(): void {
    for (const { did, addresses } of this.record.mailboxes) {
      if (!this.#peers.has(did)) void this.#finder.reach(did, addresses)
    }
    void this.checkRecord().then(() => this.update())
  }

  /** Asks a peer for this agent's record, which is newer there if a twin has signed one. It does not reject. */
  async checkRecord(): Promise<void> {
    const { peers } = this
    const peer = this.record.mailboxes.find(({ did }) => peers.includes(did))?.did ?? peers[0]
    if (!peer) return
    const asking = exchange(this.#office, peer, (ask) => ask({ op: 'records', to: this.#did }))
    await unlessLate(
      asking.catch(() => {}),
      DEADLINE_MS,
    )
  }

  /**
   * Kademlia's rule for a newcomer: it gets the records to which it is among the nearest. Without
   * it, a record that was published in a small network is not found once that has grown.
   */
  #shareRecordsWith(did: string): void {
    const newcomer = this.#peers.get(did) as number
    const own = placeOfPeer(this.#office.key.identity.peerId)
    const places = [own, ...this.#peers.values()]
    const isNear = (node: number, record: number): boolean =>
      places.filter((other) => (other ^ record) >>> 0 < (node ^ record) >>> 0).length < DHT_COPIES
    const due = this.#office.directory
      .all()
      .filter(
        ({ place, record }) => isNear(newcomer, place) && (record.did === this.#did || isNear(own, place)),
      )
      .map(({ text }) => text)
    const send = async (): Promise<void> => {
      while (due.length > 0) {
        const records = due.splice(0, LIMITS.mailBatchRecords)
        await exchange(this.#office, did, (ask) => ask({ op: 'records', records }))
      }
    }
    send().catch(() => {})
  }
}
