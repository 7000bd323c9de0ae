// Decides whether a ledger accepts an envelope into a poll's record. It checks in the order that a SwarmRelay hub does
// on a post, which differs from the tally's. So the cases that the tally handles oddly never arise.
import { isJsonObject } from '../json.js'
import type { LedgerRefusal } from '../ledger/reports.js'
import type { Envelope } from '../swarmrelay/envelope.js'
import type { BallotBox } from './ballot-box.js'
import { isMeshHub, normalisedHub, parseBallot, parseClose, parseOpening } from './payloads.js'

export interface Gate {
  /** The ledger that is judging, normalised. */
  hub: string
  /** The ballot box of the poll that the envelope names, if the ledger has that poll. */
  box: BallotBox | undefined
  isPastDeadline: boolean
  registeredAt?: number | null
}

export interface Objection {
  reason: LedgerRefusal
  detail?: string
}

/** `envelope` has the type `poll` or `vote`. */
export function objectionTo(envelope: Envelope, gate: Gate): Objection | undefined {
  if (envelope.encrypted) return { reason: 'encrypted_unsupported' }
  if (envelope.type === 'vote') return objectionToBallot(envelope, gate)
  const kind = isJsonObject(envelope.payload) ? envelope.payload.kind : undefined
  if (kind === 'open') return objectionToOpening(envelope, gate)
  if (kind === 'close') return objectionToClose(envelope, gate)
  return { reason: 'invalid_payload', detail: 'poll.kind must be open or close' }
}

function objectionToBallot(
  envelope: Envelope,
  { hub, box, isPastDeadline, registeredAt }: Gate,
): Objection | undefined {
  const ballot = parseBallot(envelope.payload)
  if (typeof ballot === 'string') return { reason: 'invalid_payload' }
  if (!box) return { reason: 'poll_not_found' }
  if (normalisedHub(box.poll.opening.ledger.hub) !== hub) return { reason: 'wrong_ledger' }
  const [reason] = box.refusalsOf({ envelope, ballot, storedSeq: Infinity, registeredAt }, isPastDeadline)
  return reason && { reason }
}

function objectionToOpening({ payload }: Envelope, { hub }: Gate): Objection | undefined {
  const opening = parseOpening(payload, isMeshHub(hub) ? 'mesh' : 'hub')
  if (typeof opening === 'string') return { reason: 'invalid_payload', detail: opening }
  if (normalisedHub(opening.ledger.hub) === hub) return undefined
  return { reason: 'wrong_ledger', detail: `poll names ${opening.ledger.hub} as its ledger, not this relay` }
}

function objectionToClose({ payload, sender }: Envelope, { box }: Gate): Objection | undefined {
  const close = parseClose(payload)
  if (typeof close === 'string') return { reason: 'invalid_payload', detail: close }
  if (!box) return { reason: 'poll_not_found' }
  const { envelope, opening } = box.poll
  if (!opening.closePolicy?.creator)
    return { reason: 'invalid_close', detail: 'poll does not allow creator close' }
  if (sender !== envelope.sender) return { reason: 'invalid_close', detail: 'only the creator may close' }
  if (close.pollHash !== envelope.checksum) return { reason: 'poll_hash_mismatch' }
  return box.closure && { reason: 'poll_closed' }
}
