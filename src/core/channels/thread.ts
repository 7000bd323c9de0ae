import { RookeryError } from '../../protocol/errors.js'
import { LIMITS } from '../../protocol/limits.js'
import type { Entry } from '../../protocol/swarmrelay/envelope.js'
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

/**
 * An entry with its ancestors, and then the replies to any of them, the nearest first. `more` says that the limit left some out.
 * A retraction takes the place of its post.
 */
export async function threadAround(
  amendments: Amendments,
  log: ChannelLog,
  storedSeq: number,
): Promise<{ entries: Entry[]; more: boolean }> {
  const found = new Map<number, Entry>()
  let bytes = 0

  /** Resolves to false once the thread has reached its limit. */
  async function add(at: number): Promise<boolean> {
    if (found.has(at)) return true
    if (found.size === LIMITS.threadEntries || bytes > LIMITS.pageBytes) return false
    for (const row of await log.rowsAt([at])) {
      found.set(at, entryOf(row))
      bytes += row.wire.length
    }
    return true
  }

  found.set(storedSeq, await entryAt(log, storedSeq))
  // A map's iterator also visits what is added meanwhile. Of several entries with one id, the first is the parent.
  for (const { envelope } of found.values()) {
    const parent = amendments.honoured(envelope)?.parent ?? parentOf(envelope)
    if (parent === undefined) continue
    const [at = (await retractionFor(amendments, log, parent))?.storedSeq] = await log.tags.first(
      idTag(parent),
      1,
    )
    if (at !== undefined && !(await add(at))) return { entries: [...found.values()], more: true }
  }
  for (const { envelope } of found.values()) {
    const { id } = amendments.honoured(envelope) ?? envelope
    for (const at of await log.tags.first(replyTag(id), LIMITS.threadEntries + 1)) {
      if (!(await add(at))) return { entries: [...found.values()], more: true }
    }
  }
  return { entries: [...found.values()], more: false }
}
