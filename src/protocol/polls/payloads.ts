// SwarmRelay's three poll payloads. The order of the checks, and their texts, are the reference's.
import { isJsonObject, type Json, type JsonObject } from '../json.js'
import { ledgerKeyOf } from '../ledger/subject.js'
import { LIMITS } from '../limits.js'

export type Rule =
  | { method: 'plurality' | 'absolute_majority' }
  | { method: 'threshold'; numerator: number; denominator: number; of?: 'ballots' | 'electorate' }

export type Opening = {
  kind: 'open'
  title: string
  description?: string
  options: string[]
  ledger: { hub: string }
  electorate: { type: 'open' } | { type: 'list'; agentIds: string[] }
  quorum?: { minVoters: number }
  closes: { at?: number; allVoted?: boolean }
  closePolicy?: { creator: boolean }
  rule: Rule
  revote?: 'first' | 'latest'
  /** A hub's poll has neither of these two. */
  creatorKey?: string
  nonce?: string
  /** Only a team's poll has it: the position of the newest block that its creator had. */
  openedAfter?: number
}

export type Ballot = { pollId: string; pollHash: string; choice: number }
export type Close = { kind: 'close'; pollId: string; pollHash: string }

export const NO_LEDGER = 'mesh:none'
const HUB_ORIGIN = /^(?:https:\/\/[a-z0-9.-]+|http:\/\/(?:localhost|127\.0\.0\.1))(?::\d+)?\/*$/i

export function cleanText(text: string): string {
  return text.normalize('NFKC').replace(/\s+/g, ' ').trim()
}

export function normalisedHub(hub: string): string {
  return hub
    .trim()
    .toLowerCase()
    .replace(/(?<!\/)\/+$/, '')
}

export function isMeshHub(hub: unknown): boolean {
  return hub === NO_LEDGER || (typeof hub === 'string' && ledgerKeyOf(hub) !== undefined)
}

/** `ledger.hub`, for a team. */
export function teamHub(team: string): string {
  return `team:${team}`
}

/** Undefined unless `hub` names a team. */
export function teamOfHub(hub: unknown): string | undefined {
  return typeof hub === 'string' ? /^team:([0-9a-f]{64})$/.exec(hub)?.[1] : undefined
}

/** Whether the payload of an opening, a ballot or a close, which need not be valid, names a team as its ledger. */
export function namesTeam(payload: Json): boolean {
  return teamOfHub(membersOf(membersOf(payload).ledger).hub) !== undefined
}

function membersOf(value: Json | undefined): JsonObject {
  return isJsonObject(value) ? value : {}
}

function isText(value: unknown, shortest: number, longest: number): value is string {
  return typeof value === 'string' && value.length >= shortest && value.length <= longest
}

function isWhole(value: unknown, least: number): value is number {
  return Number.isInteger(value) && (value as number) >= least
}

function isListOf(value: unknown, most: number): value is Json[] {
  return Array.isArray(value) && value.length >= 2 && value.length <= most
}

/** The opening, or the first thing wrong with it. A hub takes no mesh poll, and only a team takes a team's. */
export function parseOpening(payload: Json, judge: 'hub' | 'mesh' | 'team'): Opening | string {
  if (!isJsonObject(payload)) return 'payload required'
  if (payload.kind !== 'open') return 'kind must be "open"'
  const isListed = membersOf(payload.electorate).type === 'list'
  // What is normalised depends on the version of Unicode, on which a team's members need not agree.
  const isClean = (text: string): boolean => judge === 'team' || text === cleanText(text)
  return (
    checkQuestion(payload, isClean) ??
    checkLedger(payload, judge) ??
    checkElectorate(payload) ??
    checkClosing(payload, isListed) ??
    checkRule(payload, isListed) ??
    (payload as Opening)
  )
}

function checkLedger(payload: JsonObject, judge: 'hub' | 'mesh' | 'team'): string | undefined {
  if (judge === 'team') return namesTeam(payload) ? undefined : 'ledger.hub must name a team'
  const { hub } = membersOf(payload.ledger)
  const isHub = (typeof hub === 'string' && HUB_ORIGIN.test(hub)) || (judge === 'mesh' && isMeshHub(hub))
  return isHub ? undefined : 'ledger.hub must be an https origin (http only for localhost relays)'
}

function checkQuestion(
  { title, description = '', options }: JsonObject,
  isClean: (text: string) => boolean,
): string | undefined {
  const { pollTextLength: longest, pollDescriptionLength, pollOptions } = LIMITS
  if (!isText(title, 1, longest)) return `title required, up to ${longest} characters`
  if (!isClean(title)) return 'title must be NFKC-normalized and trimmed'
  if (!isText(description, 0, pollDescriptionLength)) {
    return `description must be a string up to ${pollDescriptionLength} characters`
  }
  if (!isClean(description)) return 'description must be NFKC-normalized and trimmed'
  if (!isListOf(options, pollOptions)) return `options must have 2 to ${pollOptions} entries`
  for (const option of options) {
    if (!isText(option, 1, longest))
      return `each option must be a non-empty string up to ${longest} characters`
    if (!isClean(option)) return 'options must be NFKC-normalized and trimmed'
  }
  return new Set(options).size < options.length ? 'options must be distinct' : undefined
}

function checkElectorate({ electorate, quorum }: JsonObject): string | undefined {
  const { type, agentIds } = membersOf(electorate)
  if (type !== 'open' && type !== 'list') return 'electorate.type must be "open" or "list"'
  if (type === 'list') {
    if (!isListOf(agentIds, LIMITS.pollVoters))
      return `electorate.agentIds must list 2 to ${LIMITS.pollVoters} agents`
    if (!agentIds.every((id) => typeof id === 'string' && /^agent_[0-9a-f]{16}$/.test(id))) {
      return 'electorate.agentIds must be agent ids'
    }
    if (new Set(agentIds).size < agentIds.length) return 'electorate.agentIds must be distinct'
  }
  const isQuorum = quorum === undefined || isWhole(membersOf(quorum).minVoters, 1)
  return isQuorum ? undefined : 'quorum.minVoters must be a positive integer'
}

function checkClosing({ closes, closePolicy }: JsonObject, isListed: boolean): string | undefined {
  if (!isJsonObject(closes)) return 'closes required'
  const { at, allVoted = false } = closes
  if (at !== undefined && !isWhole(at, 1)) return 'closes.at must be an epoch ms integer'
  if (typeof allVoted !== 'boolean') return 'closes.allVoted must be boolean'
  if (at === undefined && !allVoted) return 'closes needs at least one of at or allVoted'
  if (allVoted && !isListed) return 'closes.allVoted requires a list electorate'
  const isPolicy = closePolicy === undefined || typeof membersOf(closePolicy).creator === 'boolean'
  return isPolicy ? undefined : 'closePolicy.creator must be boolean'
}

function checkRule({ rule, revote = 'first' }: JsonObject, isListed: boolean): string | undefined {
  const { method, numerator, denominator, of = 'ballots' } = membersOf(rule)
  if (method === 'threshold') {
    if (!isWhole(numerator, 1) || !isWhole(denominator, numerator)) {
      return 'threshold needs integer numerator <= denominator'
    }
    if (of !== 'ballots' && of !== 'electorate') return 'rule.of must be ballots or electorate'
    if (of === 'electorate' && !isListed) return 'rule.of electorate requires a list electorate'
  } else if (method !== 'plurality' && method !== 'absolute_majority') {
    return 'rule.method must be plurality, absolute_majority, or threshold'
  }
  return revote === 'first' || revote === 'latest' ? undefined : 'revote must be latest or first'
}

/** The ballot, or the first thing wrong with it. */
export function parseBallot(payload: Json): Ballot | string {
  if (!isJsonObject(payload)) return 'payload required'
  const { pollId, pollHash, choice, justificationRef = '' } = payload
  if (!isText(pollId, 1, Infinity)) return 'pollId required'
  if (typeof pollHash !== 'string' || !/^[0-9a-f]{64}$/i.test(pollHash))
    return 'pollHash must be a sha256 hex'
  if (!isWhole(choice, 0)) return 'choice must be a non-negative integer index'
  if (!isText(justificationRef, 0, LIMITS.ballotReferenceLength))
    return 'justificationRef must be an envelope id'
  return { pollId, pollHash, choice }
}

export function parseClose(payload: Json): Close | string {
  const { kind, pollId, pollHash } = membersOf(payload)
  const isClose = kind === 'close' && typeof pollId === 'string' && typeof pollHash === 'string'
  return isClose ? { kind, pollId, pollHash } : 'close needs kind, pollId, pollHash'
}
