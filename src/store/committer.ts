import { nextTurn, sleep } from '../core/env.js'
import { codeOf, messageOf, RookeryError, stopped } from '../protocol/errors.js'
import { LIMITS } from '../protocol/limits.js'
import type { Batch } from './database.js'
import type { Quota } from './quota.js'
import type { Volume } from './volume.js'

const ROOM_POLL_MS = 500

/** Something in memory that mirrors the disk, and so must change only after a flush. */
export interface Mirror {
  /** Adds its own records to a batch that is about to be written. */
  seal(batch: Batch): void
  /** The batch is on disk. */
  publish(): void
  /** Housekeeping, while nothing else writes. If it fails, all is as it was. */
  tidy(): Promise<void>
}

export interface Write {
  bytes: number
  /** True for entries and mail, and false for the records that a node needs in order to run. */
  isContent?: boolean
  mirror?: Mirror
  stage(batch: Batch): void
}

export interface CommitListeners {
  /** Hears of each flush, before the writers do. */
  onFlush(): void
  /** Hears of a failure that stops no write. */
  onError(error: unknown): void
}

interface QueuedWrite {
  write: Write
  resolve(): void
  reject(error: RookeryError): void
}

/** Whether the store refused a write only for now, so that work which runs by itself should try again. */
export function isRefusedForNow(error: unknown): boolean {
  return codeOf(error) === 'busy' || codeOf(error) === 'disk_full'
}

/** Group commit: all that arrives during one flush is written by the next, in order, as one batch. */
export class Committer {
  readonly #quota: Quota
  readonly #volume: Volume
  readonly #listeners: CommitListeners
  #queue: QueuedWrite[] = []
  #unflushedBytes = 0
  #flushing: Promise<void> | undefined
  #refusal: RookeryError | undefined
  #waitsForRoom = true

  constructor(volume: Volume, quota: Quota, listeners: CommitListeners) {
    this.#quota = quota
    this.#volume = volume
    this.#listeners = listeners
  }

  get unflushedBytes(): number {
    return this.#unflushedBytes
  }

  /**
   * Resolves once the write, and every earlier one, is on disk.
   * @throws {RookeryError} at once, with nothing queued, if the store is busy, full, failed or closed.
   */
  commit(write: Write): Promise<void> {
    if (this.#refusal) throw this.#refusal
    if (this.#unflushedBytes + write.bytes > LIMITS.unflushedBytes) {
      throw new RookeryError(
        'busy',
        'Too much is waiting to be written. Await earlier posts, then try again.',
      )
    }
    this.#quota.claim(write.bytes, write.isContent === true, this.#unflushedBytes)
    this.#unflushedBytes += write.bytes
    return new Promise((resolve, reject) => {
      this.#queue.push({ write, resolve, reject })
      this.#flushing ??= this.#flushAll()
    })
  }

  /** Calls a listener from inside a flush. The write is on disk by then, so nothing that the listener throws may fail it. */
  notify(listener: () => void): void {
    try {
      listener()
    } catch (error) {
      this.#listeners.onError(error)
    }
  }

  stopWaiting(): void {
    this.#waitsForRoom = false
  }

  /** Refuses new writes, and finishes those that are queued. */
  async close(): Promise<void> {
    this.#refusal ??= stopped()
    this.stopWaiting()
    await this.#flushing
  }

  async #flushAll(): Promise<void> {
    // Lets the rest of this turn's writes join the first batch.
    await nextTurn()
    while (this.#queue.length > 0) {
      const group = this.#takeGroup()
      await this.#flush(group).catch((error) => this.#fail(group, error))
    }
    this.#flushing = undefined
  }

  #takeGroup(): QueuedWrite[] {
    let bytes = 0
    const last = this.#queue.findIndex(({ write }) => {
      bytes += write.bytes
      return bytes >= LIMITS.commitBytes
    })
    return this.#queue.splice(0, last === -1 ? this.#queue.length : last + 1)
  }

  async #flush(group: QueuedWrite[]): Promise<void> {
    const batch = this.#volume.db.batch()
    const mirrors = new Set(group.flatMap(({ write }) => write.mirror ?? []))
    for (const { write } of group) write.stage(batch)
    for (const mirror of mirrors) mirror.seal(batch)
    this.#volume.seal(batch)
    await batch.write({ sync: true }).catch(() => this.#writeAgain(batch))
    this.#volume.committed()

    for (const mirror of mirrors) mirror.publish()
    this.notify(this.#listeners.onFlush)
    for (const { write, resolve } of group) {
      this.#unflushedBytes -= write.bytes
      resolve()
    }
    for (const mirror of mirrors) await mirror.tidy().catch(this.#listeners.onError)
  }

  /** A batch that met a full disk waits for room. It cannot be refused, since its writers have already changed what they hold in memory. */
  async #writeAgain(batch: Batch): Promise<void> {
    for (;;) {
      while (this.#quota.isDiskLow() && this.#waitsForRoom) await sleep(ROOM_POLL_MS)
      try {
        await this.#volume.db.reopen()
        return await batch.write({ sync: true })
      } catch (error) {
        if (!this.#quota.isDiskLow() || !this.#waitsForRoom) throw error
      }
    }
  }

  #fail(group: QueuedWrite[], cause: unknown): void {
    const message = `The store cannot be written (${messageOf(cause)}). Mend that, then restart the node.`
    this.#refusal =
      cause instanceof RookeryError ? cause : new RookeryError('store_failed', message, { cause })
    for (const { reject } of group.concat(this.#queue)) reject(this.#refusal)
    this.#queue = []
  }
}
