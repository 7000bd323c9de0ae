// The rules of `kv`: values that a team shares. Each change has a version, which is higher than that of any change before it.
import { z } from 'zod'
import { LIMITS } from '../limits.js'
import { countSchema } from '../record/block.js'
import type { State, Table } from '../record/state.js'
import { refuse, type TeamRefusal } from './refusals.js'
import { EPOCH_SPAN, jsonTextSchema, rule } from './rule.js'
import { type Charge, chargeFor, type Usage } from './usage.js'

export const valueKeySchema = z
  .string()
  .min(1)
  .max(LIMITS.valueKeyLength)
  .refine((key) => key.isWellFormed() && !/\p{Cc}/u.test(key), 'expected no control characters')

/** A key's value as JSON text, or null where it was deleted. */
export interface Change {
  key: string
  text: string | null
  version: number
  /** The key of the member that made it, and the time of its block. */
  by: string
  at: number
}

interface Counters {
  version: number
  /** How many deletions there have been. */
  deletions: number
  /** The deletions up to this version are no longer known. */
  forgotten: number
}

const COUNTERS = 'counters'

function chargeOf({ by, key, text }: Change): Charge {
  return chargeFor(by, key, text ?? '')
}

export class Values {
  readonly #table: Table<Change>
  /** The newest deletions, by their number, so that a watcher that was away learns of them. */
  readonly #deletions: Table<Change>
  readonly #counters: Table<Counters>
  readonly #usage: Usage
  /** The newest changes that this copy has applied, with no gap. They are no part of the state. */
  #recent: Change[] = []
  #recentBytes = 0

  constructor(state: State, usage: Usage) {
    this.#table = state.table('values')
    this.#deletions = state.table('deletions')
    this.#counters = state.table('kv')
    this.#usage = usage
  }

  readonly rules = {
    put: rule(
      z.object({ key: valueKeySchema, text: jsonTextSchema, ifVersion: countSchema.optional() }),
      ({ key, text, ifVersion }, { member, header }) => {
        const old = this.get(key)
        const change = { key, text, version: this.version + 1, by: member.key, at: header.time }
        const refusal =
          this.#mismatch(key, ifVersion) ?? this.#usage.charge(chargeOf(change), old && chargeOf(old))
        if (refusal) return refusal
        this.#table.set(key, change)
        return this.#note(change)
      },
    ),
    delete: rule(
      z.object({ key: valueKeySchema, ifVersion: countSchema.optional() }),
      ({ key, ifVersion }, { member, header }) => {
        const old = this.get(key)
        const refusal = this.#mismatch(key, ifVersion)
        if (refusal || !old) return refusal ?? refuse('not_found', { what: 'value under the key', name: key })
        const change = { key, text: null, version: this.version + 1, by: member.key, at: header.time }
        this.#usage.refund(chargeOf(old))
        this.#table.delete(key)
        this.#keepDeletion(change)
        return this.#note(change)
      },
    ),
  }

  /** That of the newest change. */
  get version(): number {
    return this.#count().version
  }

  get(key: string): Change | undefined {
    return this.#table.get(key)
  }

  all(): Change[] {
    return this.#table.all()
  }

  /**
   * The changes after a version, oldest first: every one, or if they are too old for that, each key's newest.
   * Undefined if a deletion among them has been forgotten, unless that is no later than `knownUpTo`.
   */
  changesAfter(version: number, knownUpTo: number): Change[] | undefined {
    const oldest = this.#recent[0]?.version ?? this.version + 1
    if (version + 1 >= oldest) return this.#recent.slice(version + 1 - oldest)
    if (Math.max(version, knownUpTo) < this.#count().forgotten) return undefined
    const inOrder = [...this.all(), ...this.#deletions.all()]
      .filter((change) => change.version > version)
      .sort((a, b) => a.version - b.version)
    const newest = new Map(inOrder.map((change) => [change.key, change]))
    return inOrder.filter((change) => newest.get(change.key) === change)
  }

  /** A watcher may have seen changes that the recovery lost, so its version says nothing of this state. */
  recover(epoch: number): void {
    const version = epoch * EPOCH_SPAN
    this.#counters.set(COUNTERS, { ...this.#count(), version, forgotten: version })
    ;[this.#recent, this.#recentBytes] = [[], 0]
  }

  #count(): Counters {
    return this.#counters.get(COUNTERS) ?? { version: 0, deletions: 0, forgotten: 0 }
  }

  #mismatch(key: string, ifVersion: number | undefined): TeamRefusal | undefined {
    const version = this.get(key)?.version ?? 0
    return (ifVersion ?? version) === version ? undefined : refuse('version_mismatch', { key, version })
  }

  #keepDeletion(change: Change): void {
    const counters = this.#count()
    const place = String(counters.deletions % LIMITS.keptDeletions)
    const forgotten = Math.max(counters.forgotten, this.#deletions.get(place)?.version ?? 0)
    this.#deletions.set(place, change)
    this.#counters.set(COUNTERS, { ...counters, deletions: counters.deletions + 1, forgotten })
  }

  /** Gives the result of the operation. */
  #note(change: Change): [version: number, at: number] {
    this.#counters.set(COUNTERS, { ...this.#count(), version: change.version })
    this.#recent.push(change)
    this.#recentBytes += chargeOf(change).bytes
    if (this.#recentBytes > LIMITS.recentChangeBytes) {
      for (const dropped of this.#recent.splice(0, this.#recent.length >> 2))
        this.#recentBytes -= chargeOf(dropped).bytes
    }
    return [change.version, change.at]
  }
}
