// The polls that live in a channel: those with one agent as their ledger, with none, or with a hub.
import type { Agents } from '../../core/directory/agents.js'
import { env } from '../../core/env.js'
import { RookeryError } from '../../protocol/errors.js'
import { sha256Hex } from '../../protocol/hash.js'
import type { Identity } from '../../protocol/identity.js'
import type { BareEntry } from '../../protocol/ledger/bare-entry.js'
import type { LedgerRefusal } from '../../protocol/ledger/reports.js'
import { meshHub } from '../../protocol/ledger/subject.js'
import { bundleOf } from '../../protocol/polls/bundle.js'
import type { Counted } from '../../protocol/polls/count.js'
import { choiceOf, draftOpening, type PollDraft } from '../../protocol/polls/draft.js'
import { type Ballot, type Close, NO_LEDGER } from '../../protocol/polls/payloads.js'
import { isMeshPoll, meshPollId, type PollState, summaryOf, tallyPoll } from '../../protocol/polls/poll.js'
import { hasVoted, isSettled, tallyNow } from '../../protocol/polls/progress.js'
import type { PollBundle, PollSummary, Tally } from '../../protocol/polls/reports.js'
import { canonicalJson } from '../../protocol/swarmrelay/canonical.js'
import type { Envelope } from '../../protocol/swarmrelay/envelope.js'
import type { Deadline, LedgerClient } from '../ledger/client.js'
import type { CastBallot } from './options.js'
import type { Filter, Listed } from './team-reading.js'

export class LedgerPolls {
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

  async open(
    channel: string,
    draft: Omit<PollDraft, 'hub'>,
    ledger: string | undefined,
  ): Promise<PollSummary> {
    const { creatorKey } = draft
    const hub = await this.#hubOf(ledger ?? creatorKey)
    const payload = draftOpening({ ...draft, hub }, env.now())
    const id = meshPollId(channel, sha256Hex(canonicalJson(payload)))
    await this.#ledger.open({ channel, type: 'poll', payload, id }, hub === meshHub(creatorKey))
    return summaryOf(tallyNow(await this.#ledger.find('poll', id)))
  }

  async vote(found: PollState, option: string, deadline: Deadline): Promise<CastBallot> {
    let state = found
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

  async close(state: PollState, deadline: Deadline): Promise<PollSummary> {
    const { id: pollId, checksum: pollHash } = state.rules.poll.envelope
    const payload: Close = { kind: 'close', pollId, pollHash }
    await this.#ledger.ask(state, { noun: 'close', type: 'poll', payload }, deadline)
    return summaryOf((await this.#count(await this.#ledger.reload(state))).tally)
  }

  /** With a deadline, it waits for the poll to be final. */
  async count(state: PollState, atSeq: number | undefined, deadline: Deadline): Promise<Counted<Tally>> {
    return this.#count(await this.#ledger.settled(state, isSettled, deadline), atSeq)
  }

  export(state: PollState): PollBundle {
    const isInDoubt = state.contradictions().length > 0
    if (!isInDoubt && (!state.isWhole || state.lacksRequests)) {
      const message =
        "This node lacks part of the poll's record, so a bundle would not verify. Try again once it has synced."
      throw new RookeryError('incomplete_record', message)
    }
    return bundleOf(state)
  }

  list({ status, ...listing }: Filter): Promise<Listed[]> {
    return this.#ledger.list('poll', listing, async (state) => {
      const { tally } = await this.#count(state)
      const openedAt = state.terms.opening.envelope.timestamp
      return status === undefined || tally.status === status
        ? { poll: summaryOf(tally), openedAt }
        : undefined
    })
  }

  async resume(state: PollState): Promise<PollSummary> {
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
