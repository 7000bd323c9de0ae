import { env } from '../../core/env.js'
import type { NodeParts } from '../../core/parts.js'
import { type Inspected, inspectAttestation, provenOwnerOf } from '../../protocol/alf/attestation.js'
import { checkForm } from '../../protocol/alf/message.js'
import { type Revoked, revocationIn } from '../../protocol/alf/revocation.js'
import type { AlfMessage, Card, Grant } from '../../protocol/alf/types.js'
import { unwrap } from '../../protocol/alf/wrappers.js'
import { RookeryError } from '../../protocol/errors.js'
import { sha256Hex } from '../../protocol/hash.js'
import { isJsonObject, type Json } from '../../protocol/json.js'
import { LIMITS } from '../../protocol/limits.js'
import { onlyMatch } from '../../protocol/prefix.js'
import type { Change, Records } from '../../store/records.js'

const GRANTS = 'grants'

/** The attestations that others have issued about this agent, and the revocations that it knows of. */
export class Attestations {
  readonly #did: string
  readonly #facts: Records<Grant[]>
  readonly #revoked: Records<true>
  /** Each was verified when it was added. */
  #grants: Grant[]
  /** Signatures are checked once for each card. */
  readonly #inspected = new WeakMap<Card, Inspected[]>()

  constructor({ key, store }: Pick<NodeParts, 'key' | 'store'>) {
    this.#did = key.identity.did
    this.#facts = store.records('facts')
    this.#revoked = store.records('revocations')
    this.#grants = this.#facts.get(GRANTS) ?? []
  }

  /** The grants that are neither expired nor revoked. */
  live(): Grant[] {
    return this.#grants.filter(
      ({ attestation: { issuer, signature, expires_at } }) =>
        this.#stateOf(issuer, signature, expires_at) === 'valid',
    )
  }

  /** What goes in a message's `meta`, while an owner's attestation is live. */
  ownerProof(): { owner: string; owner_sig: string } | undefined {
    const grant = this.live().findLast(({ ownerSig }) => ownerSig)
    return grant?.ownerSig ? { owner: grant.attestation.issuer, owner_sig: grant.ownerSig } : undefined
  }

  /** Whether an owner's attestation is live, with or without a proof for messages. */
  get isOwned(): boolean {
    return this.live().some(({ attestation }) => attestation.role === 'owner')
  }

  own(): Inspected[] {
    return this.#grants.map(({ attestation }) => this.#current(inspectAttestation(attestation, this.#did, 0)))
  }

  onCard(card: Card): Inspected[] {
    const inspected =
      this.#inspected.get(card) ??
      (card.attestations ?? []).map((each) => inspectAttestation(each, card.did, 0))
    this.#inspected.set(card, inspected)
    return inspected.map((each) => this.#current(each))
  }

  /** The DIDs of those whose live attestation on a card says that they own its agent. */
  ownersOn(card: Card | undefined): string[] {
    return (card ? this.onCard(card) : [])
      .filter(({ role, state }) => role === 'owner' && state === 'valid')
      .map(({ issuer }) => issuer)
  }

  /** Takes a grant, or a bare attestation in any format. */
  async add(value: Json): Promise<Inspected> {
    const grant = (isJsonObject(value) && 'attestation' in value ? value : { attestation: value }) as Grant
    const { attestation, ownerSig } = grant
    const inspected = this.#current(inspectAttestation(attestation, this.#did, 0))
    if (inspected.state !== 'valid') {
      const subject = attestation?.subject ?? this.#did
      const cause = subject === this.#did ? '' : ` It is about ${JSON.stringify(subject)}.`
      throw new RookeryError(
        'invalid_input',
        `As a statement about ${this.#did}, this attestation is ${inspected.state}.${cause}`,
      )
    }
    const meta = { owner: inspected.issuer, owner_sig: ownerSig ?? null }
    if (ownerSig !== undefined && (inspected.role !== 'owner' || !provenOwnerOf({ from: this.#did, meta }))) {
      throw new RookeryError('invalid_input', "ownerSig is not this owner's proof for this agent.")
    }
    const kept = this.live().filter((other) => other.attestation.signature !== attestation.signature)
    const grants = [...kept, { attestation, ownerSig }]
    if (Buffer.byteLength(JSON.stringify(grants)) > LIMITS.cardAttestationBytes) {
      throw new RookeryError(
        'limit_exceeded',
        `A card's attestations can have ${LIMITS.cardAttestationBytes} bytes. Remove one first.`,
      )
    }
    await this.#keep(grants)
    return inspected
  }

  async remove(typed: string): Promise<Inspected> {
    const matches = this.own().filter(({ id }) => id.startsWith(typed.trim().toLowerCase()))
    const removed = onlyMatch(matches, 'attestation', typed)
    await this.#keep(this.#grants.filter(({ attestation }) => attestation.signature !== removed.signature))
    return removed
  }

  /**
   * Stores a revocation that the owner of this node has given it.
   * @throws {RookeryError} `invalid_input` unless its issuer signed it.
   */
  async revoke(value: Json): Promise<Revoked> {
    const [inner] = checkForm(value) ? [] : unwrap({ content: value, sent_at: '' })
    const revoked = inner?.isAuthorVerified ? revocationIn(value as AlfMessage) : undefined
    if (!revoked) throw new RookeryError('invalid_input', 'This is not a revocation that its issuer signed.')
    await this.#revoked.put(nameOf(revoked.issuer, revoked.signature), true)
    return revoked
  }

  /** The write that records a revocation. A revocation is never removed. */
  revoking({ issuer, signature }: Revoked): Change {
    return this.#revoked.putting(nameOf(issuer, signature), true)
  }

  async #keep(grants: Grant[]): Promise<void> {
    this.#grants = grants
    await this.#facts.put(GRANTS, grants).catch((error) => {
      this.#grants = this.#facts.get(GRANTS) ?? []
      throw error
    })
  }

  #current(inspected: Inspected): Inspected {
    const { state, issuer, signature, expiresAt } = inspected
    return state === 'invalid'
      ? inspected
      : { ...inspected, state: this.#stateOf(issuer, signature, expiresAt) }
  }

  #stateOf(issuer: string, signature: string, expiresAt?: string | null): Inspected['state'] {
    if (this.#revoked.get(nameOf(issuer, signature))) return 'revoked'
    return expiresAt && Date.parse(expiresAt) <= env.now() ? 'expired' : 'valid'
  }
}

function nameOf(issuer: string, signature: string): string {
  return sha256Hex(`${issuer}|${signature}`)
}
