// Copies one channel out of a damaged store, with each entry at the storedSeq that it had.
import { isRefusal } from '../protocol/errors.js'
import { LIMITS } from '../protocol/limits.js'
import { checkEntry, type VerifiedEntry } from '../protocol/swarmrelay/entry.js'
import type { ChannelLog } from './channel-log.js'
import { type Hole, isRow, slotOf } from './entry-table.js'
import { placeOf } from './order-index.js'
import type { Salvage } from './salvage.js'
import { seqKey, TABLE, under } from './tables.js'

interface Survey {
  /** In order, the storedSeqs that hold an entry, according to the table of entries or to its index. */
  storedSeqs: number[]
  voids: Hole[]
  tip: number
  /** How many of them the index knows. */
  indexed: number
}

/** Resolves to the number of entries that are lost. */
export async function copyLog(old: Salvage, channelKey: string, log: ChannelLog): Promise<number> {
  const { storedSeqs, voids, tip, indexed } = await survey(old, channelKey)
  const identities = new Set<string>()
  let entries: VerifiedEntry[] = []
  let bytes = 0

  async function flush(): Promise<void> {
    await log.append(entries)
    entries = []
    bytes = 0
    identities.clear()
  }

  async function skipTo(last: number): Promise<void> {
    if (log.tip + entries.length >= last) return
    await flush()
    for (const hole of voids.filter((each) => each.first > log.tip && each.last <= last)) {
      if (hole.first - 1 > log.tip) await log.skip(hole.first - 1 - log.tip, 'removed')
      await log.skip(hole.last - log.tip, 'void')
    }
    if (last > log.tip) await log.skip(last - log.tip, 'removed')
  }

  for (const storedSeq of storedSeqs) {
    const entry = entryIn(old.get(TABLE.entries + channelKey + seqKey(storedSeq)))
    // If the record of a removal is lost, an entry that came back since is there twice.
    if (!entry || identities.has(entry.identity) || log.holds(entry)) continue
    await skipTo(storedSeq - 1)
    entries.push(entry)
    identities.add(entry.identity)
    bytes += entry.wire.length
    if (bytes > LIMITS.commitBytes) await flush()
  }
  await flush()
  await skipTo(tip)
  if (indexed !== log.count) old.sawDamage = true
  return storedSeqs.length - log.count
}

/** Its signature was checked when it was stored, and it has passed its checksum since. */
function entryIn(value: string | undefined): VerifiedEntry | undefined {
  const entry = value?.startsWith('{') ? checkEntry(JSON.parse(value)) : undefined
  return entry && !isRefusal(entry) ? (entry as VerifiedEntry) : undefined
}

async function survey(old: Salvage, channelKey: string): Promise<Survey> {
  const storedSeqs = new Set<number>()
  for await (const rows of old.pages(under(TABLE.order + channelKey))) {
    for (const place of rows.map(([, value]) => placeOf(value)))
      if ('storedSeq' in place) storedSeqs.add(place.storedSeq)
  }
  const indexed = storedSeqs.size
  const voids = new Map<number, Hole>()
  let tip = 0
  for await (const rows of old.pages(under(TABLE.entries + channelKey))) {
    for (const slot of rows.map((pair) => slotOf(...pair))) {
      if (isRow(slot)) storedSeqs.add(slot.storedSeq)
      else tip = Math.max(tip, slot.last)
      if (!isRow(slot) && slot.why === 'void') voids.set(slot.first, slot)
    }
  }
  const sorted = [...storedSeqs].sort((a, b) => a - b)
  return {
    storedSeqs: sorted,
    voids: [...voids.values()].sort((a, b) => a.first - b.first),
    tip: Math.max(tip, sorted.at(-1) ?? 0),
    indexed,
  }
}
