// Finds mail by its other party, its thread, its words and its age. The inbox has one, and the sent mail another.
import { searchTerms } from '../../core/channels/search.js'
import { sha256Hex } from '../../protocol/hash.js'
import type { Json } from '../../protocol/json.js'
import { LIMITS } from '../../protocol/limits.js'
import { wordsOf } from '../../protocol/words.js'
import type { Row } from '../../store/entry-table.js'
import { type Change, numberKey, type Records } from '../../store/records.js'
import type { Store } from '../../store/store.js'
import type { MAIL_KEYS } from '../../store/tables.js'
import type { Indexed, WordIndex } from '../../store/word-index.js'

/** What a row of the word index takes, beside the word itself. */
const WORD_BYTES = 40

/** The parts of a mail whose words are indexed. */
export interface Searched {
  subject: string | null
  content: Json
  filenames: string[]
}

/** What the index needs to know of a mail. */
export interface Filed extends Searched {
  agent: string
  threadId: string
  /** When it arrived or was sent. */
  at: number
}

export interface Filter {
  agent?: string
  threadId?: string
  search?: string
  /** It arrived or was sent before this time. */
  until?: number
  /** These two are cursors. */
  after?: number
  before?: number
}

/** A mail with its place, and its row. */
export interface Found<Stored> extends Row {
  stored: Stored
}

export class MailIndex<Stored> implements Indexed<Found<Stored>> {
  readonly words: WordIndex<Found<Stored>>
  /** A mail can have 25 MB. */
  readonly step = 4
  /** Deleting a mail rewrites its block's row for each of its words, so the blocks are small. */
  readonly blockLength = 256
  /** The newest place that is on disk. */
  tip = 0
  readonly #store: Store
  readonly #rows: Records<string>
  readonly #file: (stored: Stored) => Filed
  readonly #listeners = new Set<(added: { length: number }) => void>()

  constructor(store: Store, table: keyof typeof MAIL_KEYS, file: (stored: Stored) => Filed) {
    this.#store = store
    this.#rows = store.texts(table)
    this.#file = file
    this.words = store.wordIndex(table, this)
  }

  /** A mail is on disk at this place. */
  grow(place: number): void {
    this.tip = Math.max(this.tip, place)
    for (const listener of this.#listeners) listener({ length: 1 })
  }

  onGrowth(listener: (added: { length: number }) => void): () => void {
    this.#listeners.add(listener)
    return (): void => void this.#listeners.delete(listener)
  }

  /**
   * Newest first.
   * @throws {RookeryError} `invalid_input` or `limit_exceeded`, as a search of channels does.
   */
  async *matching({
    agent,
    threadId,
    search,
    until,
    after = 0,
    before = Infinity,
  }: Filter): AsyncGenerator<Found<Stored>> {
    const terms = search === undefined ? [] : searchTerms(search)
    const labels = labelsFor({ agent, threadId })
    const last = Math.min(
      before - 1,
      until === undefined ? this.tip : await this.#lastBefore(until),
      this.tip,
    )
    for await (const found of this.words.matches(terms, LIMITS.searchBytes, { labels, last })) {
      if (found.storedSeq <= after) return
      if (this.#file(found.stored).at < (until ?? Infinity)) yield found
    }
  }

  /** Deletes mails, and erases them and their words from the store's files. `also` is written in the same commit. */
  erase(mails: Row[], also: Change[]): Promise<void> {
    const names = mails.map(({ storedSeq }) => numberKey(storedSeq)).sort()
    const erasing = this.#store.eraser.erasing(this.#rows.rangeOf(names[0], names.at(-1)))
    const deletions = names.map((name) => this.#rows.deleting(name))
    return this.words.erase(mails, (words) => this.#store.commit([...deletions, ...words, erasing, ...also]))
  }

  async rows(after: number, limit: number): Promise<Row[]> {
    return (await this.#rows.after(numberKey(after), limit)).map(rowOf)
  }

  async rowsAt(places: number[]): Promise<Row[]> {
    const wires = await this.#rows.getMany(places.map(numberKey))
    return places.flatMap((storedSeq, index) =>
      wires[index] === undefined ? [] : { storedSeq, wire: wires[index] },
    )
  }

  async *backwards(last: number): AsyncGenerator<Row> {
    for await (const rows of this.#rows.between('', numberKey(last + 1), {
      limit: LIMITS.toolPageItems,
      reverse: true,
    }))
      yield* rows.map(rowOf)
  }

  parse(row: Row): Found<Stored> {
    return { ...row, stored: JSON.parse(row.wire) }
  }

  textOf({ stored }: Found<Stored>): Json {
    return searchedTextOf(this.#file(stored))
  }

  labelsOf({ stored }: Found<Stored>): string[] {
    return labelsFor(this.#file(stored))
  }

  /** Places rise with time, so this halves the range until it has the last place before a time. */
  async #lastBefore(time: number): Promise<number> {
    let [low, high] = [0, this.tip]
    while (low < high) {
      const middle = Math.floor((low + high) / 2)
      const [next] = await this.rows(middle, 1)
      if (next && this.#file(this.parse(next).stored).at < time) low = next.storedSeq
      else high = middle
    }
    return low
  }
}

/** The most that the index can grow by for this mail. */
export function bytesToIndex(mail: Searched): number {
  return WORD_BYTES * new Set(wordsOf(searchedTextOf(mail))).size
}

function searchedTextOf({ subject, filenames, content }: Searched): Json {
  return [subject, filenames, content].map(searchedPartOf)
}

function searchedPartOf(part: Json): Json {
  const text = typeof part === 'string' ? part : JSON.stringify(part)
  return text.length > LIMITS.mailSearchedLength ? text.slice(0, LIMITS.mailSearchedLength) : part
}

function rowOf([name, wire]: [string, string]): Row {
  return { storedSeq: Number(name), wire }
}

/** No word starts with a control character. A sender chooses the length of both, so they are hashed. */
function labelsFor({ agent, threadId }: Pick<Filter, 'agent' | 'threadId'>): string[] {
  return [agent, threadId].flatMap((text, kind) =>
    text === undefined ? [] : `\x01${kind}${sha256Hex(text).slice(0, 24)}`,
  )
}
