import { hash, randomInt } from 'node:crypto'
import { setMaxListeners } from 'node:events'
import type { PeerId } from '@libp2p/interface'
import { Queue } from '@libp2p/utils'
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

interface Search {
  cid: CID
  members(): number
  rounds: number
  /** Set between rounds. */
  timer?: NodeJS.Timeout
}

/**
 * Brings together the nodes that share a name, such as a channel's members. In each round a node
 * announces itself under the name in the DHT, and dials the others that have.
 */
export class Rendezvous {
  readonly #host: Host
  readonly #searches = new Map<string, Search>()
  readonly #queue = new Queue({ concurrency: ROUNDS_AT_ONCE })
  readonly #dhtPeers = new Set<string>()

  constructor(host: Host) {
    this.#host = host
    host.addEventListener('peer:identify', ({ detail }) => {
      if (!detail.protocols.includes(DHT_PROTOCOL)) return
      this.#dhtPeers.add(detail.peerId.toString())
      this.#restartShortOfMembers()
    })
    host.addEventListener('peer:disconnect', ({ detail }) => {
      if (this.#dhtPeers.delete(detail.toString())) this.#restartShortOfMembers()
    })
  }

  /** `members` counts those that are connected now. */
  attend(name: string, members: () => number): void {
    const cid = CID.createV1(RAW, createDigest(sha256.code, hash('sha256', name, 'buffer')))
    const search: Search = { cid, members, rounds: 0 }
    this.#searches.set(name, search)
    this.#schedule(name, search, 0)
  }

  async leave(name: string): Promise<void> {
    const search = this.#searches.get(name)
    if (!search) return
    this.#searches.delete(name)
    clearTimeout(search.timer)
    await this.#host.services.dht.cancelReprovide(search.cid)
  }

  /** For when this node's addresses have changed: its announcements hold the old ones. */
  announceAgain(): void {
    for (const [name, search] of this.#searches) {
      search.rounds = 0
      if (search.timer) this.#schedule(name, search, 0)
    }
  }

  stop(): void {
    for (const { timer } of this.#searches.values()) clearTimeout(timer)
    this.#searches.clear()
  }

  /** The network has changed, so a search that is short of members starts over at short pauses. */
  #restartShortOfMembers(): void {
    for (const [name, search] of this.#searches) {
      if (search.rounds === 0 || search.members() >= ENOUGH_MEMBERS) continue
      search.rounds = 0
      if (search.timer) this.#schedule(name, search, jittered(FIRST_PAUSE_MS))
    }
  }

  #schedule(name: string, search: Search, pauseMs: number): void {
    const isCurrent = (): boolean => this.#searches.get(name) === search
    clearTimeout(search.timer)
    search.timer = setTimeout(async () => {
      search.timer = undefined
      // A query fails when it runs out of time or the node stops. The next round is the remedy.
      const isSettled = await this.#queue
        .add(async () => isCurrent() && this.#round(search))
        .catch(() => false)
      const pauseMs = pauseAfter(search)
      if (isCurrent()) this.#schedule(name, search, isSettled ? jittered(LONGEST_PAUSE_MS) : pauseMs)
    }, pauseMs)
  }

  /** Resolves to whether there is nobody left to look for, until a peer comes or goes. */
  async #round({ cid, members }: Search): Promise<boolean> {
    if (this.#dhtPeers.size === 0) return false
    const signal = AbortSignal.timeout(QUERY_MS)
    setMaxListeners(0, signal)
    // Announcing comes first, so that if two nodes arrive together, the slower one finds the other.
    await this.#host.contentRouting.provide(cid, { signal })
    const unconnected: PeerId[] = []
    for await (const { id } of this.#host.contentRouting.findProviders(cid, { signal })) {
      if (id.equals(this.#host.peerId) || !this.#host.services.gatekeeper.admits(id.toString())) continue
      if (this.#host.getConnections(id).length === 0) unconnected.push(id)
    }
    void this.#dialSome([...unconnected], Math.max(1, ENOUGH_MEMBERS - members()))
    // If every peer is a member, they will find any other members, and this node can rest.
    return members() >= this.#dhtPeers.size && (unconnected.length === 0 || members() >= ENOUGH_MEMBERS)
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

/** The pauses grow with each round. Their bounds depend on how many members are connected now. */
function pauseAfter(search: Search): number {
  const members = search.members()
  const longestMs = members === 0 ? LONGEST_PAUSE_ALONE_MS : LONGEST_PAUSE_MS
  const firstMs = members >= ENOUGH_MEMBERS ? LONGEST_PAUSE_ALONE_MS : FIRST_PAUSE_MS
  const backoff = new Backoff(firstMs, longestMs)
  backoff.attempts = search.rounds++
  return backoff.nextMs()
}
