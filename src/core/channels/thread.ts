// Threads. A retraction takes the place of its post, and a correction has no place of its own.
import { correctedBy } from '../../protocol/amendments.js'
import { RookeryError } from '../../protocol/errors.js'
import { LIMITS } from '../../protocol/limits.js'
import type { Entry, Envelope } from '../../protocol/swarmrelay/envelope.js'
import { RETRACTION } from '../../protocol/swarmrelay/names.js'
import { parentOf } from '../../protocol/swarmrelay/references.js'
import { idTag, replyTag } from '../../protocol/tags.js'
import { type ChannelLog, entryOf } from '../../store/channel-log.js'
import type { Amendments } from './amendments/applier.js'
import { retractionFor } from './amendments/reading.js'

/** @throws {RookeryError} `not_found`. */
export async function entryAt(log: ChannelLog, storedSeq: number): Promise<Entry> {
  const [entry] = storedSeq >= 1 && storedSeq <= log.tip ? await log.entriesAt([storedSeq]) : []
  if (!entry) throw new RookeryError('not_found', `#${log.name} has no entry ${storedSeq}.`)
  return entry
}

/** How many posts a page shows before the one that was asked for, in a long thread. */
const CONTEXT = 10
/** How many entries are read at once. */
const STEP = 32

/** A post, without its text. */
interface Place {
  storedSeq: number
  id: string
  parent: string | undefined
}

export interface ThreadPage {
  /** Each reply follows its parent, after the earlier replies and all that answers those. */
  entries: Entry[]
  /** How many ancestors each entry has. */
  depths: number[]
  /** How many posts come before this page, and how many there are in all. */
  skipped: number
  total: number
  /** False if the thread is too large to be counted. */
  isComplete: boolean
  /** The storedSeqs at which the page before this one begins, and the one after it. */
  earlier: number | undefined
  later: number | undefined
}

/** Reads the threads of one channel, for one call. It looks each post's replies up only once. */
export class Threads {
  readonly #amendments: Amendments
  readonly #log: ChannelLog
  readonly #replies = new Map<string, Promise<Place[]>>()

  constructor(amendments: Amendments, log: ChannelLog) {
    this.#amendments = amendments
    this.#log = log
  }

  /** How many posts answer each of these, directly or not, up to `limit`. */
  async count(storedSeqs: number[], limit: number): Promise<number[]> {
    const counts = storedSeqs.map(async (storedSeq) => {
      const [place] = await this.#placesAt([storedSeq])
      return place ? (await this.#walk(place, limit + 1)).size - 1 : 0
    })
    return Promise.all(counts)
  }

  /** Up to `limit` posts of an entry's thread, from the post `from`, or else from a little before that entry. */
  async page(storedSeq: number, from: number | undefined, limit: number): Promise<ThreadPage> {
    const chosen = this.#placeOf(await entryAt(this.#log, storedSeq))
    const whole = await this.#walk(await this.#rootOf(chosen), LIMITS.threadPosts)
    const depths = whole.has(storedSeq) ? whole : await this.#walk(chosen, LIMITS.threadPosts)
    const order = [...depths.keys()]
    const [asked, own] = [order.indexOf(from ?? 0), order.indexOf(storedSeq)]
    const start = asked >= 0 ? asked : own < limit / 2 ? 0 : own - CONTEXT
    // The entry stays on the page, however many replies come before it.
    const skipped = Math.max(0, start, own + Math.min(CONTEXT, limit) - limit)
    const entries: Entry[] = []
    let bytes = 0
    for (const at of order.slice(skipped, skipped + limit)) {
      if (bytes > LIMITS.pageBytes && at !== storedSeq && skipped + entries.length > own) break
      for (const row of await this.#log.rowsAt([at])) {
        entries.push(entryOf(row))
        bytes += row.wire.length
      }
    }
    return {
      entries,
      depths: entries.map((entry) => depths.get(entry.storedSeq) as number),
      skipped,
      total: order.length,
      isComplete: whole === depths && order.length < LIMITS.threadPosts,
      earlier: skipped > 0 ? order[Math.max(0, skipped - limit)] : undefined,
      later: order[skipped + entries.length],
    }
  }

  /** Of several entries with one id, the first is the parent. Authors choose their ids, so posts can answer each other in a ring. */
  async #rootOf(start: Place): Promise<Place> {
    const seen = new Set<string>()
    let place = start
    while (place.parent !== undefined && !seen.has(place.parent) && seen.size < LIMITS.threadPosts) {
      seen.add(place.parent)
      const [first] = await this.#log.tags.first(idTag(place.parent), 1)
      const at = first ?? (await retractionFor(this.#amendments, this.#log, place.parent))?.storedSeq
      const [parent] = at === undefined ? [] : await this.#placesAt([at])
      if (!parent) break
      place = parent
    }
    return place
  }

  /** The depth of each post, by its storedSeq, in the order of reading. */
  async #walk(root: Place, limit: number): Promise<Map<number, number>> {
    const depths = new Map<number, number>()
    const ids = new Set<string>()
    const stack: [Place, number][] = [[root, 0]]
    for (let next = stack.pop(); next && depths.size < limit; next = stack.pop()) {
      const [{ storedSeq, id }, depth] = next
      if (depths.has(storedSeq)) continue
      depths.set(storedSeq, depth)
      if (ids.has(id)) continue
      ids.add(id)
      for (const reply of (await this.#repliesTo(id, limit)).toReversed()) stack.push([reply, depth + 1])
    }
    return depths
  }

  #repliesTo(id: string, limit: number): Promise<Place[]> {
    const replies =
      this.#replies.get(id) ??
      this.#log.tags.first(replyTag(id), limit).then((storedSeqs) => this.#placesAt(storedSeqs, true))
    this.#replies.set(id, replies)
    return replies
  }

  /** It reads a few at a time, so that it holds little text. */
  async #placesAt(storedSeqs: number[], asReplies = false): Promise<Place[]> {
    const places: Place[] = []
    for (let at = 0; at < storedSeqs.length; at += STEP) {
      for (const entry of await this.#log.entriesAt(storedSeqs.slice(at, at + STEP)))
        if (!asReplies || this.#hasPlace(entry.envelope)) places.push(this.#placeOf(entry))
    }
    return places
  }

  #hasPlace(envelope: Envelope): boolean {
    return envelope.type === RETRACTION
      ? this.#amendments.honoured(envelope) !== undefined
      : correctedBy(envelope) === undefined
  }

  #placeOf({ storedSeq, envelope }: Entry): Place {
    const retracted = this.#amendments.honoured(envelope)
    const id = retracted?.id ?? correctedBy(envelope) ?? envelope.id
    return { storedSeq, id, parent: retracted?.parent ?? parentOf(envelope) }
  }
}
