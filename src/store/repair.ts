// Builds a sound store from what can be read of a damaged one. Entries keep their storedSeqs, and
// their indexes are made afresh. One that is lost leaves a hole, and sync fetches it as a new arrival.
import { rename, rm } from 'node:fs/promises'
import { dirname } from 'node:path'
import { Level } from 'level'
import { env } from '../core/env.js'
import { codeOf } from '../protocol/errors.js'
import { CommitWatermark } from './commit-watermark.js'
import { Database, type RawLevel } from './database.js'
import { flushFolder } from './durable-file.js'
import { isRow, slotOf } from './entry-table.js'
import {
  closeLevel,
  hasLostWrites,
  markDamaged,
  markRewound,
  openLevel,
  prepareFolder,
  rewoundAt,
  successorOf,
} from './folder.js'
import { Salvage } from './salvage.js'
import { copyLog } from './salvage-log.js'
import { Store } from './store.js'
import { channelKeyOf, SEQ_LENGTH, TABLE, textKey } from './tables.js'

/** The tables that appending the entries makes again, or else the node when it starts. */
const REBUILT: string[] = [
  TABLE.entries,
  TABLE.order,
  TABLE.spans,
  TABLE.tags,
  TABLE.openings,
  TABLE.words,
  TABLE.wordsIndexed,
  TABLE.absences,
  TABLE.commits,
  TABLE.amended,
  TABLE.corrected,
  TABLE.mailTotals,
]
/** More entries than a journal holds. Readers may have seen that many of which no trace is left. */
const UNKNOWN_SEQS = 1_000_000

interface Rebuilding {
  damagedCopy: string | null
  damagedTables: string[]
  channels: { name: string; kept: number; lost: number }[]
}

/** @throws {RookeryError} `already_running`, `store_too_new` or `store_failed`. */
export async function repairStore(folder: string): Promise<Rebuilding> {
  await prepareFolder(folder)
  const successor = successorOf(folder)
  const { level, isDamaged: wasDamaged } = await openAnyhow(folder)
  let isDamaged = wasDamaged
  const channels: Rebuilding['channels'] = []
  const old = new Salvage(level)
  try {
    await rm(successor, { recursive: true, force: true })
    await copyRecords(old, successor)
    const store = await Store.open(successor)
    try {
      for (const { log } of store.logs()) {
        const lost = await copyLog(old, channelKeyOf(store.numberOf(log.name)), log)
        channels.push({ name: log.name, kept: log.count, lost })
      }
      isDamaged ||= old.sawDamage || channels.some(({ lost }) => lost > 0)
      if (isDamaged) await Promise.all(store.logs().map(({ log }) => log.skip(UNKNOWN_SEQS, 'void')))
    } finally {
      await store.close()
    }
  } catch (error) {
    await rm(successor, { recursive: true, force: true })
    throw error
  } finally {
    await closeLevel(level)
  }

  if (!isDamaged) {
    await rm(successor, { recursive: true })
    return { damagedCopy: null, damagedTables: [], channels }
  }
  const takenAt = await rewoundAt(folder)
  if (takenAt !== undefined) await markRewound(successor, takenAt)
  const damagedCopy = `${folder}.damaged-${env.now()}`
  await rename(folder, damagedCopy)
  await rename(successor, folder)
  await flushFolder(dirname(folder))
  const damagedTables = Object.entries(TABLE).flatMap(([name, table]) =>
    old.damagedRanges.has(table) && !REBUILT.includes(table) ? name : [],
  )
  return { damagedCopy, damagedTables, channels }
}

/** Without a readable list of its files, LevelDB makes a new one from the files themselves. */
async function openAnyhow(folder: string): Promise<{ level: RawLevel; isDamaged: boolean }> {
  const level = await openLevel(folder).catch(async (error) => {
    if (codeOf(error) !== 'store_damaged') throw error
    await markDamaged(folder)
    await (Level as unknown as { repair(location: string): Promise<void> }).repair(folder)
    return openLevel(folder)
  })
  const watermark = new CommitWatermark(new Database(level), folder)
  let isBehind = true
  try {
    isBehind = watermark.open()
  } catch {
    // Its own row is damaged.
  }
  watermark.close()
  return { level, isDamaged: await hasLostWrites(folder, isBehind) }
}

/** Copies all but the logs. A channel whose own record is lost is known again by its entries. */
async function copyRecords(old: Salvage, folder: string): Promise<void> {
  await prepareFolder(folder)
  const level = await openLevel(folder)
  try {
    const db = new Database(level)
    for (const table of Object.values(TABLE)) {
      // The indexes are read too, to find out whether they are damaged.
      for await (const rows of old.pages(wholeOf(table))) if (!REBUILT.includes(table)) await db.putAll(rows)
    }
    const numbers = new Set(
      (await db.all(wholeOf(TABLE.channels))).map(([, json]) => JSON.parse(json).number),
    )
    for await (const rows of old.pages(wholeOf(TABLE.entries))) {
      for (const [key, value] of rows) {
        const number = Number.parseInt(key.slice(TABLE.entries.length, -SEQ_LENGTH), 16)
        if (numbers.has(number) || !isRow(slotOf(key, value))) continue
        const name: string = JSON.parse(value).envelope.channel
        await db.putAll([[TABLE.channels + textKey(name), JSON.stringify({ name, number, joined: true })]])
        numbers.add(number)
        old.sawDamage = true
        old.damagedRanges.add(TABLE.channels)
      }
    }
  } finally {
    await closeLevel(level)
  }
}

function wholeOf(table: string): { gte: string; lt: string } {
  return { gte: table, lt: table + 'ff'.repeat(64) }
}
