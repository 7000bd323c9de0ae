// Makes each form act once. A form carries a random `once`, and the same fields with the same `once` get the first answer again.
import { createHash } from 'node:crypto'
import { codeOf, RookeryError } from '../protocol/errors.js'
import { decodeText } from '../protocol/json.js'
import { LIMITS } from '../protocol/limits.js'
import type { Content, Field, Outcome } from './section.js'

/** `URLSearchParams` would replace bytes that are not UTF-8, and the node would sign the replacement. */
export function formIn(body: ArrayBuffer): URLSearchParams {
  try {
    const text = decodeText(new Uint8Array(body))
    decodeURIComponent(text)
    return new URLSearchParams(text)
  } catch {
    throw new RookeryError('malformed', 'The form is not URL-encoded UTF-8.')
  }
}

export function fieldsOf(form: URLSearchParams): Field {
  // A browser sends every line break of a form as CRLF.
  return (name) => form.get(name)?.replaceAll('\r\n', '\n') ?? ''
}

export class Submissions {
  readonly #outcomes = new Map<string, Promise<Outcome>>()

  /** Resolves to the address of the next page. A form with no `once`, as a script may send, acts each time. */
  async submit(action: string, form: URLSearchParams, act: () => Promise<Outcome>): Promise<string> {
    const fields = form.has('once') ? `${action}?${form}` : crypto.randomUUID()
    const key = createHash('sha256').update(fields).digest('base64url').slice(0, 22)
    const outcome = await (this.#outcomes.get(key) ?? this.#remember(key, act()))
    if (typeof outcome === 'string') return outcome
    return outcome.next.replace(/^[^#]*/, (page) => `${page}${page.includes('?') ? '&' : '?'}done=${key}`)
  }

  /** What the submission that the query's `done` names had to say. */
  async noticeOf(key: string | undefined): Promise<Content> {
    const outcome = await this.#outcomes.get(key ?? '')?.catch(() => undefined)
    return typeof outcome === 'object' && outcome.notice
  }

  #remember(key: string, outcome: Promise<Outcome>): Promise<Outcome> {
    this.#outcomes.set(key, outcome)
    const [oldest] = this.#outcomes.keys()
    if (this.#outcomes.size > LIMITS.rememberedForms) this.#outcomes.delete(oldest as string)
    // What was refused may be tried again, but not what may still take effect.
    outcome.catch((error) => codeOf(error) === 'outcome_unknown' || this.#outcomes.delete(key))
    return outcome
  }
}
