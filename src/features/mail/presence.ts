// Keeps this agent findable: chooses its mailboxes, signs its card and record, and spreads the record.

import { unlessLate } from '../../core/async/deadline.js'
import { Mutex } from '../../core/async/mutex.js'
import type { Core } from '../../core/core.js'
import { env, type Timer } from '../../core/env.js'
import { signCard } from '../../protocol/alf/card.js'
import { DHT_COPIES, placeOfPeer } from '../../protocol/alf/dht-places.js'
import { demandKeyOf } from '../../protocol/alf/did.js'
import { signRecord } from '../../protocol/alf/record.js'
import type { AgentRecord } from '../../protocol/alf/types.js'
import { sameJson } from '../../protocol/json.js'
import { LIMITS } from '../../protocol/limits.js'
import { dmPolicy } from '../../protocol/swarmrelay/secrecy.js'
import { recordsOf } from './batch.js'
import type { MailParts } from './parts.js'
import { policiesOf } from './settings.js'

const REVIEW_MS = 30_000
const REPUBLISH_MS = 3_600_000
/** Changes come in bursts, as when a node meets its first peers. */
const DEBOUNCE_MS = 1000
/** A mailbox that has been away for this long gives its place to a peer that is here. */
const AWAY_MS = 600_000
/** How long starting and stopping wait for the record to get out. */
const DEADLINE_MS = 2000

type Parts = Pick<Core, 'key' | 'store' | 'network' | 'directory' | 'finder' | 'twin'> &
  Pick<MailParts, 'stopping' | 'settings' | 'client' | 'attestations' | 'relay' | 'prekeys'>

export class Presence {
  readonly #parts: Parts
  readonly #did: string
  /** The connected Rookery nodes, with their places in the DHT. */
  readonly #peers = new Map<string, number>()
  /** The mailboxes that it picked, with when each was last connected. */
  readonly #picked = new Map<string, number>()
  readonly #declined = new Set<string>()
  /** The version of this agent's record that each mailbox is known to have. */
  readonly #mailboxVersions = new Map<string, number>()
  #published = { version: -1, at: 0 }
  readonly #updating = new Mutex()
  #isUpdateDue = false
  /** The version of the newest record that this home signed. */
  #signed = -1
  #publishTimer: Timer | undefined
  #reviewTimer: Timer | undefined

  constructor(parts: Parts) {
    this.#parts = parts
    this.#did = parts.key.identity.did
    const last = parts.directory.get(this.#did)?.record.version ?? -1
    if (last >= parts.store.bornAt) this.#signed = last
    // Those that were met on the public mesh are no longer in the directory.
    for (const { did } of parts.directory.get(this.#did)?.record.mailboxes ?? [])
      if (parts.directory.get(did)) this.#picked.set(did, env.now())
  }

  get record(): AgentRecord {
    return this.#parts.directory.get(this.#did)?.record as AgentRecord
  }

  /** The DIDs of the connected Rookery nodes, the longest connected first. */
  get peers(): string[] {
    return [...this.#peers.keys()]
  }

  /** Call it once the mesh listens. */
  start(): void {
    this.update()
    this.#parts.network.onAddresses(() => this.update())
    this.#reviewTimer = env.setInterval(() => this.#review(), REVIEW_MS)
  }

  /** Waits briefly until the connected mailboxes have the newest record. */
  async settle(): Promise<void> {
    const idle = async (): Promise<void> => {
      while (!this.#updating.isIdle) await this.#updating.untilDone()
    }
    await unlessLate(idle(), DEADLINE_MS)
  }

  stop(): void {
    env.clearTimer(this.#reviewTimer)
    env.clearTimer(this.#publishTimer)
  }

  peerConnected(did: string): void {
    this.#peers.set(did, placeOfPeer(demandKeyOf(did).peerId))
    this.update()
    void this.#shareRecordsWith(did)
  }

  peerDisconnected(did: string): void {
    this.#peers.delete(did)
    this.#declined.delete(did)
    this.#mailboxVersions.delete(did)
    if (this.#picked.has(did)) this.#picked.set(did, env.now())
  }

  /** The directory has a newer record of this agent. If another home signed it, the next update replaces it. */
  noteOwnRecord({ version }: AgentRecord): void {
    if (version !== this.#signed) this.#parts.twin.report(version)
  }

  /** Signs a new record if anything in it has changed, and sends it to the mailboxes and the DHT. */
  update(): void {
    if (this.#parts.stopping.aborted) return
    this.#sign()
    if (!this.#isUpdateDue) {
      this.#isUpdateDue = true
      void this.#updating.run(() => this.#updateMailboxes())
    }
    const isPublished =
      this.#published.version === this.record.version && env.now() - this.#published.at < REPUBLISH_MS
    if (isPublished || this.#peers.size === 0) return
    this.#publishTimer ??= env.setTimeout(() => void this.#publish(), DEBOUNCE_MS)
  }

  /** Gives this agent's record to every connected node, so that each knows its new handle. It waits only briefly. */
  async announce(): Promise<void> {
    const { directory, client } = this.#parts
    const records = recordsOf(directory, [this.#did])
    await unlessLate(
      Promise.all(this.peers.map((did) => client.ask(did, { op: 'records', records }))),
      DEADLINE_MS,
    )
  }

  #mailboxes(): string[] {
    const { mailboxes } = this.#parts.settings.current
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
    const { key, network, directory, settings, attestations, relay, prekeys } = this.#parts
    const last = directory.get(this.#did)?.record
    const addressesOf = (did: string): string[] => {
      const earlier = last?.mailboxes.find((mailbox) => mailbox.did === did)?.addresses ?? []
      return (directory.get(did)?.record.addresses ?? earlier)
        .slice(0, 2)
        .filter((address) => address.length < 400)
    }
    const mailboxes = this.#mailboxes().map((did) => ({ did, addresses: addressesOf(did) }))
    const addresses = network.addresses.slice(0, LIMITS.addressesPerPeer)
    const { handle, description } = settings.current
    const policies = [
      ...policiesOf(settings, attestations.ownerProof() !== undefined),
      dmPolicy(key.dmKey.publicKey),
      ...relay.policies,
    ]
    const live = attestations.live().map(({ attestation }) => attestation)
    const onCard = { handle, description, attestations: live, policies }
    const isCardCurrent = last !== undefined && sameJson({ ...last.card, ...onCard }, last.card)
    const isOwn = last?.version === this.#signed
    const reach = { addresses, mailboxes, ...(prekeys.current && { prekey: prekeys.current }) }
    if (isOwn && isCardCurrent && sameJson({ ...last, ...reach }, last)) return

    const card = isCardCurrent ? last.card : signCard(onCard, key, env.now())
    // The version is the time, so that it still rises after the home has been wiped.
    const version = Math.max(env.now(), (last?.version ?? 0) + 1)
    this.#signed = version
    directory.offer(JSON.stringify(signRecord({ version, card, ...reach }, key)))
  }

  async #updateMailboxes(): Promise<void> {
    this.#isUpdateDue = false
    const { version, mailboxes } = this.record
    const { directory, client } = this.#parts
    const records = recordsOf(directory, [this.#did])
    const behind = mailboxes.filter(
      ({ did }) => this.#peers.has(did) && this.#mailboxVersions.get(did) !== version,
    )
    const updates = behind.map(async ({ did }) => {
      const answer = await client.ask(did, { op: 'lodge', records })
      if (answer?.header.refusal) this.#declined.add(did)
      if (answer) this.#mailboxVersions.set(did, version)
      return answer
    })
    if ((await Promise.all(updates)).some(Boolean)) this.update()
  }

  async #publish(): Promise<void> {
    const { version } = this.record
    const taken = await this.#parts.network.records.publish(this.#did, JSON.stringify(this.record))
    this.#publishTimer = undefined
    if (taken === 0) return
    this.#published = { version, at: env.now() }
    this.update()
  }

  /** Dials any mailbox that is not connected, since a mailbox delivers only to connected agents. */
  #review(): void {
    for (const { did, addresses } of this.record.mailboxes) {
      if (!this.#peers.has(did)) void this.#parts.finder.reach(did, addresses)
    }
    void this.checkRecord().then(() => this.update())
  }

  /** Asks a peer for this agent's record, to learn whether another home has signed a newer one. It never rejects. */
  async checkRecord(): Promise<void> {
    const { peers } = this
    const peer = this.record.mailboxes.find(({ did }) => peers.includes(did))?.did ?? peers[0]
    if (!peer) return
    const asking = this.#parts.client.ask(peer, {
      op: 'records',
      to: this.#did,
      version: this.record.version,
    })
    await unlessLate(asking, DEADLINE_MS)
  }

  /**
   * Kademlia's rule for a newcomer: it gets the records to which it is among the nearest. Without
   * it, a record that was published in a small network is not found once that has grown.
   * It also gets this agent's own record, if that has a handle to find it by.
   */
  async #shareRecordsWith(did: string): Promise<void> {
    const newcomer = this.#peers.get(did) as number
    const own = placeOfPeer(this.#parts.key.identity.peerId)
    const places = [own, ...this.#peers.values()]
    const isNear = (node: number, record: number): boolean =>
      places.filter((other) => (other ^ record) >>> 0 < (node ^ record) >>> 0).length < DHT_COPIES
    const hasHandle = this.#parts.settings.config.handle !== undefined
    const due = this.#parts.directory
      .all()
      .filter(({ place, record }) =>
        record.did === this.#did
          ? hasHandle || isNear(newcomer, place)
          : isNear(newcomer, place) && isNear(own, place),
      )
      .map(({ text }) => text)
    while (due.length > 0) {
      const records = due.splice(0, LIMITS.mailBatchRecords)
      if (!(await this.#parts.client.ask(did, { op: 'records', records }))) return
    }
  }
}
