// The bundle of a team's poll. It holds headers and no block's body, so it shows nothing else that the team has written.
import { z } from 'zod'
import { isRefusal } from '../errors.js'
import { sameJson } from '../json.js'
import { type BareEntry, bareEntry, withoutIdentity } from '../ledger/bare-entry.js'
import { LEDGER_REFUSALS } from '../ledger/reports.js'
import { explain } from '../schema.js'
import { proveRecordedEntry } from '../swarmrelay/entry.js'
import { teamOfHub } from './payloads.js'
import { summaryOf } from './poll.js'
import type { BundleVerdict, PollBundle } from './reports.js'
import { CLOSURES, type Closure, openTeamPoll, type TeamPoll } from './team-poll.js'
import { faultOfProofs, type TeamSeal, teamSealSchema } from './team-seal.js'

type Invalid = BundleVerdict & { valid: false }

const bundleSchema = z.object({
  bundle: z.literal('rookery-poll-v1'),
  poll: z.unknown(),
  ballots: z.array(z.unknown()),
  seal: teamSealSchema,
  tally: z.object({ closedBy: z.enum(CLOSURES) }),
})

export function teamBundleOf(poll: TeamPoll, closedBy: Closure, seal: TeamSeal): PollBundle {
  return {
    bundle: 'rookery-poll-v1',
    poll: withoutIdentity(poll.opening),
    ballots: poll.requests.map(withoutIdentity),
    receipts: [],
    seal,
    tally: poll.count({ closedBy, final: true }).tally,
  }
}

export function verifyTeamBundle(value: unknown): BundleVerdict {
  const parsed = bundleSchema.safeParse(value)
  if (!parsed.success) return invalid('malformed', explain(parsed.error))
  const { seal, tally: claimed } = parsed.data
  const poll = replay(parsed.data.poll, parsed.data.ballots)
  if ('valid' in poll) return poll

  const fault = faultOfProofs(teamOfHub(poll.terms.ledger.hub) as string, seal)
  if (fault) return invalid('invalid_record', fault)
  const [{ statement, time }] = seal.proof.headers
  if (statement !== poll.statement(claimed.closedBy))
    return invalid('tally_mismatch', 'the team has not sealed these ballots, in this order and with this end')
  const rebuilt = teamBundleOf(poll, claimed.closedBy, seal)
  const isEarly = claimed.closedBy === 'deadline' && time <= (poll.terms.closes.at ?? Infinity)
  if (isEarly || rebuilt.tally.status === 'open')
    return invalid('ledger_fault', 'The team sealed a poll that was not over.')
  if (!sameJson(rebuilt, value)) return invalid('tally_mismatch', 'the ballots do not give this tally')
  return { valid: true, ...summaryOf(rebuilt.tally) }
}

function replay(opening: unknown, ballots: unknown[]): TeamPoll | Invalid {
  const entry = proved(opening, 'poll')
  if ('valid' in entry) return entry
  const poll = openTeamPoll(entry)
  if (typeof poll === 'string') return invalid('malformed', `poll: ${poll}`)
  for (const [index, ballot] of ballots.entries()) {
    const request = proved(ballot, `ballots.${index}`)
    if ('valid' in request) return request
    const refusal = poll.refusalOf(request)
    if (refusal)
      return invalid(
        'tally_mismatch',
        `ballots.${index} cannot be in the record: ${LEDGER_REFUSALS[refusal]}`,
      )
    poll.accept(request)
  }
  return poll
}

function proved(value: unknown, name: string): BareEntry | Invalid {
  const entry = proveRecordedEntry(value)
  return isRefusal(entry) ? invalid(entry.reason, `${name}: ${entry.message}`) : bareEntry(entry)
}

function invalid(reason: Invalid['reason'], message: string): Invalid {
  return { valid: false, reason, message }
}
