// Polls, wherever they are kept. In a team, a new one goes into its record unless it names another ledger.
import type { Core } from '../../core/core.js'
import { env } from '../../core/env.js'
import { codeOf, RookeryError } from '../../protocol/errors.js'
import { LIMITS } from '../../protocol/limits.js'
import type { Counted } from '../../protocol/polls/count.js'
import { isMeshPoll, type PollState } from '../../protocol/polls/poll.js'
import { hasVoted, isVoter, type PendingBallot, pendingBallotsOf } from '../../protocol/polls/progress.js'
import { proveBallot } from '../../protocol/polls/proof.js'
import type { BallotProof, PollBundle, PollSummary, Tally } from '../../protocol/polls/reports.js'
import { TeamPoll } from '../../protocol/polls/team-poll.js'
import { onlyMatch } from '../../protocol/prefix.js'
import type { Deadline, LedgerClient } from '../ledger/client.js'
import type { TeamService } from '../team/team.js'
import { LedgerPolls } from './ledger-polls.js'
import { PollNotices } from './notices.js'
import type { CastBallot, PollOptions } from './options.js'
import { RecordPolls } from './record-polls.js'
import { Sealer } from './sealer.js'
import { type Filter, idsStarting, listRows } from './team-reading.js'

export interface PollStanding {
  tally: Tally
  description: string | null
  /** Null if anyone may vote. */
  voters: string[] | null
  hasVoted: boolean
  mayVote: boolean
  /** Whether a voter's later ballot replaces its earlier one. */
  allowsRevote: boolean
  mayClose: boolean
  pendingBallots: PendingBallot[]
}

/** The id of a poll in the team's record, or the state of one that has another ledger. */
type Found = string | PollState

export class Polls {
  readonly ledger: LedgerPolls
  readonly notices: PollNotices
  readonly #core: Core
  readonly #client: LedgerClient
  readonly #team: TeamService

  constructor(core: Core, client: LedgerClient, team: TeamService) {
    this.#core = core
    this.#client = client
    this.#team = team
    this.ledger = new LedgerPolls(core.key.identity, client, core.agents)
    this.notices = new PollNotices(team)
    team.onMembership.push((membership) => new Sealer(membership))
  }

  async open(channel: string, options: Omit<PollOptions, 'rule'> & { rule?: string }): Promise<PollSummary> {
    const { agents, key } = this.#core
    const voters = options.voters && (await Promise.all(options.voters.map((each) => agents.agentIdOf(each))))
    const nonce = env.randomBytes(16).toString('hex')
    const draft = { ...options, voters, nonce, creatorKey: key.identity.publicKey }
    return this.#team.marker && options.ledger === undefined
      ? this.#record().open(channel, draft)
      : this.ledger.open(channel, draft, options.ledger)
  }

  async vote(typed: string, option: string, deadline: Deadline): Promise<CastBallot> {
    const poll = await this.#find(typed, deadline)
    return typeof poll === 'string'
      ? this.#record().vote(poll, option, deadline)
      : this.ledger.vote(poll, option, deadline)
  }

  async close(typed: string, deadline: Deadline): Promise<PollSummary> {
    const poll = await this.#find(typed, deadline)
    return typeof poll === 'string' ? this.#record().close(poll, deadline) : this.ledger.close(poll, deadline)
  }

  /** With a deadline, it waits for the poll to be final. */
  async tally(
    typed: string,
    { atSeq, prove }: { atSeq?: number; prove?: string },
    deadline: Deadline,
  ): Promise<{ tally: Tally; proof?: BallotProof }> {
    const counted = await this.#count(await this.#find(typed, deadline), atSeq, deadline)
    if (prove === undefined) return { tally: counted.tally, proof: undefined }
    const voter = await this.#core.agents.called(prove)
    return { tally: counted.tally, proof: proveBallot(counted, voter?.agentId ?? prove) }
  }

  /** The tally, with the poll's description and voters, its pending ballots, and what this agent has done or may do. */
  async show(typed: string, deadline: Deadline): Promise<PollStanding> {
    const { identity } = this.#core.key
    const found = await this.#find(typed, deadline)
    const { tally } = await this.#count(found, undefined, { ...deadline, until: undefined })
    const poll = typeof found === 'string' ? this.#record().pollOf(found) : found
    const { description = null, electorate, revote, closePolicy } = poll.rules.poll.opening
    const voted = poll instanceof TeamPoll ? poll.ballotsOf(identity.agentId) > 0 : hasVoted(poll, identity)
    const allowsRevote = revote === 'latest'
    const mayVote = tally.status === 'open' && isVoter(poll, identity) && (!voted || allowsRevote)
    const voters = electorate.type === 'list' ? electorate.agentIds : null
    const isClosing = tally.pending.some(
      ({ sender, action }) => action === 'close' && sender === tally.creator,
    )
    const isCloser = closePolicy?.creator === true && tally.creator === identity.agentId
    const mayClose = tally.status === 'open' && isCloser && !isClosing
    const pendingBallots = poll instanceof TeamPoll ? [] : pendingBallotsOf(poll)
    return { tally, description, voters, hasVoted: voted, mayVote, allowsRevote, mayClose, pendingBallots }
  }

  async export(typed: string, signal: AbortSignal): Promise<PollBundle> {
    const poll = await this.#find(typed, { until: undefined, signal })
    const bundle =
      typeof poll === 'string' ? await this.#record().export(poll, signal) : this.ledger.export(poll)
    if (Buffer.byteLength(JSON.stringify(bundle)) <= LIMITS.verifyLineBytes) return bundle
    throw new RookeryError(
      'too_large',
      `A bundle can have ${LIMITS.verifyLineBytes} bytes. Export the channel instead.`,
    )
  }

  async list(filter: Filter): Promise<PollSummary[]> {
    const { membership } = this.#team
    const channel = filter.channel === undefined ? undefined : this.#core.channels.nameOf(filter.channel)
    // A member need not have joined the channel of a team's poll.
    const hasLog = !membership || channel === undefined || this.#core.store.log(channel)
    const listed = [
      ...(membership ? await listRows(membership.copy, { ...filter, channel }) : []),
      ...(hasLog ? await this.ledger.list(filter) : []),
    ]
    return listed
      .sort((a, b) => b.openedAt - a.openedAt)
      .slice(0, filter.limit)
      .map(({ poll }) => poll)
  }

  async resume(typed: string, signal: AbortSignal): Promise<PollSummary> {
    const poll = await this.#find(typed, { until: undefined, signal })
    if (typeof poll !== 'string') return this.ledger.resume(poll)
    throw new RookeryError(
      'not_ledger',
      `The team is the ledger of poll ${poll}, so there is nothing to resume.`,
    )
  }

  #record(): RecordPolls {
    return new RecordPolls(this.#core, this.#team.demandMembership())
  }

  #count(poll: Found, atSeq: number | undefined, deadline: Deadline): Promise<Counted<Tally>> {
    return typeof poll === 'string'
      ? this.#record().count(poll, atSeq, deadline)
      : this.ledger.count(poll, atSeq, deadline)
  }

  /**
   * With a deadline, it waits for the poll to arrive.
   * @throws {RookeryError} `not_found` or `ambiguous_id`.
   */
  async #find(typed: string, deadline: Deadline): Promise<Found> {
    if (!this.#team.membership) return this.#client.find('poll', typed, deadline)
    const { until = 0, signal } = deadline
    let matches = await this.#matching(typed)
    if (matches.length === 0) {
      await this.#record().catchUp(signal)
      const wait = { ms: until - env.now(), signal }
      matches = await this.#core.changes.until(
        () => this.#matching(typed),
        ({ length }) => length > 0,
        wait,
      )
    }
    return onlyMatch(matches, 'poll', typed)
  }

  async #matching(typed: string): Promise<Found[]> {
    const start = typed.trim().toLowerCase()
    const ids = await idsStarting(this.#team.demandMembership().copy, start)
    if (ids.includes(start)) return ids
    const state = await this.#client.find('poll', typed).catch((error) => {
      if (codeOf(error) !== 'not_found') throw error
    })
    // Anyone can give a hub's poll any id, so one must not stand in the way of the team's.
    return state && (ids.length === 0 || isMeshPoll(state.terms.opening)) ? [...ids, state] : ids
  }
}
