// Recognises an entry, a poll bundle, an ALF message or a card by its shape, and verifies it.

import { readConfig } from '../node/home/config.js'
import { demandKey } from '../node/home/key-file.js'
import { parseStrictJson } from '../protocol/alf/strict-json.js'
import { type CardVerdict, verifyCard } from '../protocol/alf/verify-card.js'
import { type MessageVerdict, verifyMessage } from '../protocol/alf/verify-message.js'
import type { SigningKey } from '../protocol/ed25519.js'
import { isRefusal } from '../protocol/errors.js'
import { isJsonObject } from '../protocol/json.js'
import { verifyBundle } from '../protocol/polls/bundle.js'
import type { BundleVerdict } from '../protocol/polls/reports.js'
import { type Verdict, verifyEntry } from '../protocol/swarmrelay/verify.js'

export type AnyVerdict = Verdict | BundleVerdict | CardVerdict | MessageVerdict

/** ALF's verifiers read the text, since parsing hides a repeated name. */
export interface Sample {
  value: unknown
  text: string
}

export class Verifier {
  readonly #home: string
  readonly #flags: { at?: number; network?: string }
  #recipient: Promise<[SigningKey, string]> | undefined

  constructor(home: string, flags: { at?: number; network?: string }) {
    this.#home = home
    this.#flags = flags
  }

  /** @throws {RookeryError} `no_key` for mail, in a home with no key. */
  async verdictOn({ value, text }: Sample): Promise<AnyVerdict> {
    const { at, network } = this.#flags
    if (!isJsonObject(value) || 'envelope' in value) return verifyEntry(value)
    if ('bundle' in value) return verifyBundle(value)
    if ('from' in value || ('payload' in value && !('sender' in value))) {
      this.#recipient ??= Promise.all([
        demandKey(this.#home),
        network ?? readConfig(this.#home).then((config) => config.network),
      ])
      return verifyMessage(text, ...(await this.#recipient), at)
    }
    // `rookery card` and `rookery resolve` print the card as a member.
    const card = 'handle' in value ? value : value.card
    if (card === undefined)
      return {
        valid: false,
        reason: 'malformed',
        message: 'not an entry, a poll bundle, an ALF message or a card',
      }
    const strict = parseStrictJson(text)
    return isRefusal(strict)
      ? { valid: false, reason: strict.reason, message: strict.message }
      : verifyCard(card, at)
  }
}
