// Why the rules refuse an operation. The state holds only a code and some facts, so that the words can change.
import { RookeryError } from '../errors.js'
import { isJsonObject, type Json, type JsonObject } from '../json.js'
import { LEDGER_REFUSALS } from '../ledger/reports.js'
import { LIMITS } from '../limits.js'

/** Keeps the names of the codes in the table's type. */
function wordings<Code extends string>(table: Record<Code, (facts: JsonObject) => string>): typeof table {
  return table
}

function describeHolder({ held, holder, owner, reason, until }: JsonObject): string {
  const [who, why] = [
    owner ? `${holder} (owner ${JSON.stringify(owner)})` : holder,
    reason ? ` for ${JSON.stringify(reason)}` : '',
  ]
  return `${who} holds ${held}${why}, until ${new Date(until as number).toISOString()} unless it is renewed`
}

const NEW_TICKET = 'Ask an admin for a new one.'

/** The refusals of a poll's entry that a team shares with every other ledger. */
const POLL_REFUSALS = [
  'invalid_payload',
  'poll_hash_mismatch',
  'poll_closed',
  'not_in_electorate',
  'invalid_choice',
  'already_voted',
  'stale_ballot',
  'invalid_close',
] as const

type PollRefusal = (typeof POLL_REFUSALS)[number]

export function isPollRefusal(reason: string): reason is PollRefusal {
  return POLL_REFUSALS.includes(reason as PollRefusal)
}

const POLL_WORDING = Object.fromEntries(
  POLL_REFUSALS.map((reason) => [
    reason,
    ({ noun }: JsonObject): string => `The ${noun} is refused: ${LEDGER_REFUSALS[reason]}.`,
  ]),
) as Record<PollRefusal, (facts: JsonObject) => string>

const WORDING = wordings({
  ...POLL_WORDING,
  record_full: () =>
    `The ballot is refused: a poll takes ${LIMITS.ballotsPerVoter} ballots of one voter, and ${LIMITS.recordLength} in all.`,
  invalid_input: () =>
    'The team\'s rules do not know that operation. An admin may need to run "rookery team upgrade".',
  busy: () => 'The earlier operations of this member took all its share of the block. Try again.',
  not_admin: () => 'Only an admin of the team can do that.',
  not_member: () => 'That agent is not a member of the team.',
  name_taken: ({ handle }) =>
    `The team already has a member called ${handle}. Choose another name with --as.`,
  last_admin: ({ handle }) =>
    `${handle} is the team's last admin. First make another with "rookery team role AGENT --admin".`,
  last_seat: ({ handle }) =>
    `${handle} is the only member that may hold a seat. First make another with "rookery team role AGENT --committee".`,
  invalid_ticket: () => `The team does not know this ticket. ${NEW_TICKET}`,
  ticket_spent: () => `This ticket is spent: it has already been used. ${NEW_TICKET}`,
  ticket_expired: ({ at }) => `This ticket expired at ${new Date(at as number).toISOString()}. ${NEW_TICKET}`,
  ticket_revoked: () => `This ticket has been revoked. ${NEW_TICKET}`,
  not_found: ({ what, name }) => `The team has no ${what} ${JSON.stringify(name)}.`,
  version_mismatch: ({ key, version }) =>
    `${JSON.stringify(key)} ${version === 0 ? 'has no value' : `is at version ${version}`}, so nothing was changed.`,
  key_conflict: ({ key, id }) => `The key ${JSON.stringify(key)} belongs to ${id}, which has another input.`,
  dependency_failed: ({ id, dependency }) =>
    `${id} waits for ${dependency}, which has failed, was cancelled or is gone. Retry that first.`,
  task_waiting: ({ id }) => `${id} is waiting, for other tasks or for a delay to end.`,
  already_open: ({ id }) => `${id} is open.`,
  already_claimed: ({ id }) => `${id} is claimed.`,
  already_yours: ({ id }) => `You hold ${id}, by an earlier claim.`,
  awaiting_reopen: ({ id }) => `The last claim of ${id} expired, and it waits for its creator to retry it.`,
  task_completed: ({ id }) => `${id} is completed, and its result stands.`,
  task_failed: ({ id }) => `${id} has failed. Its creator can retry it.`,
  task_cancelled: ({ id }) => `${id} has been cancelled.`,
  lease_expired: ({ id }) => `That claim of ${id} has expired.`,
  stale_generation: ({ id }) => `That generation of ${id} is old: the task has been claimed since.`,
  not_claimant: ({ id }) => `You do not hold the claim of ${id}.`,
  not_creator: ({ id }) => `Only the creator of ${id}, or an admin, can do that.`,
  lock_held: (facts) => `Cannot lock ${facts.name}: ${describeHolder(facts)}.`,
  not_holder: (facts) =>
    `You do not hold ${facts.name}: ${facts.held ? describeHolder(facts) : 'it is free, so its lease may have ended'}.`,
  stale_token: (facts) =>
    `Nothing was broken, as ${facts.name} is not locked with the token ${facts.token}: ${facts.held ? describeHolder(facts) : 'it is free'}.`,
  limit_exceeded: ({ limit }) => {
    const name = limit as keyof typeof LIMITS
    return `That would pass the team's limit ${name}, which is ${LIMITS[name]}. Delete what is no longer needed.`
  },
})

export type TeamRefusalCode = keyof typeof WORDING
export type TeamRefusal = JsonObject & { refused: TeamRefusalCode }

export function refuse(refused: TeamRefusalCode, facts: JsonObject = {}): TeamRefusal {
  return { refused, ...facts }
}

export function overLimit(limit: keyof typeof LIMITS): TeamRefusal {
  return refuse('limit_exceeded', { limit })
}

export function isTeamRefusal(result: Json | undefined): result is TeamRefusal {
  return isJsonObject(result) && typeof result.refused === 'string' && Object.hasOwn(WORDING, result.refused)
}

export function errorOf(refusal: TeamRefusal): RookeryError {
  return new RookeryError(refusal.refused, WORDING[refusal.refused](refusal))
}
