import { z } from 'zod'
import { isRefusal } from '../errors.js'
import { isJsonObject, sameJson } from '../json.js'
import { type BareEntry, bareEntry, byClaimedTime, withoutIdentity } from '../ledger/bare-entry.js'
import { ledgerEntryOf } from '../ledger/subject.js'
import { explain } from '../schema.js'
import { proveEntry } from '../swarmrelay/entry.js'
import { namesTeam } from './payloads.js'
import { openPoll, type PollState, summaryOf, tallyPoll } from './poll.js'
import type { BundleVerdict, PollBundle } from './reports.js'
import { verifyTeamBundle } from './team-bundle.js'

const bundleSchema = z.object({
  bundle: z.literal('rookery-poll-v1'),
  poll: z.unknown(),
  ballots: z.array(z.unknown()),
  receipts: z.array(z.unknown()),
})

/** Equal ledger states give equal bundles. No clock is consulted. */
export function bundleOf(state: PollState): PollBundle {
  const recorded = state.record.flatMap(({ entry }) => (entry && state.requests.get(entry)) || [])
  return {
    bundle: 'rookery-poll-v1',
    poll: withoutIdentity(state.terms.opening),
    ballots: [...recorded, ...state.unrecorded].map(withoutIdentity),
    receipts: [...state.receipts.values()].sort(byClaimedTime).map(withoutIdentity),
    tally: tallyPoll(state).tally,
  }
}

/**
 * Checks every signature, works the poll out again from its ballots, and demands the very same
 * bundle. A valid one may be of a poll that is not over, so read `final` too. It never throws.
 */
export function verifyBundle(value: unknown): BundleVerdict {
  if (isJsonObject(value) && 'seal' in value) return verifyTeamBundle(value)
  const state = stateIn(value)
  if ('valid' in state) return state
  const rebuilt = bundleOf(state)
  const { tally } = rebuilt
  const [fault] = tally.faults
  if (fault) return invalid('ledger_fault', fault.message)
  if (tally.status === 'conflict') return invalid('conflict', tally.outcome.reason)
  if (!state.isWhole || state.lacksRequests)
    return invalid('incomplete_record', "a ballot or receipt of the ledger's record is missing")
  if (!sameJson(rebuilt, value))
    return invalid('tally_mismatch', 'the ballots do not give this tally, in this order')
  return { valid: true, ...summaryOf(tally) }
}

type Invalid = BundleVerdict & { valid: false }

function invalid(reason: Invalid['reason'], message: string): Invalid {
  return { valid: false, reason, message }
}

function stateIn(value: unknown): PollState | Invalid {
  const parsed = bundleSchema.safeParse(value)
  if (!parsed.success) return invalid('malformed', explain(parsed.error))
  const { poll, ballots, receipts } = parsed.data
  const entries: BareEntry[] = []
  for (const [name, values] of Object.entries({ poll: [poll], ballots, receipts })) {
    for (const [index, each] of values.entries()) {
      const entry = proveEntry(each)
      if (isRefusal(entry)) return invalid(entry.reason, `${name}.${index}: ${entry.message}`)
      entries.push(bareEntry(entry))
    }
  }
  const opening = entries[0] as BareEntry
  if (namesTeam(opening.envelope.payload)) return invalid('incomplete_record', "the team's seal is missing")
  const state = openPoll(opening)
  if (typeof state === 'string') return invalid('malformed', `poll: ${state}`)
  addPollEntries(state, entries)
  return state
}

/** Adds each of these verified entries that is a request or a receipt of this poll, in its channel. */
export function addPollEntries(state: PollState, entries: BareEntry[]): void {
  const { id, opening } = state.terms
  for (const entry of entries) {
    const ledgerEntry = ledgerEntryOf(entry.envelope)
    const isAboutPoll =
      ledgerEntry?.kind === 'poll' && ledgerEntry.id === id && ledgerEntry.role !== 'opening'
    if (isAboutPoll && entry.envelope.channel === opening.envelope.channel) state.add(entry)
  }
}
