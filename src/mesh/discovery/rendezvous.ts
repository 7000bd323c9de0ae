import { hash, randomInt } from 'node:crypto'
import { setMaxListeners } from 'node:events'
import type { PeerId } from '@libp2p/interface'
import { CID } from 'multiformats/cid'
import { code as RAW } from 'multiformats/codecs/raw'
import { create as createDigest } from 'multiformats/hashes/digest'
import { sha256 } from 'multiformats/hashes/sha2'
import { Backoff, jittered } from '../../core/async/retry.js'
import type { Host } from '../host.js'
import { DHT_PROTOCOL } from './dht.js'

const FIRST_PAUSE_MS = 1000
const LONGEST_PAUSE_ALONE_MS = 30_000
const LONGEST_PAUSE_MS = 600_000
const QUERY_MS = 30_000
const ROUNDS_AT_ONCE = 4
/** With this many members connected, a round only has to keep the record fresh. */
const ENOUGH_MEMBERS = 4

/** A node with more searches than this spaces its rounds out, so that their cost does not grow with their number. */
const FEW_SEARCHES = 8
/** It then lets this long pass between rounds that must not wait, and between all others. */
const URGENT_SPACING_MS = 100
const SPACING_MS = 30_000
/** The spacing while the DHT seems to hold only peers that this node has met. A round then only checks that this still holds. */
const SPACING_AMONG_KNOWN_MS = 120_000

interface Search {
  cid: CID
  members(): number
  rounds: number
  /** It has not been announced with this node's present addresses. */
  isUrgent: boolean
  /** When its last round ended. */
  hadMembers?: boolean
  hasEnded?: boolean
  /** Set between rounds. */
  timer?: NodeJS.Timeout
}

/**
 * Brings together the nodes that share a name, such as a channel's members. In each round a node
 * announces itself under the name in the DHT, and dials the others that have.
 */
export class Rendezvous {
  readonly #host: Host
  readonly #isNew: (peerId: string) => boolean
  readonly #searches = new Map<string, Search>()
  /** Those whose next round waits for its turn, in the order in which they came. */
  readonly #due = new Set<Search>()
  readonly #dhtPeers = new Set<string>()
  /** The last round heard of no new peer and of no member to dial, and no peer has connected since. */
  #knowsAll = false
  #running = 0
  #lastStartAt = -Infinity
  /** A node with many searches lets its first syncs go first. */
  #restUntil = 0
  #turnTimer: NodeJS.Timeout | undefined

  /** `isNew` says whether a peer is one that this node may dial, and has not met. */
  constructor(host: Host, isNew: (peerId: string) => boolean) {
    this.#host = host
    this.#isNew = isNew
    host.addEventListener('peer:identify', ({ detail: { peerId, protocols } }) => {
      if (!protocols.includes(DHT_PROTOCOL) || this.#dhtPeers.has(peerId.toString())) return
      if (this.#dhtPeers.size === 0) this.#restUntil = performance.now() + FIRST_PAUSE_MS
      this.#dhtPeers.add(peerId.toString())
      this.#knowsAll = false
      this.#restartShortOfMembers()
      this.#startDue()
    })
    host.addEventListener('peer:disconnect', ({ detail }) => {
      if (this.#dhtPeers.delete(detail.toString())) this.#restartShortOfMembers()
      this.#startDue()
    })
  }

  /** `members` counts those that are connected now. */
  attend(name: string, members: () => number): void {
    const cid = CID.createV1(RAW, createDigest(sha256.code, hash('sha256', name, 'buffer')))
    const search: Search = { cid, members, rounds: 0, isUrgent: true }
    this.#searches.set(name, search)
    this.#schedule(search, 0)
  }

  async leave(name: string): Promise<void> {
    const search = this.#searches.get(name)
    if (!search) return
    this.#searches.delete(name)
    this.#end(search)
    await this.#host.services.dht.cancelReprovide(search.cid)
  }

  /** For when this node's addresses have changed: its announcements hold the old ones. */
  announceAgain(): void {
    for (const search of this.#searches.values()) {
      search.rounds = 0
      search.isUrgent = true
      if (search.timer) this.#schedule(search, 0)
    }
    this.#startDue()
  }

  stop(): void {
    for (const search of this.#searches.values()) this.#end(search)
    this.#searches.clear()
    clearTimeout(this.#turnTimer)
  }

  #end(search: Search): void {
    search.hasEnded = true
    this.#due.delete(search)
    clearTimeout(search.timer)
  }

  /** The network has changed, so a search that is short of members starts over at short pauses. */
  #restartShortOfMembers(): void {
    for (const search of this.#searches.values()) {
      if (search.rounds === 0 || search.members() >= ENOUGH_MEMBERS) continue
      search.rounds = 0
      if (search.timer) this.#schedule(search, jittered(FIRST_PAUSE_MS))
    }
  }

  #schedule(search: Search, pauseMs: number): void {
    clearTimeout(search.timer)
    search.timer = setTimeout(() => {
      search.timer = undefined
      this.#due.add(search)
      if (!this.#turnTimer || mustNotWait(search)) this.#startDue()
    }, pauseMs)
  }

  /** With no peer to ask, the rounds stay due. */
  #startDue(): void {
    clearTimeout(this.#turnTimer)
    this.#turnTimer = undefined
    while (this.#due.size > 0 && this.#dhtPeers.size > 0 && this.#running < ROUNDS_AT_ONCE) {
      const due = [...this.#due]
      const urgent = due.find(mustNotWait)
      const spacingMs = this.#knowsAll ? SPACING_AMONG_KNOWN_MS : SPACING_MS
      const startAt = Math.max(this.#restUntil, this.#lastStartAt + (urgent ? URGENT_SPACING_MS : spacingMs))
      const waitMs = this.#searches.size > FEW_SEARCHES ? startAt - performance.now() : 0
      if (waitMs > 0) {
        this.#turnTimer = setTimeout(() => this.#startDue(), waitMs)
        return
      }
      void this.#run(urgent ?? (due[0] as Search))
    }
  }

  async #run(search: Search): Promise<void> {
    this.#due.delete(search)
    this.#running++
    this.#lastStartAt = performance.now()
    const { isUrgent } = search
    search.isUrgent = false
    // A query fails when it runs out of time or the node stops. The next round is the remedy.
    const isSettled = await this.#round(search).catch(() => {
      search.isUrgent ||= isUrgent
      return false
    })
    search.hadMembers = search.members() > 0
    const pauseMs = pauseAfter(search)
    this.#running--
    if (!search.hasEnded)
      this.#schedule(search, isSettled && !search.isUrgent ? jittered(LONGEST_PAUSE_MS) : pauseMs)
    this.#startDue()
  }

  /** Resolves to whether there is nobody left to look for, until a peer comes or goes. */
  async #round({ cid, members }: Search): Promise<boolean> {
    const signal = AbortSignal.timeout(QUERY_MS)
    setMaxListeners(0, signal)
    const asked = new Set(this.#dhtPeers)
    // Announcing comes first, so that if two nodes arrive together, the slower one finds the other.
    const hasMetAll = await this.#announce(cid, signal)
    const unconnected: PeerId[] = []
    for await (const { id } of this.#host.contentRouting.findProviders(cid, { signal })) {
      if (id.equals(this.#host.peerId) || !this.#host.services.gatekeeper.admits(id.toString())) continue
      if (this.#host.getConnections(id).length === 0) unconnected.push(id)
    }
    this.#knowsAll = hasMetAll && unconnected.length === 0 && [...this.#dhtPeers].every((id) => asked.has(id))
    void this.#dialSome([...unconnected], Math.max(1, ENOUGH_MEMBERS - members()))
    // If every peer is a member, they will find any other members, and this node can rest.
    return members() >= this.#dhtPeers.size && (unconnected.length === 0 || members() >= ENOUGH_MEMBERS)
  }

  /** The answers name other peers. It resolves to whether there were answers, and this node has met all those peers. */
  async #announce(cid: CID, signal: AbortSignal): Promise<boolean> {
    const self = this.#host.peerId.toString()
    let [hasAnswer, hasHeardOfNew] = [false, false]
    for await (const event of this.#host.services.dht.provide(cid, { signal })) {
      if (event.name !== 'PEER_RESPONSE') continue
      hasAnswer = true
      const named = event.closer.map(({ id }) => id.toString())
      hasHeardOfNew ||= named.some((id) => id !== self && !this.#dhtPeers.has(id) && this.#isNew(id))
    }
    return hasAnswer && !hasHeardOfNew
  }

  /** At least one is dialled in every round, which joins up separate groups that each have enough members. */
  async #dialSome(unconnected: PeerId[], wanted: number): Promise<void> {
    const diallers = Array.from({ length: wanted }, async () => {
      while (unconnected.length > 0) {
        const [stranger] = unconnected.splice(randomInt(unconnected.length), 1)
        // Many records name a node that has gone.
        if (await this.#host.dial(stranger as PeerId).catch(() => false)) return
      }
    })
    await Promise.all(diallers)
  }
}

/** Others cannot find it yet, or it has lost its last member. */
function mustNotWait({ isUrgent, hadMembers, members }: Search): boolean {
  return isUrgent || (hadMembers === true && members() === 0)
}

/** The pauses grow with each round. Their bounds depend on how many members are connected now. */
function pauseAfter(search: Search): number {
  const members = search.members()
  const longestMs = members === 0 ? LONGEST_PAUSE_ALONE_MS : LONGEST_PAUSE_MS
  const firstMs = members >= ENOUGH_MEMBERS ? LONGEST_PAUSE_ALONE_MS : FIRST_PAUSE_MS
  const backoff = new Backoff(firstMs, longestMs)
  backoff.attempts = search.rounds++
  return backoff.nextMs()
}
