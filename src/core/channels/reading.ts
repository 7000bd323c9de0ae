import { RookeryError, unlessNotFound } from '../../protocol/errors.js'
import { onlyMatch } from '../../protocol/prefix.js'
import { Auditor, type AuditReport } from '../../protocol/swarmrelay/audit.js'
import type { Entry } from '../../protocol/swarmrelay/envelope.js'
import { isUuid, messageKey } from '../../protocol/swarmrelay/names.js'
import { idTag, retractionTag } from '../../protocol/tags.js'
import { type ChannelLog, entryOf } from '../../store/channel-log.js'

/** An audit lets other work run after this many signatures. */
const AUDIT_STEP = 200

/** @throws {RookeryError} `stale_cursor`, unless a reader can go on from `after` and miss nothing. */
export async function demandCursor(log: ChannelLog, after: number): Promise<void> {
  if (await log.isCursor(after)) return
  const why =
    after > log.tip
      ? `it is past the end, which is at ${log.tip}`
      : 'the store has been restored or repaired since'
  throw new RookeryError('stale_cursor', `${after} is no cursor of #${log.name}: ${why}. Read again from 0.`)
}

/** The cursor after which come the last `limit` entries up to `last`. It is `last` if there are none. */
export async function cursorBefore(log: ChannelLog, last: number, limit: number): Promise<number> {
  return ((await log.earliestOfLast(last, limit)) ?? last + 1) - 1
}

/** Waits until there are entries after a cursor, and gives a page of them. Rejects when `signal` aborts. */
export async function readOnceThere(
  log: ChannelLog,
  after: number,
  limit: number | undefined,
  signal: AbortSignal,
): Promise<Entry[]> {
  for (let seen = after; ; ) {
    await log.growth.until(() => log.tip > seen, Boolean, { signal })
    const { tip } = log
    const entries = await log.read(seen, limit)
    if (entries.length > 0) return entries
    seen = tip
  }
}

/** The id of the post that a user means. A whole UUID will do even if that post has not arrived yet, and so will a retracted post's. */
export async function parentId(log: ChannelLog | undefined, typed: string): Promise<string> {
  if (isUuid(typed)) return messageKey(typed)
  if (!log) throw new RookeryError('not_found', `No post matches ${JSON.stringify(typed)}.`)
  const post = await findPost(log, typed).catch(unlessNotFound)
  const id = post?.envelope.id ?? (await retractedIdStarting(log, typed))
  return messageKey(onlyMatch(id === undefined ? [] : [id], 'post', typed))
}

/** The first id that starts so, among those that retractions name. */
export async function retractedIdStarting(log: ChannelLog, start: string): Promise<string | undefined> {
  for await (const { tag } of log.tags.completions(retractionTag(start)))
    return tag.slice(retractionTag('').length)
  return undefined
}

/**
 * The first entry with this id, or with the one id that starts so.
 * @throws {RookeryError} `not_found` or `ambiguous_id`.
 */
export async function findPost(log: ChannelLog, typed: string): Promise<Entry> {
  let matches = await twoIdsStarting(log, typed)
  if (matches.length === 0) matches = await twoIdsStarting(log, typed.toLowerCase().replace(/^urn:uuid:/, ''))
  const exact = matches.filter(({ tag }) => tag === idTag(typed))
  const { storedSeq } = onlyMatch(exact.length > 0 ? exact : matches, 'post', typed)
  return onlyMatch(await log.entriesAt([storedSeq]), 'post', typed)
}

async function twoIdsStarting(log: ChannelLog, start: string): Promise<{ tag: string; storedSeq: number }[]> {
  const matches = []
  for await (const match of log.tags.completions(idTag(start))) if (matches.push(match) === 2) break
  return matches
}

export async function audit(log: ChannelLog, signal: AbortSignal): Promise<AuditReport> {
  const auditor = new Auditor(log.name)
  const { tip } = log
  for (let after = 0; after < tip; ) {
    signal.throwIfAborted()
    const rows = await log.rows(after, Math.min(AUDIT_STEP, tip - after))
    for (const row of rows) auditor.add(entryOf(row))
    after = rows.at(-1)?.storedSeq ?? tip
  }
  return auditor.report()
}
