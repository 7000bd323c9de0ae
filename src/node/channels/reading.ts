import { RookeryError } from '../../protocol/errors.js'
import { onlyMatch } from '../../protocol/prefix.js'
import { Auditor, type AuditReport } from '../../protocol/swarmrelay/audit.js'
import type { Entry } from '../../protocol/swarmrelay/envelope.js'
import { isUuid, messageKey } from '../../protocol/swarmrelay/names.js'
import { idTag } from '../../protocol/tags.js'
import { type ChannelLog, entryOf, type Row } from '../../store/channel-log.js'

/** An audit lets other work run after this many signatures. */
const AUDIT_STEP = 200

/** Resolves when the log holds something after `storedSeq`, and rejects when `signal` aborts. */
export function waitBeyond(log: ChannelLog, storedSeq: number, signal: AbortSignal): Promise<void> {
  return new Promise((resolve, reject) => {
    const settle = (): void => {
      if (log.count <= storedSeq && !signal.aborted) return
      stopListening()
      signal.removeEventListener('abort', settle)
      if (signal.aborted) reject(signal.reason)
      else resolve()
    }
    const stopListening = log.onGrowth(settle)
    signal.addEventListener('abort', settle)
    settle()
  })
}

/** The id of the post that a user means. A whole UUID will do even if that post has not arrived yet. */
export async function parentId(log: ChannelLog | undefined, typed: string): Promise<string> {
  if (isUuid(typed)) return messageKey(typed)
  if (!log) throw new RookeryError('not_found', `No post matches ${JSON.stringify(typed)}.`)
  return messageKey((await findPost(log, typed)).envelope.id)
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
  return (await log.entriesAt([storedSeq]))[0] as Entry
}

async function twoIdsStarting(log: ChannelLog, start: string): Promise<{ tag: string; storedSeq: number }[]> {
  const matches = []
  for await (const match of log.tags.completions(idTag(start))) if (matches.push(match) === 2) break
  return matches
}

export async function audit(log: ChannelLog, signal: AbortSignal): Promise<AuditReport> {
  const auditor = new Auditor(log.name)
  const tip = log.count
  for (let after = 0; after < tip; ) {
    signal.throwIfAborted()
    const rows = await log.rows(after, Math.min(AUDIT_STEP, tip - after))
    for (const row of rows) auditor.add(salvage(row))
    after = rows.at(-1)?.storedSeq ?? tip
  }
  return auditor.report()
}

/** A row that is too damaged to parse is still reported, by its storedSeq. */
function salvage(row: Row): Entry | Pick<Entry, 'storedSeq'> {
  try {
    return entryOf(row)
  } catch {
    return { storedSeq: row.storedSeq }
  }
}
