// What this agent's own mail says, and to whom it has written. The outbox has what became of each mail.
import type { AlfPayload } from '../../protocol/alf/types.js'
import { unwrap } from '../../protocol/alf/wrappers.js'
import type { Json } from '../../protocol/json.js'
import { type Change, numberKey, type Records } from '../../store/records.js'
import type { Store } from '../../store/store.js'
import { type Filed, type Found, MailIndex } from './mail-index.js'
import type { Outbox } from './outbox.js'
import type { SentMail } from './reports.js'

export interface SentText extends Filed {
  id: string
}

/** The name in `mailTotals` that says that the mail which format 1 has sent is filed here too. */
const FILED = 'sentFiled'

export class SentTexts {
  readonly index: MailIndex<SentText>
  readonly #store: Store
  readonly #outbox: Outbox
  readonly #texts: Records<string>
  readonly #correspondents: Records<true>

  constructor(store: Store, outbox: Outbox) {
    this.index = new MailIndex(store, 'sentTexts', (text) => text)
    this.#store = store
    this.#outbox = outbox
    this.#texts = store.texts('sentTexts')
    this.#correspondents = store.records('correspondents')
    outbox.queue.onAdded(({ own }) => own && this.index.grow(own.serial))
  }

  async load(): Promise<void> {
    const [newest] = await this.#outbox.newest(Number.MAX_SAFE_INTEGER, 1)
    this.index.tip = newest?.serial ?? 0
  }

  /** Format 1 kept no text, so its mail can be found only by its subject, its recipient and its thread. */
  async fileEarlierMail(): Promise<void> {
    const totals = this.#store.records<true>('mailTotals')
    if (totals.get(FILED)) return
    const texts = this.#store.records<SentText>('sentTexts')
    for (
      let page = await this.#outbox.page(0);
      page.mails.length > 0;
      page = await this.#outbox.page(page.next)
    ) {
      const changes = page.mails.flatMap((sent) => {
        const name = numberKey(this.#outbox.serialOf(sent.id) ?? 0)
        const isEarlier = sent.level === undefined && !texts.get(name)
        return [
          this.#correspondents.putting(sent.to, true),
          ...(isEarlier ? [texts.putting(name, textOf(sent))] : []),
        ]
      })
      await this.#store.commit(changes)
    }
    await totals.put(FILED, true)
  }

  hasWrittenTo(did: string): boolean {
    return this.#correspondents.get(did) === true
  }

  /**
   * A wrapper's content is not kept, since that is another mail, which could then not be deleted.
   * Nor is any in a store that is filling up, so that sending mail never uses up the quota.
   */
  adding(serial: number, sent: SentMail, payload: AlfPayload): Change[] {
    const isWrapper = payload.meta?.wrapper && unwrap(payload).length > 0
    const filenames = payload.attachments?.map(({ filename }) => filename) ?? []
    const rowWith = (content: Json): string => JSON.stringify({ ...textOf(sent), content, filenames })
    const whole = rowWith(isWrapper ? null : payload.content)
    const text = this.#store.quota.hasRoomForOptional(Buffer.byteLength(whole)) ? whole : rowWith(null)
    return [this.#texts.putting(numberKey(serial), text), this.#correspondents.putting(sent.to, true)]
  }

  async find(id: string): Promise<Found<SentText> | undefined> {
    const [row] = await this.index.rowsAt([this.#outbox.serialOf(id) ?? 0])
    return row && this.index.parse(row)
  }

  async withContent(sent: SentMail): Promise<SentMail> {
    const { content = null, filenames = [] } = (await this.find(sent.id))?.stored ?? {}
    return { ...sent, ...(content !== null && { content }), ...(filenames.length > 0 && { filenames }) }
  }

  /** One that is still in the outbox is no longer sent. */
  async delete(mails: Found<SentText>[]): Promise<void> {
    const forgetting = await this.#outbox.forgetting(
      mails.map(({ stored }) => stored.id),
      this.#store.eraser,
    )
    await this.index.erase(mails, forgetting)
  }
}

function textOf({ id, to, threadId, subject, sentAt }: SentMail): SentText {
  return { id, agent: to, threadId, subject, content: null, filenames: [], at: sentAt }
}
