import { z } from 'zod'
import { isRefusal, type RefusalReason } from '../errors.js'
import { sameJson } from '../json.js'
import { byClaimedTime, type Filed, filed, unfiled } from '../ledger/filed.js'
import { businessOf } from '../ledger/subject.js'
import { explain } from '../schema.js'
import { proveEntry } from '../swarmrelay/entry.js'
import { openPoll, type PollDocket, summaryOf, tallyDocket } from './poll.js'
import type { PollBundle, PollSummary } from './reports.js'

export type BundleVerdict =
  | ({ valid: true } & PollSummary)
  | {
      valid: false
      reason: RefusalReason | 'incomplete_record' | 'tally_mismatch' | 'ledger_fault' | 'conflict'
      message: string
    }

const bundleSchema = z.object({
  bundle: z.literal('rookery-poll-v1'),
  poll: z.unknown(),
  ballots: z.array(z.unknown()),
  receipts: z.array(z.unknown()),
})

/** Equal dockets give equal bundles. No clock is consulted. */
export function bundleOf(docket: PollDocket): PollBundle {
  const recorded = docket.record.flatMap(({ entry }) => (entry && docket.requests.get(entry)) || [])
  const others = [...docket.requests.values()].filter(
    ({ identity }) => docket.answerTo(identity) !== 'accepted',
  )
  return {
    bundle: 'rookery-poll-v1',
    poll: unfiled(docket.terms.opening),
    ballots: [...recorded, ...others.sort(byClaimedTime)].map(unfiled),
    receipts: [...docket.receipts.values()].sort(byClaimedTime).map(unfiled),
    tally: tallyDocket(docket).tally,
  }
}

/**
 * Checks every signature, works the poll out again from its ballots, and demands the very same
 * bundle. A valid one may be of a poll that is not over, so read `final` too. It never throws.
 */
export function verifyBundle(value: unknown): BundleVerdict {
  const docket = docketIn(value)
  if ('valid' in docket) return docket
  const rebuilt = bundleOf(docket)
  const { tally } = rebuilt
  const [fault] = tally.faults
  if (fault) return { valid: false, reason: 'ledger_fault', message: fault.message }
  if (tally.status === 'conflict') return { valid: false, reason: 'conflict', message: tally.outcome.reason }
  if (!docket.isWhole || docket.lacksRequests) {
    return {
      valid: false,
      reason: 'incomplete_record',
      message: "a ballot or receipt of the ledger's record is missing",
    }
  }
  if (!sameJson(rebuilt, value)) {
    return {
      valid: false,
      reason: 'tally_mismatch',
      message: 'the ballots do not give this tally, in this order',
    }
  }
  return { valid: true, ...summaryOf(tally) }
}

function docketIn(value: unknown): PollDocket | (BundleVerdict & { valid: false }) {
  const parsed = bundleSchema.safeParse(value)
  if (!parsed.success) return { valid: false, reason: 'malformed', message: explain(parsed.error) }
  const { poll, ballots, receipts } = parsed.data
  const entries: Filed[] = []
  for (const [name, values] of Object.entries({ poll: [poll], ballots, receipts })) {
    for (const [index, each] of values.entries()) {
      const entry = proveEntry(each)
      if (isRefusal(entry))
        return { valid: false, reason: entry.reason, message: `${name}.${index}: ${entry.message}` }
      entries.push(filed(entry))
    }
  }
  const docket = openPoll(entries[0] as Filed)
  if (typeof docket === 'string') return { valid: false, reason: 'malformed', message: `poll: ${docket}` }
  addWhatConcerns(docket, entries)
  return docket
}

/** Adds those of some verified entries that a node would find under the poll. */
export function addWhatConcerns(docket: PollDocket, entries: Filed[]): void {
  const { id, opening } = docket.terms
  for (const entry of entries) {
    const business = businessOf(entry.envelope)
    const isAboutPoll = business?.kind === 'poll' && business.id === id && business.role !== 'opening'
    if (isAboutPoll && entry.envelope.channel === opening.envelope.channel) docket.add(entry)
  }
}
