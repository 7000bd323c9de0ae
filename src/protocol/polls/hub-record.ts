// Tallies a record that a hub kept. A hub stores hex in either case, and the tally quotes the
// reference's reasons, so entries are verified here as the reference does it and not as a node does.
import { z } from 'zod'
import { isValidSignature } from '../ed25519.js'
import { isRefusal, RookeryError } from '../errors.js'
import { sha256Hex } from '../hash.js'
import { agentIdOf } from '../identity.js'
import { checkJson, type Json } from '../json.js'
import { type BareEntry, bareEntry } from '../ledger/bare-entry.js'
import { ledgerEntryOf } from '../ledger/subject.js'
import { onlyMatch } from '../prefix.js'
import { explain } from '../schema.js'
import { canonicalJson } from '../swarmrelay/canonical.js'
import { proveEntry } from '../swarmrelay/entry.js'
import { type Envelope, signedText } from '../swarmrelay/envelope.js'
import { addPollEntries } from './bundle.js'
import { type Counted, type Cutoff, countRecord, isAbout, type Recorded } from './count.js'
import { parseOpening } from './payloads.js'
import { asTally, isMeshPoll, openPoll, tallyPoll } from './poll.js'
import type { Tally } from './reports.js'

interface HubEntry extends Recorded {
  senderPublicKey?: string | null
}

const storedSeq = z.int().min(0).nullish()
const hubEntrySchema = z.object({
  envelope: z.object({
    id: z.string(),
    channel: z.string(),
    sender: z.string(),
    type: z.string(),
    sequence: z.number(),
    timestamp: z.number(),
    payload: z.custom<Json>((payload) => payload !== undefined, 'missing'),
    checksum: z.string(),
    signature: z.string(),
    encrypted: z.coerce.boolean().optional(),
    storedSeq,
  }),
  senderPublicKey: z.string().nullish(),
  storedSeq,
  registeredAt: z.number().nullish(),
})

/** Takes a record entry by entry, and keeps only what concerns one poll. */
export class HubRecord {
  readonly #typed: string
  readonly #openings: HubEntry[] = []
  readonly #entries: HubEntry[] = []
  #lastSeq = 0

  /** `typed` is the poll's id, or a prefix of it. */
  constructor(typed: string) {
    this.#typed = typed
  }

  /** An entry with no `storedSeq` follows the one before it. Returns what is wrong with `value`, if anything. */
  add(value: unknown): string | undefined {
    const parsed = hubEntrySchema.safeParse(value)
    if (!parsed.success) return explain(parsed.error)
    const { envelope } = parsed.data
    const refusal = checkJson(envelope)
    if (refusal) return refusal.message
    this.#lastSeq = parsed.data.storedSeq ?? envelope.storedSeq ?? this.#lastSeq + 1

    const entry = { ...parsed.data, storedSeq: this.#lastSeq }
    const isOurs = (id: unknown): boolean => typeof id === 'string' && id.startsWith(this.#typed)
    if (ledgerEntryOf(envelope)?.role === 'opening' && isOurs(envelope.id)) this.#openings.push(entry)
    if (isOurs((envelope.payload as { pollId?: unknown } | null)?.pollId)) this.#entries.push(entry)
    return undefined
  }

  /**
   * A mesh poll is tallied by its receipts, so a channel's export will do as its record.
   * @throws {RookeryError} `not_found`, `ambiguous_id` or `invalid_poll`.
   */
  tally(cutoff: Cutoff): Counted<Tally> {
    const ids = [...new Set(this.#openings.map(({ envelope }) => envelope.id))]
    const id = ids.includes(this.#typed) ? this.#typed : onlyMatch(ids, 'poll in the record', this.#typed)
    const openings = this.#openings.filter(({ envelope }) => envelope.id === id)
    return this.#tallyMeshPoll(openings, cutoff) ?? this.#tallyHubPoll(openings[0] as HubEntry, cutoff)
  }

  #tallyMeshPoll(openings: HubEntry[], cutoff: Cutoff): Counted<Tally> | undefined {
    const proved = (entry: HubEntry): BareEntry => {
      const result = proveEntry(entry)
      if (isRefusal(result))
        throw new RookeryError(result.reason, `Entry ${entry.storedSeq} of the record: ${result.message}.`)
      return bareEntry(result)
    }
    const sound = openings.map(proveEntry).flatMap((entry) => (isRefusal(entry) ? [] : bareEntry(entry)))
    for (const state of sound.map(openPoll)) {
      if (typeof state === 'string' || !isMeshPoll(state.terms.opening)) continue
      addPollEntries(state, this.#entries.map(proved))
      return tallyPoll(state, cutoff)
    }
    return undefined
  }

  #tallyHubPoll({ envelope, senderPublicKey, storedSeq }: HubEntry, cutoff: Cutoff): Counted<Tally> {
    const failure = failureOf(envelope, senderPublicKey)
    if (failure) throw new RookeryError('invalid_poll', `poll envelope does not verify as stored: ${failure}`)
    const opening = parseOpening(envelope.payload, 'hub')
    if (typeof opening === 'string')
      throw new RookeryError('invalid_poll', `poll payload invalid: ${opening}`)

    const record = this.#entries
      .filter((entry) => isAbout(envelope, entry.envelope))
      .map((entry) => ({ ...entry, failure: failureOf(entry.envelope, entry.senderPublicKey) }))
    const counted = countRecord({ envelope, opening, hasRegistry: true }, storedSeq, record, cutoff)
    const isCut = record.some((entry) => entry.storedSeq > (cutoff.atSeq ?? Infinity))
    return asHubTally(counted, isCut)
  }
}

/** `isCut` says that the record may go on past what was counted. */
export function asHubTally({ tally, leaves }: Counted, isCut: boolean): Counted<Tally> {
  return { tally: { ...asTally(tally, 'hub'), final: tally.status === 'closed' && !isCut }, leaves }
}

/** Why an envelope does not verify, in the reference's words. */
export function failureOf(envelope: Envelope, publicKey: string | null | undefined): string | undefined {
  if (!publicKey) return 'sender public key not resolvable'
  const { payload, checksum, sender, signature } = envelope
  if (sha256Hex(canonicalJson(payload)) !== checksum.toLowerCase()) {
    return 'Payload checksum mismatch (data was modified in transit)'
  }
  const derived = agentIdOf(publicKey.toLowerCase())
  if (derived !== sender.toLowerCase())
    return `Sender ID ${sender} does not match public key fingerprint ${derived}`
  const isHex = /^[0-9a-f]{128}$/i.test(signature) && /^[0-9a-f]{64}$/i.test(publicKey)
  return isHex && isValidSignature(signature, signedText(envelope), publicKey)
    ? undefined
    : 'Invalid Ed25519 signature'
}
