import { exchange } from '../../features/mail/exchange.js'
import type { Resolver } from '../../features/mail/options.js'
import type { PostOffice } from '../../features/mail/post-office.js'
import type { Resolution } from '../../features/mail/reports.js'
import { demandKeyOf } from '../../protocol/alf/did.js'
import type { AgentRecord } from '../../protocol/alf/types.js'
import { messageOf } from '../../protocol/errors.js'
import { LIMITS } from '../../protocol/limits.js'
import { unlessLate } from '../async/deadline.js'
import { env } from '../env.js'

/** A card is fetched again after this long, so that a lapsed attestation is noticed. */
const FRESH_MS = 86_400_000

/** Finds agents' records, and links to the agents. */
export class Finder {
  readonly #office: PostOffice
  readonly #resolver: Resolver | undefined
  readonly #lookUps = new Map<string, Promise<Resolution['source']>>()

  constructor(office: PostOffice, resolver: Resolver | undefined) {
    this.#office = office
    this.#resolver = resolver
  }

  /** From the directory if it is fresh there. */
  async recordOf(did: string): Promise<AgentRecord | undefined> {
    const { directory } = this.#office
    if (env.now() - (directory.get(did)?.seenAt ?? 0) > FRESH_MS) await this.refresh(did)
    return directory.get(did)?.record
  }

  /** Asks the agent if it is connected, and else the resolver. Resolves to where an answer came from. */
  refresh(did: string): Promise<Resolution['source']> {
    const lookUp = this.#lookUps.get(did) ?? this.#lookUp(did).finally(() => this.#lookUps.delete(did))
    this.#lookUps.set(did, lookUp)
    return lookUp
  }

  isConnected(did: string): boolean {
    return this.#office.mesh.isConnected(demandKeyOf(did).peerId)
  }

  /** Dials the addresses that are known, and if that fails, any new ones that a look-up gives. */
  async reach(did: string, hints: string[] = []): Promise<boolean> {
    const { mesh, directory } = this.#office
    const { peerId } = demandKeyOf(did)
    const known = [...(directory.get(did)?.record.addresses ?? []), ...hints]
    if (await mesh.dial(peerId, known)) return true
    await this.refresh(did)
    return mesh.dial(
      peerId,
      directory.get(did)?.record.addresses.filter((address) => !known.includes(address)) ?? [],
    )
  }

  async #lookUp(did: string): Promise<Resolution['source']> {
    const { key, mesh, directory } = this.#office
    if (did === key.identity.did) return 'self'
    if (this.isConnected(did)) {
      await exchange(this.#office, did, (ask) => ask({ op: 'records', to: did })).catch(() => {})
      if (directory.get(did) && this.isConnected(did)) return 'peer'
    }
    const inDht = (): Promise<boolean> => mesh.records.lookUp(did)
    const isFound = await (this.#resolver ? this.#askResolver(this.#resolver, did, inDht) : inDht())
    return isFound ? 'dht' : 'cache'
  }

  async #askResolver(resolver: Resolver, did: string, inDht: () => Promise<boolean>): Promise<boolean> {
    const { directory, warn } = this.#office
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
