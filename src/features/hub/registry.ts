// The agents that a hub knows: those that registered, and the authors of what came over the mesh.

import { unlessLate } from '../../core/async/deadline.js'
import type { Core } from '../../core/core.js'
import { env } from '../../core/env.js'
import { keyOfDid } from '../../protocol/alf/did.js'
import { agentIdOf, type Identity, identityOf } from '../../protocol/identity.js'
import { isJsonObject, type JsonObject } from '../../protocol/json.js'
import { LIMITS } from '../../protocol/limits.js'
import { defaultName, displayName, isReservedAgainst } from '../../protocol/swarmrelay/display-name.js'
import {
  digestOfProof,
  isFresh,
  type ProfileProof,
  verifiedProof,
} from '../../protocol/swarmrelay/registration.js'
import { dmKeyOn, PROFILES_CHANNEL, profileId } from '../../protocol/swarmrelay/secrecy.js'
import { Rejection } from './rejection.js'
import type { StagedTable, Transactions } from './transactions.js'

const COUNTER = 'agents'
/** How long a client waits while a mesh agent's card is looked up. */
const LOOK_UP_MS = 1000
const LIKE_AN_ID = /agent[\W_]?[0-9a-f]{6}|did:key/i
const KEY_ONLY =
  'Unsigned announcements register only the verification key. Use a v2 proof to claim a profile.'
const NOT_APPLIED =
  'Revision or freshness check failed; an older attempt may already have committed. Read current state before deciding on a new action.'

export type HubAgent = {
  agentId: string
  publicKey: string
  name: string
  x25519PublicKey?: string
  capabilities: string[]
  metadata: JsonObject
  endpoint?: string
  registeredAt: number
  lastSeenAt: number
  reputationScore: number
  profileRevision: number
  profileVerified: boolean
}

type Receipt = { digest: string; revision: number; appliedAt: number; historical: true }

interface Row {
  agent: HubAgent
  /** The receipt for the last profile proof that was applied. */
  receipt?: Receipt
  isFromMesh?: boolean
}

type RegistryCore = Pick<Core, 'channels' | 'directory' | 'finder' | 'agents'>

export class Registry {
  readonly #transactions: Transactions
  readonly #rows: StagedTable<Row>
  /** The id of the agent that holds each display name, or an empty string if the name was given up. */
  readonly #names: StagedTable<string>
  readonly #core: RegistryCore
  readonly #placeholderAgent: HubAgent

  constructor(transactions: Transactions, core: RegistryCore, placeholderSigner: Identity) {
    this.#placeholderAgent = bareAgent(placeholderSigner.publicKey, 0)
    this.#transactions = transactions
    this.#rows = transactions.open('hubAgents')
    this.#names = transactions.open('hubNames')
    this.#core = core
  }

  get size(): number {
    return this.#transactions.count(COUNTER)
  }

  get(agentId: string): HubAgent | undefined {
    return this.#rows.get(agentId)?.agent
  }

  /**
   * What these agents call themselves, by agent id: a client's registered name, or the handle on a mesh agent's card.
   * A name that could pass for another agent's is left out. So are a team's names, which its channels do not hold.
   */
  async namesOf(agentIds: string[]): Promise<Map<string, string>> {
    const handles = await this.#core.agents.usableHandles()
    const onCards = [...handles].map(([holder, handle]) => ({ holder, key: displayName(handle)?.key }))
    const names = new Map<string, string>()
    for (const agentId of new Set(agentIds)) {
      const agent = this.get(agentId)
      const did = agent && identityOf(agent.publicKey).did
      const name = agent?.profileVerified ? agent.name : did && handles.get(did)
      const key = name && displayName(name)?.key
      if (!key || LIKE_AN_ID.test(name)) continue
      const isOnAnotherCard = onCards.some((card) => card.key === key && card.holder !== did)
      if (!isOnAnotherCard && (this.#names.get(key) || agentId) === agentId) names.set(agentId, name)
    }
    return names
  }

  /** A mesh agent has no profile, and its card gives its X25519 key. */
  async describe(agentId: string): Promise<HubAgent | undefined> {
    if (agentId === this.#placeholderAgent.agentId) return this.#placeholderAgent
    const row = this.#rows.saved.get(agentId)
    const did = row?.isFromMesh && keyOfDid(identityOf(row.agent.publicKey).did)?.did
    if (did) await unlessLate(this.#core.finder.recordOf(did), LOOK_UP_MS)
    return row && this.#shown(row)
  }

  async page(cursor: string, limit: number): Promise<{ agents: HubAgent[]; hasMore: boolean }> {
    const rows = await this.#rows.saved.after(cursor, limit + 1)
    return { agents: rows.slice(0, limit).map(([, row]) => this.#shown(row)), hasMore: rows.length > limit }
  }

  /** Records that a key is active. Returns undefined if another key has its agent id. Call it in a transaction. */
  noteSeen(publicKey: string, now: number): HubAgent | undefined {
    const row = this.#rows.get(agentIdOf(publicKey)) ?? { ...this.#newRow(publicKey, now), isFromMesh: true }
    if (row.agent.publicKey !== publicKey) return undefined
    return this.#save({ ...row, agent: { ...row.agent, lastSeenAt: now } })
  }

  /** Takes a signed profile, or a bare key. `origins` are this hub's. */
  register(body: unknown, origins: string[]): Promise<JsonObject> {
    if (!isJsonObject(body)) throw new Rejection(400, 'invalid_registration')
    const publicKey = typeof body.publicKey === 'string' ? body.publicKey.toLowerCase() : ''
    if (!/^[0-9a-f]{64}$/.test(publicKey) || !keyOfDid(identityOf(publicKey).did))
      throw new Rejection(400, 'invalid_public_key')
    if ('timestamp' in body || 'proofSignature' in body)
      throw new Rejection(403, 'registration_proof_upgrade_required', { proofVersion: 2 })
    if (!['proofVersion', 'signature', 'profile'].some((name) => name in body))
      return this.#transactions.run(() => this.#announce(publicKey))

    const proof = verifiedProof(body)
    if (!proof || !origins.includes(proof.hub)) throw new Rejection(403, 'invalid_registration_proof')
    return this.#transactions.run(() => this.#apply(proof))
  }

  #announce(publicKey: string): JsonObject {
    const known = this.#rowOf(publicKey)
    const agent = known ? this.#shown(known) : this.#save(this.#newRow(publicKey, env.now()))
    return {
      success: true,
      alreadyRegistered: Boolean(known),
      profileApplied: false,
      warning: KEY_ONLY,
      agent,
    }
  }

  async #apply(proof: ProfileProof): Promise<JsonObject> {
    const now = env.now()
    const digest = digestOfProof(proof)
    const known = this.#rowOf(proof.publicKey)
    if (known?.receipt?.digest === digest)
      return { success: true, agent: known.agent, replayed: true, receipt: known.receipt }

    const earlier = (known ?? this.#newRow(proof.publicKey, now)).agent
    const { x25519PublicKey, endpoint, capabilities, metadata } = proof.profile
    const name = this.#claimName(earlier, proof.profile.name)
    if (!isFresh(proof, now) || proof.expectedRevision !== earlier.profileRevision)
      throw new Rejection(409, 'registration_not_applied', { receiptAvailable: false, message: NOT_APPLIED })

    const revision = earlier.profileRevision + 1
    const receipt: Receipt = { digest, revision, appliedAt: now, historical: true }
    const agent = {
      ...earlier,
      name,
      x25519PublicKey: x25519PublicKey ?? undefined,
      endpoint: endpoint ?? undefined,
      capabilities,
      metadata,
      lastSeenAt: now,
      profileRevision: revision,
      profileVerified: true,
    }
    if (agent.x25519PublicKey !== earlier.x25519PublicKey) await this.#publish(proof)
    return { success: true, agent: this.#save({ agent, receipt }), replayed: false, receipt }
  }

  #claimName({ agentId, name: held }: HubAgent, wanted: string): string {
    const chosen = displayName(wanted)
    if (!chosen) throw new Rejection(400, 'invalid_display_name')
    if (isReservedAgainst(agentId, chosen.name)) throw new Rejection(400, 'reserved_agent_name')
    if ((this.#names.get(chosen.key) || agentId) !== agentId) throw new Rejection(409, 'display_name_claimed')
    const heldKey = displayName(held)?.key ?? ''
    if (this.#names.get(heldKey) === agentId) this.#names.set(heldKey, '')
    this.#names.set(chosen.key, agentId)
    return chosen.name
  }

  /** Posts the signed profile, so that mesh agents can check the client's encryption key for themselves. */
  async #publish(proof: ProfileProof): Promise<void> {
    const id = profileId(agentIdOf(proof.publicKey))
    const payload = { attest: 'profile', proof }
    await this.#core.channels.post({ channel: PROFILES_CHANNEL, type: 'attest', id, payload })
  }

  /** The row of a key that is registering, if it has one. */
  #rowOf(publicKey: string): Row | undefined {
    const row = this.#rows.get(agentIdOf(publicKey))
    if (row && row.agent.publicKey !== publicKey) throw new Rejection(409, 'agent_key_conflict')
    if (!row && this.size >= LIMITS.hubAgents) throw new Rejection(503, 'registry_full')
    return row
  }

  #newRow(publicKey: string, now: number): Row {
    this.#transactions.increment(COUNTER)
    return { agent: bareAgent(publicKey, now) }
  }

  #save(row: Row): HubAgent {
    this.#rows.set(row.agent.agentId, row)
    return row.agent
  }

  #shown({ agent, receipt }: Row): HubAgent {
    if (receipt) return agent
    const card = this.#core.directory.get(identityOf(agent.publicKey).did)?.record.card
    return { ...agent, x25519PublicKey: dmKeyOn(card) }
  }
}

/** An agent of which only the key is known. */
function bareAgent(publicKey: string, now: number): HubAgent {
  const agentId = agentIdOf(publicKey)
  const profile = { name: defaultName(agentId), capabilities: [], metadata: {} }
  const standing = { reputationScore: 100, profileRevision: 0, profileVerified: false }
  return { agentId, publicKey, ...profile, registeredAt: now, lastSeenAt: now, ...standing }
}
