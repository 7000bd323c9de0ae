// Why the rules refuse an operation. The state holds only a code and some facts, so that the words can change.
import { RookeryError } from '../errors.js'
import { isJsonObject, type Json, type JsonObject } from '../json.js'
import { LIMITS } from '../limits.js'

/** Keeps the names of the codes in the table's type. */
function wordings<Code extends string>(table: Record<Code, (facts: JsonObject) => string>): typeof table {
  return table
}

const NEW_TICKET = 'Ask an admin for a new one.'

const WORDING = wordings({
  invalid_input: () =>
    'The team\'s rules do not know that operation. An admin may need to run "rookery team upgrade".',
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
