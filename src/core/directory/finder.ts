import { demandKeyOf } from '../../protocol/alf/did.js'
import type { AgentRecord } from '../../protocol/alf/types.js'
import { messageOf } from '../../protocol/errors.js'
import { LIMITS } from '../../protocol/limits.js'
import { unlessLate } from '../async/deadline.js'
import { env } from '../env.js'
import type { NodeParts } from '../parts.js'
import type { Resolver } from '../reports.js'

/** A card is fetched again after this long, so that a lapsed attestation is noticed. */
const FRESH_MS = 86_400_000

type FinderParts = Pick<NodeParts, 'key' | 'network' | 'directory' | 'warn'>

/** Where a record came from. `cache` means that nobody else had it just now. */
type Source = 'self' | 'peer' | 'dht' | 'cache'

/** Finds an agent's signed record, which has its addresses, and connects to that agent. */
export class Finder {
  readonly #parts: FinderParts
  /** Set by a feature that can ask a connected agent for its record, which it then offers to the directory. */
  askPeer: ((did: string) => Promise<unknown>) | undefined
  /** The owner's own way to find a record, in place of the DHT. */
  resolver: Resolver | undefined
  readonly #lookUps = new Map<string, Promise<Source>>()

  constructor(parts: FinderParts) {
    this.#parts = parts
  }

  /** Gives the directory's copy if that is fresh, and otherwise looks the record up first. */
  async recordOf(did: string): Promise<AgentRecord | undefined> {
    const { directory } = this.#parts
    if (env.now() - (directory.get(did)?.seenAt ?? 0) > FRESH_MS) await this.refresh(did)
    return directory.get(did)?.record
  }

  /** Asks the agent if it is connected, and else the resolver. Resolves to where an answer came from. */
  refresh(did: string): Promise<Source> {
    const lookUp = this.#lookUps.get(did) ?? this.#lookUp(did).finally(() => this.#lookUps.delete(did))
    this.#lookUps.set(did, lookUp)
    return lookUp
  }

  isConnected(did: string): boolean {
    return this.#parts.network.isConnected(demandKeyOf(did).peerId)
  }

  /** Dials the addresses that are known, and if that fails, any new ones that a look-up gives. */
  async reach(did: string, hints: string[] = []): Promise<boolean> {
    const { network, directory } = this.#parts
    const { peerId } = demandKeyOf(did)
    const known = [...(directory.get(did)?.record.addresses ?? []), ...hints]
    if (await network.dial(peerId, known)) return true
    await this.refresh(did)
    const found = directory.get(did)?.record.addresses.filter((address) => !known.includes(address))
    return network.dial(peerId, found ?? [])
  }

  async #lookUp(did: string): Promise<Source> {
    const { key, network, directory } = this.#parts
    if (did === key.identity.did) return 'self'
    if (this.askPeer && this.isConnected(did)) {
      await this.askPeer(did).catch(() => {})
      if (directory.get(did) && this.isConnected(did)) return 'peer'
    }
    const inDht = (): Promise<boolean> => network.records.lookUp(did)
    const isFound = await (this.resolver ? this.#askResolver(this.resolver, did, inDht) : inDht())
    return isFound ? 'dht' : 'cache'
  }

  async #askResolver(resolver: Resolver, did: string, inDht: () => Promise<boolean>): Promise<boolean> {
    const { directory, warn } = this.#parts
    const dht = async (): Promise<unknown> =>
      (await inDht()) ? structuredClone(directory.get(did)?.record) : undefined
    try {
      const record = await unlessLate(resolver(did, dht), LIMITS.streamSilenceMs)
      if (record) directory.offer(JSON.stringify(record))
      return Boolean(record)
    } catch (error) {
      warn(`The resolver failed for ${did}: ${messageOf(error)}`)
      return false
    }
  }
}
