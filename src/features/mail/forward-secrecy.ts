// Keeps this agent's waiting mail sealed to a prekey that its recipient still has. A mail never goes down from level 3.
import type { Core } from '../../core/core.js'
import { prekeyIn } from '../../protocol/alf/prekey.js'
import { seal } from '../../protocol/alf/sealing.js'
import type { AlfMessage } from '../../protocol/alf/types.js'
import type { Outgoing, Secrecy } from './outbox.js'
import type { MailParts } from './parts.js'

type Parts = Pick<Core, 'key' | 'directory' | 'finder'> & Pick<MailParts, 'outbox' | 'http'>

export class ForwardSecrecy {
  readonly #parts: Parts

  constructor(parts: Parts) {
    this.#parts = parts
  }

  /** For a new mail that should have level 3. Undefined if it is known that it cannot, and need not. */
  planFor({ to, stop }: Pick<Outgoing, 'to' | 'stop'>, isRequired: boolean): Secrecy | undefined {
    // Over HTTP, no newer record would come once this one is out of date.
    if (!isRequired && this.#isOffMesh(stop)) return undefined
    const record = this.#parts.directory.get(to)?.record
    const prekey = prekeyIn(record)
    return prekey || isRequired || !record ? { prekey, isRequired } : undefined
  }

  /** Whether a mail that was sealed at level 3 should be sealed again, to a newer prekey. One that a mailbox holds is left while it may still open. */
  isOutdated({ to, own }: Outgoing): boolean {
    const { prekey, isRefused } = own?.secrecy ?? {}
    const newest = prekeyIn(this.#parts.directory.get(to)?.record) ?? prekey
    return prekey !== undefined && newest !== prekey && (isRefused || own?.sent.state === 'queued')
  }

  /** Call it before a mail leaves. Resolves to whether it may. */
  async prepare(item: Outgoing): Promise<boolean> {
    const { directory, finder, outbox } = this.#parts
    const { to, stop, own } = item
    if (!own?.secrecy || (own.secrecy.prekey && !this.isOutdated(item))) return true
    const { isRequired } = own.secrecy
    const offered = (): string | undefined => prekeyIn(directory.get(to)?.record)
    if (isRequired && !offered()) await finder.refresh(to)
    const prekey = offered()
    if (prekey) await this.#sealTo(prekey, item)
    // Once a copy may have left at level 2, the mail must never be reported as level 3.
    else if (!isRequired) await outbox.changeSecrecy(item, undefined)
    else if (directory.get(to) || this.#isOffMesh(stop)) {
      const message = `${to} offers no prekey, so mail to it can have level 2 at most, which has no forward secrecy.`
      await outbox.finish(item, { reason: 'policy_unmet', message })
    } else
      outbox.noteObstacle(
        [item],
        'not_found',
        `No record of ${to} has been found, and level 3 needs its prekey.`,
      )
    return prekey !== undefined || !isRequired
  }

  async #sealTo(prekey: string, item: Outgoing): Promise<void> {
    const { key, outbox } = this.#parts
    const [stored] = await outbox.queue.withWires([item])
    if (!stored) return
    const message: AlfMessage = JSON.parse(stored.wire)
    const payload = outbox.payloadOf(item, message.payload)
    const { messageKey, ...sealed } = seal({ ...message, payload }, 3, key, { prekey })
    const isRequired = item.own?.secrecy?.isRequired === true
    await outbox.changeSecrecy(item, { prekey, isRequired, messageKey }, sealed)
  }

  #isOffMesh(stop: string): boolean {
    return this.#parts.http.knows(stop) && !this.#parts.finder.isConnected(stop)
  }
}
