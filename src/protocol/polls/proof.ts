import { z } from 'zod'
import { RookeryError } from '../errors.js'
import { identityIn } from '../identity.js'
import { proveInclusion, verifyInclusion } from '../merkle.js'
import { type Counted, tallyIdOf } from './count.js'
import { NO_LEDGER } from './payloads.js'
import type { BallotProof, Count, TalliedBallot, Tally } from './reports.js'

/**
 * `typed` is a ballot's id or a prefix of it, or its voter's agent id or DID.
 * @throws {RookeryError} `ambiguous_id` if that fits the ballots of two voters: anyone can reuse an id.
 */
export function proveBallot({ tally, leaves }: Counted<Tally>, typed: string): BallotProof {
  const counted = tally.ballots.filter(({ state }) => state === 'counted')
  const candidates = [
    ...counted,
    ...tally.ballots.filter(({ state }) => state !== 'counted'),
    ...tally.pending.map((ballot) => ({ ...ballot, state: 'pending' as const })),
    ...tally.refused.map((ballot) => ({ ...ballot, state: 'rejected' as const })),
  ]
  const voter = identityIn(typed)?.agentId ?? typed
  const [match, ...others] =
    [
      candidates.filter(({ sender }) => sender === voter),
      candidates.filter(({ id }) => id === typed),
      candidates.filter(({ id }) => id.toLowerCase().startsWith(typed.toLowerCase())),
    ].find((matches) => matches.length > 0) ?? []
  if (others.some(({ sender }) => sender !== match?.sender)) {
    const message = `Ballots of more than one voter match ${JSON.stringify(typed)}. Name the voter instead.`
    throw new RookeryError('ambiguous_id', message)
  }

  const { pollId, pollHash, ledger, tallyId, root, leafCount, computedFrom, final } = tally
  const head = {
    pollId,
    pollHash,
    ledger,
    tallyId,
    root,
    leafCount,
    computedFrom,
    final,
    ballotId: match?.id ?? typed,
    voter: match?.sender ?? null,
  }
  return { ...head, state: match?.state ?? 'unknown', ...inclusionOf({ tally, leaves }, match) }
}

/** Undefined unless `ballot` is one of the tally's, and counted. */
export function inclusionOf(
  { tally, leaves }: Counted,
  ballot: unknown,
): Pick<BallotProof, 'proof' | 'leafBytes'> | undefined {
  const leafIndex = tally.ballots.filter(({ state }) => state === 'counted').indexOf(ballot as TalliedBallot)
  if (leafIndex === -1) return undefined
  const proof = proveInclusion(
    leaves.map((leaf) => Buffer.from(leaf)),
    leafIndex,
  )
  return { proof, leafBytes: leaves[leafIndex] }
}

const proofSchema = z.object({
  pollHash: z.string(),
  ledger: z.object({ hub: z.string() }),
  tallyId: z.string().nullable(),
  root: z.string(),
  leafCount: z.int(),
  computedFrom: z.object({ channel: z.string(), maxStoredSeq: z.int() }),
  ballotId: z.string(),
  voter: z.string(),
  proof: z.object({ leafIndex: z.int(), leafCount: z.int(), path: z.array(z.string()) }),
  leafBytes: z.string(),
})

/**
 * Whether the ballot is under the root, and the root under the `tallyId`. With no ledger, only the
 * first: that `tallyId` names the decision and not the ballots. It never throws.
 */
export function verifyProof(value: unknown): boolean {
  const claim = proofSchema.safeParse(value).data
  if (!claim) return false
  const { pollHash, ballotId, leafBytes, proof, leafCount, root } = claim
  const [, leafPollHash, , ...rest] = leafBytes.split('|')
  return (
    leafPollHash === pollHash &&
    rest.slice(0, -4).join('|') === ballotId &&
    rest.at(-4) === claim.voter &&
    proof.leafCount === leafCount &&
    (claim.ledger.hub === NO_LEDGER || claim.tallyId === tallyIdOf(claim)) &&
    verifyInclusion(Buffer.from(leafBytes), proof, root)
  )
}

type AuditManifest = Pick<
  Tally,
  'pollId' | 'pollHash' | 'ledger' | 'computedFrom' | 'status' | 'closedBy' | 'root' | 'leafCount' | 'tallyId'
> & { byState: Record<Tally['ballots'][number]['state'], number>; rejectedCloses: number }

/** What a SwarmRelay hub serves as a poll's audit. */
export function auditManifest(tally: Count): AuditManifest {
  const { pollId, pollHash, ledger, computedFrom, status, closedBy, root, leafCount, tallyId } = tally
  const byState = { counted: 0, superseded: 0, rejected: 0 }
  for (const { state } of tally.ballots) byState[state]++
  const rejectedCloses = tally.rejectedCloses.length
  return {
    pollId,
    pollHash,
    ledger,
    computedFrom,
    status,
    closedBy,
    byState,
    rejectedCloses,
    root,
    leafCount,
    tallyId,
  }
}
