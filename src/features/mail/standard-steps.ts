// The built-in checks of incoming mail. Each step can be locked, or replaced by a custom one with its name.

import { RateLimiter } from '../../core/async/rate-limiter.js'
import { env } from '../../core/env.js'
import { checkStamp } from '../../protocol/alf/hashcash.js'
import { type MailRefusal, refuse } from '../../protocol/alf/refusal.js'
import type { AlfMessage } from '../../protocol/alf/types.js'
import type { Change, Records } from '../../store/records.js'
import type { Findings } from './options.js'
import type { MailParts } from './parts.js'
import { isListed } from './settings.js'

const MINUTE_MS = 60_000

type Parts = Pick<MailParts, 'store' | 'settings' | 'steps'>

export class StandardSteps {
  readonly #parts: Parts
  readonly #replaced: Set<string>
  /** Each stamp that was taken, and by which message. */
  readonly #spent: Records<string>
  readonly #spending = new Map<string, string>()
  readonly #limiter = new RateLimiter(MINUTE_MS)

  constructor(parts: Parts) {
    this.#parts = parts
    this.#replaced = new Set(parts.steps.map(({ name }) => name.toLowerCase()))
    this.#spent = parts.store.records('stamps')
  }

  /** The stamp is checked before the signatures, which cost far more. */
  screen(message: AlfMessage): MailRefusal | undefined {
    const { to, timestamp, meta } = message
    const bits = this.#parts.settings.current.powBits
    const problem = this.#stampIsAsked() && checkStamp(meta?.pow, { to, timestamp, bits })
    return problem ? refuse('pow_required', `${bits} bits of Hashcash are asked, and ${problem}`) : undefined
  }

  /** `name` tells this message from all others. If it passes, call `release` once it is stored or refused. */
  check(message: AlfMessage, name: string, findings: Findings): MailRefusal | undefined {
    return (
      this.#lists(message, findings) ??
      this.#owner(findings) ??
      this.#rate(message, findings) ??
      this.#spend(message, name)
    )
  }

  /** The writes that mark a stamp as spent. Commit them with the mail. */
  changesFor(message: AlfMessage, name: string): Change[] {
    return this.#stampIsAsked() ? [this.#spent.putting(String(message.meta?.pow), name)] : []
  }

  release(message: AlfMessage): void {
    if (typeof message.meta?.pow === 'string') this.#spending.delete(message.meta.pow)
  }

  get asksForOwner(): boolean {
    return this.#parts.settings.current.owners.length > 0 && !this.#replaced.has('owner')
  }

  #stampIsAsked(): boolean {
    return this.#parts.settings.current.powBits > 0 && !this.#replaced.has('hashcash')
  }

  #lists({ from }: AlfMessage, { verified }: Findings): MailRefusal | undefined {
    return isListed(this.#parts.settings.current, from, verified) || this.#replaced.has('lists')
      ? undefined
      : refuse('not_allowed', `it takes no mail from ${from}`)
  }

  #owner({ owner }: Findings): MailRefusal | undefined {
    if (!this.asksForOwner || (owner?.attested && this.#parts.settings.current.owners.includes(owner.did)))
      return undefined
    return refuse(
      'owner_required',
      'it found no card of the sender with a live attestation from an owner that it accepts',
    )
  }

  /** All unsigned mail shares one allowance, so that it cannot use up the sender's that it names. */
  #rate({ from }: AlfMessage, { verified }: Findings): MailRefusal | undefined {
    if (this.#replaced.has('rate')) return undefined
    const most = this.#parts.settings.current.ratePerMinute
    const waitMs = this.#limiter.take({ most, perMs: MINUTE_MS }, env.now(), verified ? from : '')
    return waitMs > 0 ? refuse('rate_limited', `it takes ${most} mails a minute from one sender`) : undefined
  }

  #spend({ meta }: AlfMessage, name: string): MailRefusal | undefined {
    if (!this.#stampIsAsked()) return undefined
    const stamp = String(meta?.pow)
    if ((this.#spending.get(stamp) ?? this.#spent.get(stamp) ?? name) !== name) {
      return refuse('pow_spent', 'the stamp was used for another message')
    }
    this.#spending.set(stamp, name)
    return undefined
  }
}
