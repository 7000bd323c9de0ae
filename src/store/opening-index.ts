// Which channels hold the opening of a poll or a task, so that finding one by its id does not read every channel.
import { ledgerEntryOf } from '../protocol/ledger/subject.js'
import type { Envelope } from '../protocol/swarmrelay/envelope.js'
import { openingTag, UNFINISHED_TAG } from '../protocol/tags.js'
import type { Batch, Database } from './database.js'
import { seqKey, TABLE, textKey, under } from './tables.js'
import type { TagIndex } from './tag-index.js'

/** This row says that the index covers every entry. No tag starts with a NUL. */
const COMPLETE_KEY = `${TABLE.openings}00`
/** A look-up that finds this many openings is too broad for the index to help. */
const MOST_OPENINGS = 64

interface Channel {
  name: string
  tags: TagIndex
}

export class OpeningIndex {
  readonly #db: Database

  constructor(db: Database) {
    this.#db = db
  }

  /** Whether this index, and `UNFINISHED_TAG`, cover every entry. An older store on a full disk has neither. */
  get isComplete(): boolean {
    return this.#db.get(COMPLETE_KEY) !== undefined
  }

  stage(batch: Batch, channel: string, envelope: Envelope, storedSeq: number): void {
    const tag = openingTagOf(envelope)
    if (tag) batch.put(keyOf(tag, channel, storedSeq), channel)
  }

  unstage(batch: Batch, channel: string, envelope: Envelope, storedSeq: number): void {
    const tag = openingTagOf(envelope)
    if (tag) batch.del(keyOf(tag, channel, storedSeq))
  }

  /** The channels with an opening whose tag starts so. Undefined if any channel may have one. */
  async channelsWith(tagStart: string): Promise<string[] | undefined> {
    if (!this.isComplete) return undefined
    const rows = await this.#db.all(under(TABLE.openings + textKey(tagStart)), MOST_OPENINGS)
    return rows.length < MOST_OPENINGS ? [...new Set(rows.map(([, channel]) => channel))] : undefined
  }

  /** Fills this index and `UNFINISHED_TAG` from the channels' tags, reading no entry. Nothing else may write meanwhile. */
  async build(channels: Channel[]): Promise<void> {
    for (const { name, tags } of channels) {
      for (const kind of ['poll', 'task'] as const) {
        for await (const page of tags.starting(openingTag({ kind, id: '' }))) {
          const batch = this.#db.batch()
          for (const { tag, storedSeq } of page) {
            batch.put(keyOf(tag, name, storedSeq), name)
            if (kind === 'task') tags.stage(batch, UNFINISHED_TAG, storedSeq)
          }
          await batch.write({ sync: true })
        }
      }
    }
    const batch = this.#db.batch()
    batch.put(COMPLETE_KEY, '')
    await batch.write()
  }
}

function openingTagOf(envelope: Envelope): string | undefined {
  const entry = ledgerEntryOf(envelope)
  return entry?.role === 'opening' ? openingTag(entry) : undefined
}

function keyOf(tag: string, channel: string, storedSeq: number): string {
  return `${TABLE.openings}${textKey(tag)}00${textKey(channel)}00${seqKey(storedSeq)}`
}
