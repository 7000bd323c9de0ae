import type { Records } from '../../store/records.js'
import type { Store } from '../../store/store.js'
import { commandOn } from './suggestion.js'

/** Each of these facts holds the birth of the store for which it is true, so a copy inherits neither. */
const KEY_MADE = 'keyMadeIn'
const RESUMED = 'resumedIn'

export function adviceOnCopy(home: string): string {
  return `This home was copied or restored from another, so it is the same agent. Never run both. If this one replaces the original, run ${commandOn(home, 'resume --all')}.`
}

/** Where this home came from, and so whether its key may have signed things that the store lacks. */
export class Origin {
  readonly #store: Store
  readonly #facts: Records<number>

  constructor(store: Store) {
    this.#store = store
    this.#facts = store.records('facts')
  }

  /** Whether it was copied or restored, and its owner has not yet said that it replaces the original. */
  get isUnconfirmedCopy(): boolean {
    return this.isCopy && !this.#holds(RESUMED)
  }

  get isCopy(): boolean {
    return this.#store.birth.isCopy
  }

  /** Whether a birth time that was written into a record is this store's, and not that of its original. */
  isOwnBirth(bornAt: number | null): boolean {
    const { at, until } = this.#store.birth
    return bornAt !== null && bornAt >= at && bornAt <= until
  }

  /** Whether the key may have been in use in another store at this time. */
  mayHaveRunElsewhere(timestamp: number): boolean {
    return timestamp < this.#store.bornAt && !this.#holds(KEY_MADE)
  }

  noteNewKey(): Promise<void> {
    return this.#facts.put(KEY_MADE, this.#store.bornAt)
  }

  confirm(): Promise<void> {
    return this.#facts.put(RESUMED, this.#store.bornAt)
  }

  #holds(fact: string): boolean {
    return this.#facts.get(fact) === this.#store.bornAt
  }
}
