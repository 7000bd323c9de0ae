// The polls whose ledger is the team's record. Each call that writes waits for the certificate.
import type { Core } from '../../core/core.js'
import { env } from '../../core/env.js'
import { messageOf, RookeryError } from '../../protocol/errors.js'
import { sha256Hex } from '../../protocol/hash.js'
import { agentIdOf } from '../../protocol/identity.js'
import { type BareEntry, bareEntry, withoutIdentity } from '../../protocol/ledger/bare-entry.js'
import { LIMITS } from '../../protocol/limits.js'
import { checkPlainText } from '../../protocol/plain-text.js'
import type { Counted } from '../../protocol/polls/count.js'
import { choiceOf, DEFAULT_OPEN_MS, draftOpening, type PollDraft } from '../../protocol/polls/draft.js'
import { type Ballot, type Close, teamHub } from '../../protocol/polls/payloads.js'
import { meshPollId } from '../../protocol/polls/poll.js'
import type { PollBundle, PollSummary, Tally } from '../../protocol/polls/reports.js'
import { teamBundleOf } from '../../protocol/polls/team-bundle.js'
import type { TeamPoll } from '../../protocol/polls/team-poll.js'
import { canonicalJson } from '../../protocol/swarmrelay/canonical.js'
import { type Draft, signEntry } from '../../protocol/swarmrelay/entry.js'
import type { PollRow } from '../../protocol/team/polls/poll-table.js'
import { errorOf } from '../../protocol/team/refusals.js'
import type { Deadline } from '../ledger/client.js'
import type { Membership } from '../team/membership.js'
import type { CastBallot } from './options.js'
import { countRow, summaryOfRow } from './team-reading.js'

/** How long a call waits to hear that this copy is current, before it goes on with the copy as it is. */
const RECHECK_MS = 2000
/** How far past the newest block's time this node believes its own clock. */
const TRUSTED_MS = 2000

export class RecordPolls {
  readonly #core: Core
  readonly #team: Membership

  constructor(core: Core, team: Membership) {
    this.#core = core
    this.#team = team
  }

  /** What another member has just written may not be here yet. With no quorum, this copy has to do. */
  async catchUp(signal?: AbortSignal): Promise<void> {
    await this.#team.reader.catchUp({ timeoutMs: RECHECK_MS, signal }).catch(() => signal?.throwIfAborted())
  }

  async open(channel: string, draft: Omit<PollDraft, 'hub'>): Promise<PollSummary> {
    await this.catchUp()
    const { copy, writer } = this.#team
    const terms = { ...draft, ...this.#electorateOf(draft), hub: teamHub(copy.team) }
    // The record's time rules the deadline, and this machine's clock may be far ahead of that.
    if (terms.closesInMs !== undefined && copy.time - copy.head.time > TRUSTED_MS)
      await writer.write({ op: 'tick' })
    const now = Math.min(copy.time, copy.head.time + TRUSTED_MS)
    const payload = { ...draftOpening(terms, now), openedAfter: copy.head.position }
    const id = meshPollId(channel, sha256Hex(canonicalJson(payload)))
    const entry = this.#sign({ id, channel, type: 'poll', sequence: 0, payload })
    await writer.write({ op: 'openPoll', entry: withoutIdentity(entry) })
    // The poll does not depend on this post. It is for those who follow the channel, and for their hooks.
    await this.#core.channels
      .post({ id, channel, type: 'poll', payload })
      .catch((error) =>
        this.#core.warn(`Poll ${id} is open, but not posted in its channel: ${messageOf(error)}`),
      )
    return summaryOfRow(copy, this.#row(id))
  }

  async vote(pollId: string, option: string, deadline: Deadline): Promise<CastBallot> {
    const { opening, terms } = this.pollOf(pollId)
    const ballot: Ballot = { pollId, pollHash: opening.envelope.checksum, choice: choiceOf(terms, option) }
    return { pollId, ballotId: await this.#add('vote', ballot, deadline), state: 'counted' }
  }

  async close(pollId: string, deadline: Deadline): Promise<PollSummary> {
    const close: Close = { kind: 'close', pollId, pollHash: this.pollOf(pollId).opening.envelope.checksum }
    await this.#add('poll', close, deadline)
    await this.#untilSealed(pollId, LIMITS.teamWriteMs, deadline.signal)
    return summaryOfRow(this.#team.copy, this.#row(pollId))
  }

  /**
   * With a deadline, it waits for the poll to be final.
   * @throws {RookeryError} `timeout`.
   */
  async count(id: string, atSeq?: number, deadline?: Deadline): Promise<Counted<Tally>> {
    if (deadline?.until !== undefined) {
      const isSealed = await this.#untilSealed(id, deadline.until - env.now(), deadline.signal)
      if (!isSealed) throw new RookeryError('timeout', `The wait is over, and poll ${id} is not final.`)
    }
    return countRow(this.#team.copy, this.#row(id), atSeq)
  }

  /** @throws {RookeryError} `incomplete_record` until the poll is sealed. */
  async export(id: string, signal: AbortSignal): Promise<PollBundle> {
    if (!this.#row(id).closure) await this.catchUp(signal)
    if (this.#row(id).closure) await this.#untilSealed(id, LIMITS.teamWriteMs, signal)
    const { closure, seal: proof } = this.#row(id)
    if (!closure || !proof) {
      const message = `Only its seal proves a team's poll, and ${id} has none yet. Wait for it with "rookery poll tally POLL --wait DURATION".`
      throw new RookeryError('incomplete_record', message)
    }
    const committees = this.#team.copy.rules.polls.committees.lineTo(proof.headers[0])
    return teamBundleOf(this.pollOf(id), closure.by, { committees, proof })
  }

  pollOf(id: string): TeamPoll {
    return this.#team.copy.rules.polls.table.pollOf(this.#row(id))
  }

  /** Nobody chose the default voters, and some may never answer, so with them a poll always has a deadline. */
  #electorateOf({ voters, closesInMs }: Omit<PollDraft, 'hub'>): Pick<PollDraft, 'voters' | 'closesInMs'> {
    const members = this.#team.copy.rules.members
      .all()
      .flatMap(({ key, isLeaving }) => (isLeaving ? [] : agentIdOf(key)))
      .sort()
    // A list needs two voters, so the poll of a team of one is open to whoever joins in time.
    if (!voters)
      return { voters: members.length > 1 ? members : undefined, closesInMs: closesInMs ?? DEFAULT_OPEN_MS }
    const stranger = voters.find((voter) => !members.includes(voter))
    if (!stranger) return { voters, closesInMs }
    const message = `Cannot open this poll: ${stranger} is not a member of the team, so it could not vote.`
    throw new RookeryError('not_member', message)
  }

  /** Gives the id of the entry's envelope. */
  async #add(
    type: 'vote' | 'poll',
    request: Ballot | Close,
    { until = 0, signal }: Deadline,
  ): Promise<string> {
    const { copy, writer } = this.#team
    const row = this.#row(request.pollId)
    const payload = { ...request, ledger: { hub: teamHub(copy.team) } }
    const sequence = this.pollOf(row.id).ballotsOf(this.#core.key.identity.agentId)
    const entry = this.#sign({ id: env.randomUUID(), channel: row.channel, type, sequence, payload })
    const refusal = copy.rules.polls.refusalOf(row, entry)
    if (refusal) throw errorOf(refusal)
    const timeoutMs = Math.max(LIMITS.teamWriteMs, until - env.now())
    await writer.write({ op: 'addToPoll', id: row.id, entry: withoutIdentity(entry) }, { timeoutMs, signal })
    return entry.envelope.id
  }

  #sign(draft: Omit<Draft, 'timestamp'>): BareEntry {
    const entry = signEntry({ ...draft, timestamp: env.now() }, this.#core.key)
    const refusal = checkPlainText(entry.envelope)
    if (refusal) throw new RookeryError(refusal.reason, `Cannot post this: ${refusal.message}.`)
    return bareEntry(entry)
  }

  #untilSealed(id: string, ms: number, signal: AbortSignal): Promise<boolean> {
    return this.#team.until(() => this.#row(id).seal !== null, { ms, signal })
  }

  #row(id: string): PollRow {
    const row = this.#team.copy.rules.polls.table.get(id)
    if (row) return row
    throw new RookeryError('not_found', `The team no longer has the poll ${id}.`)
  }
}
