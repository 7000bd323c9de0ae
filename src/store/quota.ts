// Whether there is room for a write: on the disk, and within the operator's quota. A write that is
// refused here has changed nothing, which cannot be said of one that fails in LevelDB.

import { env } from '../core/env.js'
import { RookeryError } from '../protocol/errors.js'
import { LIMITS } from '../protocol/limits.js'
import type { Volume } from './volume.js'

/** The folder is measured again after this time, or once this much has been claimed. */
const FRESH_MS = 1000
const FRESH_BYTES = 256 * 1024
/** The node's own records are written until only this much is free, so that it can still start and prune. */
const LAST_FREE_BYTES = 1024 * 1024

/** What strangers send is taken only while this share of the store's room is free, and their mail takes no more than that. */
const STRANGERS_SHARE = 1 / 4

/** What the node can do without is kept only while the store takes less than this share of its room. */
const OPTIONAL_SHARE = 1 / 2

/** At the quota, compacting takes at most one part in so many of the time. */
const COMPACTING_SHARE = 10

export class Quota {
  /** In bytes. 0 is none. */
  limitBytes = 0
  /** The files of mail, which lie outside the store and count as part of it. */
  attachmentBytes = 0
  readonly #volume: Volume
  #compactedDeletions: number | undefined
  #nextCompactionAt = 0
  #used = 0
  #free = 0
  /** The bytes claimed since the folder was last measured, and since the disk was. */
  #claimed = 0
  #claimedOfDisk = 0
  #measuredAt = Number.NEGATIVE_INFINITY

  constructor(volume: Volume) {
    this.#volume = volume
  }

  /** The bytes of the store's files and the attachments, as they are now. */
  measure(): number {
    this.#used = this.#volume.usedBytes()
    this.#claimed = 0
    this.#measuredAt = env.monotonic()
    return this.#used + this.attachmentBytes
  }

  /** Gives the disk back what was deleted in some ranges. That takes room for a while, so it is not done on a full disk. */
  async reclaim(ranges: { gte: string; lt: string }[]): Promise<void> {
    for (const range of ranges) if (!this.isDiskLow()) await this.#volume.db.compact(range)
    this.measure()
  }

  isDiskLow(): boolean {
    this.#measureDisk()
    return this.#free < LIMITS.diskReserveBytes
  }

  /** Why entries and mail of this size would be refused now, if they would. */
  shortage(bytes = 0): RookeryError | undefined {
    this.#measureDisk()
    return this.#shortage(bytes, 0)
  }

  /** `held` is what strangers' mail takes already. */
  hasRoomForStranger(bytes: number, held = 0): boolean {
    const { used, room } = this.#usage()
    return held + bytes <= room * STRANGERS_SHARE && used + bytes <= room * (1 - STRANGERS_SHARE)
  }

  hasRoomForOptional(bytes: number): boolean {
    const { used, room } = this.#usage()
    return used + bytes <= room * OPTIONAL_SHARE
  }

  /**
   * `queued` is what is already waiting to be written. The disk is asked whenever nothing is.
   * @throws {RookeryError} `disk_full` or `quota_exceeded`.
   */
  claim(bytes: number, isContent: boolean, queued: number): void {
    if (queued === 0 || this.#claimedOfDisk > FRESH_BYTES) this.#measureDisk()
    if (this.#volume.db.hasFailed && this.#free < LIMITS.diskReserveBytes) throw this.#diskFull()
    const refusal = isContent
      ? this.#shortage(bytes, queued)
      : this.#free < LAST_FREE_BYTES && this.#diskFull()
    if (refusal) throw refusal
    this.#claimed += bytes
    this.#claimedOfDisk += bytes
  }

  /** Without a quota, the store's room is what the disk has left for it. */
  #usage(): { used: number; room: number } {
    const measured = this.#recentlyUsed()
    if (this.limitBytes === 0) this.#measureDisk()
    return { used: measured + this.#claimed, room: this.limitBytes || measured + this.#free }
  }

  #recentlyUsed(): number {
    if (this.#claimed > FRESH_BYTES || env.monotonic() - this.#measuredAt > FRESH_MS) this.measure()
    return this.#used + this.attachmentBytes
  }

  #measureDisk(): void {
    this.#free = this.#volume.freeBytes()
    this.#claimedOfDisk = 0
  }

  #shortage(bytes: number, queued: number): RookeryError | undefined {
    if (this.#free - queued - bytes < LIMITS.diskReserveBytes) return this.#diskFull()
    if (this.limitBytes === 0) return undefined
    if (this.#recentlyUsed() + Math.max(this.#claimed, queued) + bytes < this.limitBytes) return undefined
    void this.#reclaimAll()
    return new RookeryError(
      'quota_exceeded',
      `The store has reached its quota of ${this.limitBytes} bytes. Keep less, with "rookery join CHANNEL --keep DURATION" or "rookery mail delete", or start the node with a larger --quota.`,
    )
  }

  /** LevelDB drops deleted rows only as new ones come, and at the quota none do. */
  async #reclaimAll(): Promise<void> {
    const startedAt = env.monotonic()
    if (this.#compactedDeletions === this.#volume.db.deletions || startedAt < this.#nextCompactionAt) return
    this.#compactedDeletions = this.#volume.db.deletions
    this.#nextCompactionAt = Infinity
    // It fails only if the store has been closed.
    await this.reclaim([{ gte: '00', lt: 'ff' }]).catch(() => {})
    this.#nextCompactionAt = startedAt + COMPACTING_SHARE * (env.monotonic() - startedAt)
  }

  #diskFull(): RookeryError {
    return new RookeryError(
      'disk_full',
      `The disk that holds ${this.#volume.location} is full. Writes go on by themselves once ${LIMITS.diskReserveBytes / 2 ** 20} MiB are free.`,
    )
  }
}
