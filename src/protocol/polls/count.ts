// SwarmRelay's tally, equal to the reference's to the byte. Its quirks are kept, since `tallyId`
// depends on them: closes are settled before ballots, and a ballot stored before its poll counts.
import { sha256Hex } from '../hash.js'
import { isJsonObject } from '../json.js'
import { merkleRoot } from '../merkle.js'
import type { Envelope } from '../swarmrelay/envelope.js'
import { BallotBox, type Poll, type Vote } from './ballot-box.js'
import { outcomeOf } from './outcome.js'
import { normalisedHub, parseBallot, parseClose } from './payloads.js'
import type { Count, TalliedBallot } from './reports.js'

/** An envelope at its place in a ledger's record. */
export interface Recorded {
  envelope: Envelope
  storedSeq: number
  /** Why it does not verify, in the reference's words. */
  failure?: string
  registeredAt?: number | null
}

export interface Cutoff {
  /** Leaves out what was recorded after this position. */
  atSeq?: number
  /** Without it, the deadline is not applied. */
  now?: number
}

/** `leaves` has the text of each counted ballot's Merkle leaf, in order. */
export interface Counted<Result extends Count = Count> {
  tally: Result
  leaves: string[]
}

/** `record` may hold anything, in any order. */
export function countRecord(poll: Poll, pollSeq: number, record: Recorded[], cutoff: Cutoff): Counted {
  const { atSeq = Infinity, now = -Infinity } = cutoff
  const inScope = record
    .filter(({ envelope, storedSeq }) => storedSeq <= atSeq && isAbout(poll.envelope, envelope))
    .sort((a, b) => a.storedSeq - b.storedSeq)
  const box = new BallotBox(poll)

  const rejectedCloses: Count['rejectedCloses'] = []
  for (const close of inScope.filter(({ envelope }) => envelope.type === 'poll')) {
    const reason = faultOfClose(box, close)
    if (reason) rejectedCloses.push({ id: close.envelope.id, sender: close.envelope.sender, reason })
    else box.closure = { by: 'creator', atSeq: close.storedSeq }
  }
  const judged = inScope.filter(({ envelope }) => envelope.type === 'vote').map((entry) => judge(box, entry))
  for (const { line, vote } of judged) {
    if (vote && box.counted.get(line.sender) !== vote) line.state = 'superseded'
  }

  const isPastDeadline = now > (poll.opening.closes.at ?? Infinity)
  const maxStoredSeq = Math.min(Math.max(pollSeq, inScope.at(-1)?.storedSeq ?? 0), atSeq)
  const { tally, leaves } = summarise(poll, judged, maxStoredSeq)
  const closedBy = box.closure?.by ?? (isPastDeadline ? 'deadline' : null)
  const closedAtSeq = box.closure?.atSeq ?? null
  return {
    tally: { ...tally, status: closedBy ? 'closed' : 'open', closedBy, closedAtSeq, rejectedCloses },
    leaves,
  }
}

/** A ballot's line in the tally, with its vote unless it was rejected. */
export interface Judged {
  line: TalliedBallot
  vote?: Vote
}

/** The tally of an open poll whose ballots have been judged. */
export function summarise(
  { envelope, opening, hasRegistry }: Poll,
  judged: Judged[],
  maxStoredSeq: number,
): Counted {
  const { id: pollId, checksum: pollHash, channel, sender: creator } = envelope
  const votes = judged.flatMap(({ line, vote }) => (vote && line.state === 'counted' ? vote : []))
  const counts = opening.options.map(
    (_, option) => votes.filter(({ ballot }) => ballot.choice === option).length,
  )
  const distinctVoters = new Set(votes.map((vote) => vote.envelope.sender)).size
  const leaves = votes.map((vote) => leafOf(pollHash, vote))
  const commitment = {
    pollHash,
    ledger: { hub: normalisedHub(opening.ledger.hub) },
    computedFrom: { channel, maxStoredSeq },
    root: merkleRoot(leaves.map((leaf) => Buffer.from(leaf))),
    leafCount: leaves.length,
  }
  const openBasis = hasRegistry ? 'registry-trusted' : 'any-key'
  const tally: Count = {
    pollId,
    channel,
    creator,
    title: opening.title,
    options: opening.options,
    status: 'open',
    closedBy: null,
    closedAtSeq: null,
    deadline: 'ingest-enforced',
    deadlineAt: opening.closes.at ?? null,
    electorateBasis: opening.electorate.type === 'list' ? 'list' : openBasis,
    counts,
    validBallots: judged.filter(({ line }) => line.choice !== undefined).length,
    countedBallots: votes.length,
    distinctVoters,
    ...outcomeOf(opening, counts, distinctVoters),
    ballots: judged.map(({ line }) => line),
    rejectedCloses: [],
    ...commitment,
    tallyId: tallyIdOf(commitment),
  }
  return { tally, leaves }
}

export function tallyIdOf(
  commitment: Pick<Count, 'pollHash' | 'ledger' | 'computedFrom' | 'leafCount' | 'root'>,
): string {
  const { pollHash, ledger, computedFrom, leafCount, root } = commitment
  return sha256Hex(
    `oaf-poll-tally-v1|${pollHash}|${ledger.hub}|${computedFrom.maxStoredSeq}|${leafCount}|${root}`,
  )
}

function leafOf(pollHash: string, { envelope, storedSeq }: Vote): string {
  const { id, sender, sequence, checksum, signature } = envelope
  return `oaf-poll-leaf-v1|${pollHash}|${storedSeq}|${id}|${sender}|${sequence}|${checksum}|${signature}`
}

export function isAbout(poll: Envelope, { id, channel, type, payload }: Envelope): boolean {
  const namesPoll =
    (type === 'vote' || type === 'poll') && isJsonObject(payload) && payload.pollId === poll.id
  return namesPoll && channel === poll.channel && id !== poll.id
}

function faultOfClose({ poll, closure }: BallotBox, { envelope, failure }: Recorded): string | undefined {
  const close = parseClose(envelope.payload)
  if (typeof close === 'string') return close
  if (envelope.encrypted) return 'encrypted_unsupported'
  if (!poll.opening.closePolicy?.creator) return 'poll does not allow creator close'
  if (envelope.sender !== poll.envelope.sender) return 'close not signed by the poll creator'
  if (close.pollHash !== poll.envelope.checksum) return 'poll_hash_mismatch'
  return failure ?? (closure && 'poll already closed by an earlier close')
}

/** Casts the ballot in `box`, unless it is rejected. */
export function judge(box: BallotBox, { envelope, storedSeq, failure, registeredAt }: Recorded): Judged {
  const line = { id: envelope.id, sender: envelope.sender, storedSeq }
  const rejected = (reason: string): TalliedBallot => ({ ...line, state: 'rejected', reason })
  const ballot = parseBallot(envelope.payload)
  if (typeof ballot === 'string') return { line: rejected('invalid_payload') }
  if (envelope.encrypted) return { line: rejected('encrypted_unsupported') }
  if (failure) return { line: rejected(failure) }

  const vote: Vote = { envelope, ballot, storedSeq, registeredAt }
  const [reason] = box.refusalsOf(vote)
  if (reason) return { line: { ...rejected(reason), choice: ballot.choice } }
  box.cast(vote)
  return { line: { ...line, state: 'counted', reason: null, choice: ballot.choice }, vote }
}
