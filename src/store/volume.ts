// What a store is kept on. A real node's is a folder, and the simulator's is in memory.
import { readdirSync, type StatsFs, statfsSync, statSync } from 'node:fs'
import { join } from 'node:path'
import { env, type Timer } from '../core/env.js'
import { RookeryError } from '../protocol/errors.js'
import { type Birth, establishBirth, recordBirth } from './birth.js'
import { CommitWatermark } from './commit-watermark.js'
import { type Batch, Database, damaged, type RawLevel } from './database.js'
import {
  closeLevel,
  doesNotOpen,
  forgetRewind,
  hasLostWrites,
  openLevel,
  prepareFolder,
  rewoundAt,
} from './folder.js'
import { raiseFormat } from './format.js'

/** BIRTH is replaced this long after a write, so that a copy from before the write no longer fits. */
const BIRTH_RECORD_MS = 10_000

export interface Volume {
  /** What messages call it. */
  readonly location: string
  readonly db: Database
  readonly birth: Birth
  /** Set if it was restored from a backup, until `forget` is called. */
  readonly rewind?: { takenAt: number; forget(): Promise<void> }
  usedBytes(): number
  freeBytes(): number
  /** Adds its own records to a batch that is about to be written. */
  seal(batch: Batch): void
  /** That batch is on disk. */
  committed(): void
  close(): Promise<void>
}

/** Some network and FUSE file systems report no size at all. They are taken to have room until a write fails. */
export function freeBytesOf({ bavail, bsize, blocks }: StatsFs): number {
  return blocks === 0 ? Infinity : bavail * bsize
}

/** @throws {RookeryError} `already_running`, `store_too_new`, `store_damaged` or `store_failed`. */
export async function openFolder(folder: string): Promise<Volume> {
  await prepareFolder(folder)
  const level = await openLevel(folder)
  const db = new Database(level)
  const watermark = new CommitWatermark(db, level.location)
  try {
    if (await hasLostWrites(folder, watermark.open())) throw damaged('its newest writes are missing')
    await raiseFormat(folder)
    const takenAt = await rewoundAt(folder)
    const birth = await establishBirth(folder, takenAt !== undefined)
    const rewind =
      takenAt === undefined ? undefined : { takenAt, forget: (): Promise<void> => forgetRewind(folder) }
    return { db, birth, rewind, ...upkeepOf(level, watermark, birth) }
  } catch (cause) {
    watermark.close()
    await closeLevel(level)
    throw cause instanceof RookeryError ? cause : doesNotOpen(folder, cause)
  }
}

function upkeepOf(level: RawLevel, watermark: CommitWatermark, birth: Birth): Omit<Volume, 'db' | 'birth'> {
  const { location } = level
  const sizeOf = (name: string): number =>
    statSync(join(location, name), { throwIfNoEntry: false })?.size ?? 0
  let timer: Timer | undefined
  let recording: Promise<unknown> = Promise.resolve()

  function renewBirth(): Promise<unknown> {
    env.clearTimer(timer)
    timer = undefined
    // If it fails, as on a full disk, the last record still holds.
    recording = recording.then(() => recordBirth(location, birth)).catch(() => {})
    return recording
  }

  return {
    location,
    usedBytes: () => readdirSync(location).reduce((sum, name) => sum + sizeOf(name), 0),
    freeBytes: () => freeBytesOf(statfsSync(location)),
    seal: (batch) => watermark.seal(batch),
    committed(): void {
      watermark.publish()
      timer ??= env.setTimeout(renewBirth, BIRTH_RECORD_MS).unref()
    },
    async close(): Promise<void> {
      watermark.close()
      await renewBirth()
      await closeLevel(level)
    },
  }
}
