import type { Agents } from '../../core/directory/agents.js'
import { env } from '../../core/env.js'
import { RookeryError } from '../../protocol/errors.js'
import { sha256Hex } from '../../protocol/hash.js'
import type { Identity } from '../../protocol/identity.js'
import type { BareEntry } from '../../protocol/ledger/bare-entry.js'
import type { LedgerRefusal } from '../../protocol/ledger/reports.js'
import { meshHub } from '../../protocol/ledger/subject.js'
import { LIMITS } from '../../protocol/limits.js'
import { bundleOf } from '../../protocol/polls/bundle.js'
import type { Counted } from '../../protocol/polls/count.js'
import { choiceOf, draftOpening } from '../../protocol/polls/draft.js'
import { type Ballot, type Close, NO_LEDGER } from '../../protocol/polls/payloads.js'
import { isMeshPoll, meshPollId, type PollState, summaryOf, tallyPoll } from '../../protocol/polls/poll.js'
import { hasVoted, isSettled, isVoter, tallyNow } from '../../protocol/polls/progress.js'
import { proveBallot } from '../../protocol/polls/proof.js'
import type { BallotProof, PollBundle, PollSummary, Tally } from '../../protocol/polls/reports.js'
import { canonicalJson } from '../../protocol/swarmrelay/canonical.js'
import type { Envelope } from '../../protocol/swarmrelay/envelope.js'
import type { Deadline, LedgerClient, Listing } from '../ledger/client.js'
import type { CastBallot, PollOptions } from './options.js'

export interface PollStanding {
  tally: Tally
  description: string | null
  /** Null if anyone may vote. */
  voters: string[] | null
  hasVoted: boolean
  mayVote: boolean
}

export class Polls {
  /** Set by a hub in this node. It counts a poll that is in the hub's record, and gives undefined for any other. */
  countAtHub: ((opening: Envelope, atSeq?: number) => Promise<Counted<Tally> | undefined>) | undefined
  readonly #self: Identity
  readonly #ledger: LedgerClient
  readonly #agents: Agents
  /** The polls with no ledger in which a ballot is on its way to the disk. */
  readonly #voting = new Set<string>()

  constructor(self: Identity, ledger: LedgerClient, agents: Agents) {
    this.#self = self
    this.#ledger = ledger
    this.#agents = agents
  }

  async open(channel: string, options: Omit<PollOptions, 'rule'> & { rule?: string }): Promise<PollSummary> {
    const creatorKey = this.#self.publicKey
    const hub = await this.#hubOf(options.ledger ?? creatorKey)
    const voters =
      options.voters && (await Promise.all(options.voters.map((voter) => this.#agents.agentIdOf(voter))))
    const nonce = env.randomBytes(16).toString('hex')
    const payload = draftOpening({ ...options, voters, hub, creatorKey, nonce }, env.now())
    const id = meshPollId(channel, sha256Hex(canonicalJson(payload)))
    await this.#ledger.open({ channel, type: 'poll', payload, id }, hub === meshHub(creatorKey))
    return summaryOf(tallyNow(await this.#ledger.find('poll', id)))
  }

  async vote(typed: string, option: string, deadline: Deadline): Promise<CastBallot> {
    let state = await this.#ledger.find('poll', typed, deadline)
    const { envelope, opening } = state.rules.poll
    const pollId = envelope.id
    const payload: Ballot = { pollId, pollHash: envelope.checksum, choice: choiceOf(opening, option) }
    const isLedgerFree = opening.ledger.hub === NO_LEDGER
    // With no ledger to refuse it, a second ballot would stand as proof that this agent cheats.
    if (isLedgerFree) {
      await this.#ledger.syncIfRestored(state, deadline)
      state = await this.#ledger.reload(state)
    }
    const isRepeat = isLedgerFree && this.#voting.has(pollId)
    const precheck = (entry: BareEntry): LedgerRefusal | undefined =>
      isRepeat || (isLedgerFree && hasVoted(state, this.#self))
        ? 'already_voted'
        : state.rules.refusalOf(entry)
    if (isLedgerFree) this.#voting.add(pollId)
    try {
      const { entry, isAccepted } = await this.#ledger.ask(
        state,
        { noun: 'ballot', type: 'vote', payload, precheck },
        deadline,
      )
      const ballotId = entry.envelope.id
      const isCounted =
        isAccepted ||
        isLedgerFree ||
        (await this.#atOwnHub(state))?.tally.ballots.some(({ id }) => id === ballotId)
      return { pollId, ballotId, state: isCounted ? 'counted' : 'pending' }
    } finally {
      if (!isRepeat) this.#voting.delete(pollId)
    }
  }

  async close(typed: string, deadline: Deadline): Promise<PollSummary> {
    const state = await this.#ledger.find('poll', typed, deadline)
    const { id: pollId, checksum: pollHash } = state.rules.poll.envelope
    const payload: Close = { kind: 'close', pollId, pollHash }
    await this.#ledger.ask(state, { noun: 'close', type: 'poll', payload }, deadline)
    return summaryOf((await this.#count(await this.#ledger.reload(state))).tally)
  }

  /** With a deadline, it waits for the poll to be final. */
  async tally(
    typed: string,
    { atSeq, prove }: { atSeq?: number; prove?: string },
    deadline: Deadline,
  ): Promise<{ tally: Tally; proof?: BallotProof }> {
    const state = await this.#ledger.settled(
      await this.#ledger.find('poll', typed, deadline),
      isSettled,
      deadline,
    )
    const counted = await this.#count(state, atSeq)
    if (prove === undefined) return { tally: counted.tally, proof: undefined }
    const voter = await this.#agents.called(prove)
    return { tally: counted.tally, proof: proveBallot(counted, voter?.agentId ?? prove) }
  }

  /** The tally, with the poll's description and voters, and whether this agent has voted or may vote. */
  async show(typed: string, deadline: Deadline): Promise<PollStanding> {
    const state = await this.#ledger.find('poll', typed, deadline)
    const { description = null, electorate, revote } = state.rules.poll.opening
    const { tally } = await this.#count(state)
    const voted = hasVoted(state, this.#self)
    const mayVote = tally.status === 'open' && isVoter(state, this.#self) && (!voted || revote === 'latest')
    const voters = electorate.type === 'list' ? electorate.agentIds : null
    return { tally, description, voters, hasVoted: voted, mayVote }
  }

  async export(typed: string): Promise<PollBundle> {
    const state = await this.#ledger.find('poll', typed)
    const isInDoubt = state.contradictions().length > 0
    if (!isInDoubt && (!state.isWhole || state.lacksRequests)) {
      const message =
        "This node lacks part of the poll's record, so a bundle would not verify. Try again once it has synced."
      throw new RookeryError('incomplete_record', message)
    }
    const bundle = bundleOf(state)
    if (Buffer.byteLength(JSON.stringify(bundle)) <= LIMITS.verifyLineBytes) return bundle
    throw new RookeryError(
      'too_large',
      `A bundle can have ${LIMITS.verifyLineBytes} bytes. Export the channel instead.`,
    )
  }

  list({ status, ...listing }: Listing & { status?: Tally['status'] }): Promise<PollSummary[]> {
    return this.#ledger.list('poll', listing, async (state) => {
      const { tally } = await this.#count(state)
      return status === undefined || tally.status === status ? summaryOf(tally) : undefined
    })
  }

  async resume(typed: string): Promise<PollSummary> {
    const state = await this.#ledger.find('poll', typed)
    await this.#ledger.resume(state)
    return summaryOf(tallyNow(state))
  }

  async #count(state: PollState, atSeq?: number): Promise<Counted<Tally>> {
    return (await this.#atOwnHub(state, atSeq)) ?? tallyPoll(state, { atSeq, now: env.now() })
  }

  async #atOwnHub({ terms: { opening } }: PollState, atSeq?: number): Promise<Counted<Tally> | undefined> {
    return isMeshPoll(opening) ? undefined : this.countAtHub?.(opening.envelope, atSeq)
  }

  async #hubOf(ledger: string): Promise<string> {
    if (ledger.trim().toLowerCase() === 'none') return NO_LEDGER
    return meshHub((await this.#agents.identityOf(ledger)).publicKey)
  }
}
