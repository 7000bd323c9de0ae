// The pieces of forms.
import { html } from 'hono/html'
import type { Content, Html } from '../section.js'
import { href } from './parts.js'

type Hidden = Record<string, string | number>

/**
 * `hidden` says what the form acts on. With the action it makes the form's id, by which a live update keeps the form as it
 * is, and under which the script keeps its draft.
 */
export function form(action: string, hidden: Hidden, ...content: Content[]): Html {
  const fields = Object.entries({ ...hidden, once: crypto.randomUUID() }).map(([name, value]) =>
    hiddenField(name, value),
  )
  return html`<form method="post" action="${action}" id="${href(action, hidden)}" autocomplete="off">${fields}${content}<output role="alert"></output></form>`
}

/** One that is given to `form` as content is no part of its id, and keeps the value with which the page was opened. */
export function hiddenField(name: string, value: string | number): Html {
  return html`<input type="hidden" name="${name}" value="${value}">`
}

/** A button for what cannot be undone. It first opens `question`, with a second button that acts. */
export function confirmed(action: string, hidden: Hidden, label: string, question: Content): Html {
  const asking = form(
    action,
    hidden,
    html`<p>${question}</p><button class="danger">Yes, ${label.toLowerCase()}</button>`,
  )
  return html`<details class="confirm" name="confirm" id="confirm-${href(action, hidden)}"><summary>${label}</summary>${asking}</details>`
}

/** Keeps a form that is seldom used out of the way. */
export function folded(label: string, content: Content): Html {
  return html`<details class="folded" id="folded-${label}"><summary>${label}</summary>${content}</details>`
}

export function composer(label: Content, button: string): Html {
  return html`<div class="composer"><label><span>${label}</span><textarea name="text" rows="2" required></textarea></label><button>${button}</button></div>`
}
