// What others say about an agent. ALF has three formats, told apart by shape, with no fallback between them.

import { env } from '../../core/env.js'
import { isRefusal, RookeryError } from '../errors.js'
import { sha256Hex } from '../hash.js'
import { isJsonObject, type Json, type JsonObject } from '../json.js'
import { LIMITS } from '../limits.js'
import { type NamesOf, OptionChecker } from '../unknown-options.js'
import { canonicalAlf } from './canonical.js'
import { demandKeyOf } from './did.js'
import { isSignedBy, signWith } from './signature.js'
import { checkStrictJson } from './strict-json.js'
import type { AlfMessage, Attestation, Grant, Signer } from './types.js'

/** An attestation with only the members that its signature covers, and its expiry. */
export interface Inspected {
  /** The start of its signature's hash. */
  id: string
  format: 'text' | 'v1' | 'v2' | null
  state: 'valid' | 'expired' | 'revoked' | 'invalid'
  issuer: string
  role: string
  issuedAt: string | null
  /** In the format `text`, the subject can change or remove this. */
  expiresAt: string | null
  scope: Json
  claims: JsonObject | null
  signature: string
}

export interface AttestOptions {
  /** The agent's DID. */
  subject: string
  /** `owner` by default. */
  role?: string
  expiresAt?: Date
  scope?: string
  claims?: JsonObject
}

const ATTEST_OPTIONS: NamesOf<AttestOptions> = {
  subject: true,
  role: true,
  expiresAt: true,
  scope: true,
  claims: true,
}
const checker = new OptionChecker()

function formatOf(value: JsonObject): Inspected['format'] {
  if (value.v !== undefined) return value.v === 2 ? 'v2' : null
  return value.subject === undefined ? 'text' : 'v1'
}

export function attestationText(
  value: Omit<Attestation, 'signature'> & { signature?: string },
  did: string,
): string {
  const { signature, ...all } = value
  const { issuer, subject, role, issued_at, expires_at, scope } = all
  const format = formatOf(all)
  if (format === 'text') return canonicalAlf({ agent: did, issuer, role, issued_at, scope: scope ?? null })
  const v1: typeof all = { issuer, subject, role, issued_at, expires_at, scope }
  return canonicalAlf(format === 'v2' ? all : v1)
}

function depthOf(value: Json): number {
  if (typeof value !== 'object' || value === null) return 0
  return 1 + Object.values(value).reduce<number>((deepest, member) => Math.max(deepest, depthOf(member)), 0)
}

function isWithinV2(value: JsonObject): boolean {
  const { claims = {}, expires_at, scope } = value
  const bytesOf = (json: Json): number => Buffer.byteLength(canonicalAlf(json))
  return (
    expires_at !== null &&
    scope !== null &&
    isJsonObject(claims) &&
    depthOf(claims) <= LIMITS.claimsDepth &&
    bytesOf(claims) <= LIMITS.claimsBytes &&
    bytesOf(value) <= LIMITS.attestationBytes
  )
}

/** Judges `value` as a statement about `did`. It knows of no revocation. */
export function inspectAttestation(value: unknown, did: string, now: number): Inspected {
  const members = isJsonObject(value) && !isRefusal(checkStrictJson(value)) ? value : {}
  const textOf = (name: string): string | null => (typeof members[name] === 'string' ? members[name] : null)
  const format = formatOf(members)
  const expiry = (members.expires_at ?? null) === null ? Infinity : Date.parse(textOf('expires_at') ?? '')
  const isSound =
    format !== null &&
    textOf('role') !== null &&
    textOf('issued_at') !== null &&
    !Number.isNaN(expiry) &&
    (format === 'text' || members.subject === did) &&
    (format !== 'v2' || isWithinV2(members)) &&
    isSignedBy(members.issuer, attestationText(members as Attestation, did), members.signature)
  const inTime = expiry > now ? 'valid' : 'expired'
  return {
    id: sha256Hex(textOf('signature') ?? '').slice(0, 16),
    format,
    state: isSound ? inTime : 'invalid',
    issuer: textOf('issuer') ?? '',
    role: textOf('role') ?? '',
    issuedAt: textOf('issued_at'),
    expiresAt: textOf('expires_at'),
    scope: members.scope ?? null,
    claims: format === 'v2' && isJsonObject(members.claims) ? members.claims : null,
    signature: textOf('signature') ?? '',
  }
}

/**
 * Issues format v1, which every ALF runtime verifies, or v2 if there are `claims`.
 * @throws {RookeryError} `invalid_did`, `invalid_input` or `invalid_key`.
 */
export async function attest(
  issuer: Signer,
  options: AttestOptions,
  issuedAt = new Date(env.now()),
): Promise<Grant> {
  checker.check('attest', options, ATTEST_OPTIONS)
  const { subject, role = 'owner', expiresAt, scope, claims } = options
  demandKeyOf(subject)
  const invalid = new RookeryError(
    'invalid_input',
    `An attestation needs an expiry that is still ahead, and its claims are a JSON object of at most ${LIMITS.claimsBytes} bytes and ${LIMITS.claimsDepth} levels.`,
  )
  if (isRefusal(checkStrictJson(claims ?? {})) || !(Number(expiresAt ?? Infinity) > Number(issuedAt)))
    throw invalid
  const fields = {
    issuer: issuer.did,
    subject,
    role,
    issued_at: issuedAt.toISOString(),
    expires_at: expiresAt?.toISOString(),
    scope,
  }
  const unsigned: Attestation = JSON.parse(
    JSON.stringify(claims === undefined ? fields : { v: 2, ...fields, claims }),
  )
  const attestation = { ...unsigned, signature: await signWith(issuer, attestationText(unsigned, subject)) }
  if (inspectAttestation(attestation, subject, Number(issuedAt)).state !== 'valid') throw invalid
  return role === 'owner'
    ? { attestation, ownerSig: await signWith(issuer, ownerText(subject, issuer.did)) }
    : { attestation }
}

function ownerText(agent: string, owner: string): string {
  return canonicalAlf({ agent, owner })
}

/** The fast check. The proof never expires, so it shows only that the owner once claimed the agent. */
export function provenOwnerOf({ from, meta }: Pick<AlfMessage, 'from' | 'meta'>): string | undefined {
  const owner = meta?.owner
  return typeof owner === 'string' && isSignedBy(owner, ownerText(from, owner), meta?.owner_sig)
    ? owner
    : undefined
}
