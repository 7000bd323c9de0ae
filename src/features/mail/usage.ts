// How much room the inbox takes, where that is limited: its attachments count toward the quota, and strangers have a share.
import type { Change, Records } from '../../store/records.js'
import type { Store } from '../../store/store.js'
import type { StoredMail } from './inbox.js'

interface Totals {
  attachmentBytes: number
  strangerBytes: number
}

const TOTALS = 'inbox'

type Counted = Pick<StoredMail, 'attachments' | 'strangerBytes'>

export class InboxUsage {
  readonly #store: Store
  readonly #table: Records<Totals>
  #totals: Totals = { attachmentBytes: 0, strangerBytes: 0 }

  constructor(store: Store) {
    this.#store = store
    this.#table = store.records('mailTotals')
  }

  /** A store of format 1 has no totals, nor has one that was repaired. Its mail is then counted. */
  async load(mails: Records<StoredMail>): Promise<void> {
    const saved = this.#table.get(TOTALS)
    if (saved) return void this.#set(saved)
    for await (const rows of mails.pages('')) for (const [, mail] of rows) this.#set(this.#after([mail], []))
    // If the store takes no writes, they are counted again at the next start.
    await this.#table.put(TOTALS, this.#totals).catch(() => {})
  }

  hasRoomForStranger(bytes: number): boolean {
    return this.#store.quota.hasRoomForStranger(bytes, this.#totals.strangerBytes)
  }

  /** Commit it with the mails that come and go. It counts them when it is staged, so a refused commit counts nothing. */
  counting(added: Counted[], removed: Counted[]): Change {
    return {
      bytes: 0,
      stage: (batch): void => {
        this.#set(this.#after(added, removed))
        this.#table.putting(TOTALS, this.#totals).stage(batch)
      },
    }
  }

  #after(added: Counted[], removed: Counted[]): Totals {
    const totals = { ...this.#totals }
    for (const [sign, mails] of [
      [1, added],
      [-1, removed],
    ] as const) {
      for (const { attachments, strangerBytes = 0 } of mails) {
        totals.strangerBytes += sign * strangerBytes
        for (const { state, size } of attachments)
          if (state === 'imported') totals.attachmentBytes += sign * (size ?? 0)
      }
    }
    return totals
  }

  #set(totals: Totals): void {
    this.#store.quota.attachmentBytes += totals.attachmentBytes - this.#totals.attachmentBytes
    this.#totals = totals
  }
}
