// From what a user says about a poll to its opening, and from an option's text to its index.
import { RookeryError } from '../errors.js'
import { marginOf } from './ledger-free.js'
import { cleanText, NO_LEDGER, namesTeam, type Opening, parseOpening, type Rule } from './payloads.js'

/** How long a poll stays open if it lists no voters. */
export const DEFAULT_OPEN_MS = 24 * 60 * 60_000

export interface PollDraft {
  title: string
  options: string[]
  description?: string
  /** Agent ids. */
  voters?: string[]
  rule?: string
  quorum?: number
  closesInMs?: number
  revote?: 'first' | 'latest'
  creatorClose?: boolean
  hub: string
  creatorKey: string
  nonce: string
}

/** @throws {RookeryError} `invalid_input`, naming what is wrong. */
export function draftOpening(draft: PollDraft, now: number): Opening {
  const { hub, creatorKey, nonce, description, quorum, revote = 'first' } = draft
  const voters = draft.voters && [...new Set(draft.voters)]
  const closesInMs = draft.closesInMs ?? (voters ? undefined : DEFAULT_OPEN_MS)
  const opening: Opening = {
    kind: 'open',
    title: cleanText(draft.title),
    description: description === undefined ? undefined : cleanText(description),
    options: draft.options.map(cleanText),
    ledger: { hub },
    electorate: voters ? { type: 'list', agentIds: voters } : { type: 'open' },
    quorum: quorum === undefined ? undefined : { minVoters: quorum },
    closes: { at: closesInMs === undefined ? undefined : now + closesInMs, allVoted: voters && true },
    closePolicy: draft.creatorClose ? { creator: true } : undefined,
    rule: ruleOf(draft.rule, voters?.length, hub),
    revote,
    creatorKey,
    nonce,
  }
  const isQuorumOutOfReach = (quorum ?? 0) > (voters?.length ?? Infinity)
  const problem = [
    parseOpening(opening, namesTeam(opening) ? 'team' : 'mesh'),
    hub === NO_LEDGER && marginOf(opening),
    isQuorumOutOfReach && 'the quorum is larger than the list of voters',
  ].find((result) => typeof result === 'string')
  if (problem) throw new RookeryError('invalid_input', `Cannot open this poll: ${problem}.`)
  return opening
}

/** With no ledger, the default and `majority` both mean more than half of the voters. */
function ruleOf(typed: string | undefined, voters: number | undefined, hub: string): Rule {
  const text = typed?.trim().toLowerCase()
  if (hub === NO_LEDGER && voters && (text === undefined || text === 'majority')) {
    return {
      method: 'threshold',
      numerator: Math.floor(voters / 2) + 1,
      denominator: voters,
      of: 'electorate',
    }
  }
  if (text === undefined || text === 'plurality') return { method: 'plurality' }
  if (text === 'majority') return { method: 'absolute_majority' }
  const [, numerator, denominator] = /^(\d{1,9}) *\/ *(\d{1,9})$/.exec(text) ?? []
  if (!numerator)
    throw new RookeryError('invalid_input', 'A rule is plurality, majority, or a fraction such as 2/3.')
  const of = voters ? 'electorate' : 'ballots'
  return { method: 'threshold', numerator: Number(numerator), denominator: Number(denominator), of }
}

/**
 * Letter case matters only where it tells two options apart.
 * @throws {RookeryError} `invalid_choice`, listing the options.
 */
export function choiceOf({ options }: Pick<Opening, 'options'>, typed: string): number {
  const text = cleanText(typed)
  const alike = options.filter((option) => option.toLowerCase() === text.toLowerCase())
  const choice = options.indexOf(alike.length === 1 ? (alike[0] as string) : text)
  if (choice !== -1) return choice
  const listed = options.map((option) => JSON.stringify(option)).join(', ')
  throw new RookeryError(
    'invalid_choice',
    `${JSON.stringify(typed)} is not an option. The options are ${listed}.`,
  )
}
