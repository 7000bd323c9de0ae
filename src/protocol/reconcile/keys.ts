import { sha256Hex } from '../hash.js'

/**
 * Entries are reconciled by key: 7 bytes of timestamp and then the 32 of the identity, in hex, so
 * that comparing strings orders them. A bound is any whole number of bytes, in hex.
 */
export const KEY_LENGTH = 78
export const MARK_LENGTH = 24
const TIMESTAMP_LENGTH = 14

/** The keys from `lower` up to, and without, `upper`. */
export interface Range {
  lower: string
  upper: string
}

export const EVERYTHING: Range = { lower: '', upper: 'ff' }

/** A set of keys in brief. `sum` adds their identities as integers, so summaries add up too. */
export interface Summary {
  count: number
  sum: bigint
}

/** The keys from `lower` up to the next piece: one key, or many that were summed beforehand. */
export interface Piece extends Summary {
  lower: string
}

/** What reconciliation needs of a store. */
export interface KeySet {
  has(key: string): boolean
  /** The first `limit` keys of a range, in order. */
  keys(range: Range, limit: number): Promise<string[]>
  /**
   * A range in consecutive pieces, none of which straddles one of the ascending `cuts`. A range
   * that holds several keys comes in several pieces.
   */
  pieces(range: Range, cuts: string[]): Promise<Piece[]>
}

export function keyOf(timestamp: number, identity: string): string {
  return boundAt(timestamp) + identity
}

/** The bound below every key from this timestamp on. */
export function boundAt(timestamp: number): string {
  return timestamp.toString(16).padStart(TIMESTAMP_LENGTH, '0')
}

/** The keys from a timestamp on. */
export function above(floor: number): Range {
  return floor === 0 ? EVERYTHING : { ...EVERYTHING, lower: boundAt(floor) }
}

/** Enough of a key to tell it from the others in a range. To hide another's entry would take 2^96 tries. */
export function markOf(key: string): string {
  return key.slice(-MARK_LENGTH)
}

/** The bound below every key that has the same timestamp as `key`. */
export function instantOf(key: string): string {
  return key.slice(0, TIMESTAMP_LENGTH)
}

export function intersection(a: Range, b: Range): Range {
  return { lower: a.lower > b.lower ? a.lower : b.lower, upper: a.upper < b.upper ? a.upper : b.upper }
}

export function pieceOf(key: string): Piece {
  return { lower: key, count: 1, sum: BigInt(`0x${key.slice(TIMESTAMP_LENGTH)}`) }
}

export function total(summaries: Summary[]): Summary {
  let count = 0
  let sum = 0n
  for (const summary of summaries) {
    count += summary.count
    sum += summary.sum
  }
  return { count, sum }
}

/** 32 hex digits that are equal for equal sets. */
export function fingerprintOf({ count, sum }: Summary): string {
  return sha256Hex(`${count}|${sum.toString(16)}`).slice(0, 32)
}

/** The shortest bound that has the key `before` below it and `key` at or above it. */
export function boundBetween(before: string, key: string): string {
  let length = 2
  while (length < key.length && key.slice(0, length) <= before) length += 2
  return key.slice(0, length)
}
