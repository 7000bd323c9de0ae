// Tells readers what has become of a post: it fills in `retracts`, `replaces` and `replacedBy`.
import { correctedBy, isAmendable } from '../../../protocol/amendments.js'
import { codeOf } from '../../../protocol/errors.js'
import type { Entry, Envelope } from '../../../protocol/swarmrelay/envelope.js'
import { correctionTag, idTag, retractionTag } from '../../../protocol/tags.js'
import type { ChannelLog } from '../../../store/channel-log.js'
import { findPost, retractedIdStarting } from '../reading.js'
import type { Amendments } from './applier.js'

/** How many of the entries that share an id, or that claim to retract one, are looked at. */
const RIVALS = 16

export async function annotated(amendments: Amendments, log: ChannelLog, entries: Entry[]): Promise<Entry[]> {
  const hasCorrections = amendments.hasCorrections(log)
  const newest = new Map<string, Entry | undefined>()
  for (const entry of entries) {
    const { envelope, storedSeq } = entry
    const { sender } = envelope
    const retracted = amendments.honoured(envelope)
    if (retracted) {
      const { id, sender, parent } = retracted
      entry.retracts = { id, sender, ...(parent !== undefined && { parent }) }
    }
    const corrected = correctedBy(envelope)
    if (corrected !== undefined && (await originalOf(log, sender, corrected))) entry.replaces = corrected
    const id = entry.replaces ?? envelope.id
    if (!hasCorrections || !isAmendable(envelope.type) || !amendments.hasCorrections(log, { sender, id }))
      continue
    const tag = correctionTag(sender, id)
    if (!newest.has(tag)) newest.set(tag, await newestUnder(log, tag))
    const correction = newest.get(tag)
    if (correction && correction.storedSeq !== storedSeq) entry.replacedBy = correction
  }
  return entries
}

/** An author's post with this id. */
export async function originalOf(log: ChannelLog, sender: string, id: string): Promise<Entry | undefined> {
  const entries = await log.entriesAt(await log.tags.first(idTag(id), RIVALS))
  return entries.find(({ envelope }) => envelope.sender === sender)
}

/** The retraction that stands in for the post with this id. */
export async function retractionFor(
  amendments: Amendments,
  log: ChannelLog,
  id: string,
): Promise<Entry | undefined> {
  const entries = await log.entriesAt(await log.tags.first(retractionTag(id), RIVALS))
  return entries.find(({ envelope }) => amendments.honoured(envelope))
}

/** As `findPost`, but for a post that is gone it gives the retraction. */
export async function findPostOrRetraction(
  amendments: Amendments,
  log: ChannelLog,
  typed: string,
): Promise<Entry> {
  try {
    return await findPost(log, typed)
  } catch (error) {
    if (codeOf(error) !== 'not_found') throw error
    const id = await retractedIdStarting(log, typed)
    const retraction = id !== undefined && (await retractionFor(amendments, log, id))
    if (retraction) return retraction
    throw error
  }
}

/** By its author's counter, so that nodes agree although the last few came in another order. */
async function newestUnder(log: ChannelLog, tag: string): Promise<Entry | undefined> {
  for await (const storedSeqs of log.tags.pages(tag, { reverse: true })) {
    const entries = await log.entriesAt(storedSeqs.slice(0, RIVALS))
    return entries.sort((a, b) => byCounter(a.envelope, b.envelope)).at(-1)
  }
  return undefined
}

function byCounter(a: Envelope, b: Envelope): number {
  return a.sequence - b.sequence || (a.signature < b.signature ? -1 : 1)
}
