import type { VerifiedEntry } from '../protocol/swarmrelay/entry.js'
import type { Batch, Database } from './database.js'
import { TABLE } from './tables.js'

const REMEMBERED_HEADS = 256

/** Each author's highest sequence in a channel. It outlives the entries, so that no counter is used twice. */
export class AuthorIndex {
  readonly #db: Database
  readonly #prefix: string
  /** The heads of some recent authors, and of all who have an entry in the queue. */
  readonly #recent = new Map<string, number>()

  constructor(db: Database, channelKey: string) {
    this.#db = db
    this.#prefix = TABLE.authors + channelKey
  }

  /** Stored or queued; -1 if there is none. */
  headOf(publicKey: string): number {
    return this.#recent.get(publicKey) ?? this.#storedHeadOf(publicKey)
  }

  /** Whether a sequence is known to be new, without asking the disk. */
  isAhead(publicKey: string, sequence: number): boolean {
    return sequence > (this.#recent.get(publicKey) ?? Infinity)
  }

  /** The public keys of all who have posted. */
  async all(): Promise<string[]> {
    const keys = await this.#db.keys({ gte: this.#prefix, lt: this.#prefix + 'ff'.repeat(33) })
    return keys.map((key) => key.slice(this.#prefix.length))
  }

  queued({ senderPublicKey, envelope }: VerifiedEntry): void {
    this.#recent.set(senderPublicKey, Math.max(this.headOf(senderPublicKey), envelope.sequence))
  }

  stage(batch: Batch, entries: VerifiedEntry[]): void {
    const heads = new Map<string, number>()
    for (const { envelope, senderPublicKey } of entries)
      heads.set(senderPublicKey, Math.max(heads.get(senderPublicKey) ?? -1, envelope.sequence))
    for (const [publicKey, head] of heads)
      if (head > this.#storedHeadOf(publicKey)) batch.put(this.#prefix + publicKey, String(head))
  }

  /** Frees memory. Call it only while no entry is queued. */
  trim(): void {
    if (this.#recent.size > REMEMBERED_HEADS) this.#recent.clear()
  }

  #storedHeadOf(publicKey: string): number {
    return Number(this.#db.get(this.#prefix + publicKey) ?? -1)
  }
}
