// Refusals, in the owner's words.
import { html } from 'hono/html'
import { identityIn } from '../../protocol/identity.js'
import type { Page } from '../section.js'
import type { Visit } from '../visit.js'
import { card, handleOf, words } from './parts.js'

const AGENT = /\b(?:did:key:z6Mk\w{44}|agent_[0-9a-f]{16})\b/g
/** An operation's input that is wrong, as in `closesInMs: expected a number from 1`. */
const WRONG_INPUT = /^([a-z][A-Za-z]*?)(?:Ms)?(?:\.\w+)*: (missing$|expected )?/

/** Says which field is wrong in a whole sentence, and calls agents by their names. */
export function sentenceOf(visit: Visit, message: string): string {
  const named = message.replace(AGENT, (id) => handleOf(visit, identityIn(id)?.agentId ?? id) ?? id)
  const [start, input, fault] = WRONG_INPUT.exec(named) ?? []
  if (!start || !input) return named
  const field = input.replace(/[A-Z]/g, (letter) => ` ${letter.toLowerCase()}`)
  const rest = named.slice(start.length).replace(/\.$/, '')
  if (fault === 'missing') return `The ${field} is missing.`
  return fault ? `For the ${field}, give ${rest}.` : `The ${field} will not do: ${rest}.`
}

/** What was typed is shown again, so that it is not lost. */
export function errorPage(visit: Visit, message: string, form?: URLSearchParams): Page {
  const typed = ['title', 'subject', 'text'].flatMap((name) => form?.get(name) || []).join('\n\n')
  const kept = typed && html`<label>What you wrote<textarea rows="6" readonly>\n${typed}</textarea></label>`
  return {
    title: 'That did not work',
    body: card(false, html`<p role="alert">${words(sentenceOf(visit, message))}</p>`, kept),
    isStill: form !== undefined,
  }
}
