// The answering side of reconciliation. It keeps no state between requests.
import {
  boundBetween,
  fingerprintOf,
  instantOf,
  KEY_LENGTH,
  type KeySet,
  markOf,
  type Piece,
  type Range,
  total,
} from './keys.js'
import { type Description, FAN_OUT, type Gap } from './messages.js'

/** Lists a range's keys, or splits it into parts of about equal size. */
export async function describe(set: KeySet, range: Range): Promise<Description> {
  const keys = await set.keys(range, FAN_OUT + 1)
  if (keys.length <= FAN_OUT) return { keys }

  const pieces = await set.pieces(range, [])
  const piecesPerPart = Math.ceil(pieces.length / FAN_OUT)
  const parts: [string, number, string][] = []
  for (let start = 0; start < pieces.length; start += piecesPerPart) {
    const end = start + piecesPerPart
    const summary = total(pieces.slice(start, end))
    parts.push([boundBefore(pieces, end) ?? range.upper, summary.count, fingerprintOf(summary)])
  }
  return { parts }
}

function boundBefore(pieces: Piece[], index: number): string | undefined {
  const previous = pieces[index - 1]
  const next = pieces[index]
  if (!previous || !next) return undefined
  const isOneKey = previous.count === 1 && previous.lower.length === KEY_LENGTH
  return isOneKey ? boundBetween(previous.lower, next.lower) : next.lower
}

/** The first `limit` keys that the asker lacks in its gaps. */
export async function keysIn(set: KeySet, gaps: Gap[], limit: number): Promise<string[]> {
  const found: string[] = []
  for (const gap of gaps) {
    if (found.length >= limit) break
    const keys = await set.keys(gap, limit - found.length + gap.have.length)
    found.push(...keys.filter((key) => !gap.have.includes(markOf(key))))
  }
  return found.slice(0, limit)
}

/**
 * Cuts a batch of at most `fit` keys from the front of `keys`. It ends between two milliseconds
 * where it can: keys do not order the posts of one millisecond, so those must travel together.
 */
export function cutBatch(keys: string[], fit: number): { batch: string[]; resume: string | null } {
  const firstLeft = keys[fit]
  if (firstLeft === undefined) return { batch: keys, resume: null }
  const instant = instantOf(firstLeft)
  const earlier = keys.filter((key) => key < instant)
  return earlier.length > 0
    ? { batch: earlier, resume: instant }
    : { batch: keys.slice(0, fit), resume: firstLeft }
}
