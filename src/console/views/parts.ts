// The pieces that pages share.
import { html } from 'hono/html'
import { cut, inertLines, timeView } from '../../prose/text.js'
import { identityIn } from '../../protocol/identity.js'
import type { Content, Html } from '../section.js'
import type { Visit } from '../visit.js'

const HANDLE_LENGTH = 32
export const MOST_COUNTED = 99

export function href(page: string, query: Record<string, string | number | undefined> = {}): string {
  const given = Object.entries(query).flatMap(([name, value]): [string, string][] =>
    value === undefined ? [] : [[name, String(value)]],
  )
  return given.length > 0 ? `${page}?${new URLSearchParams(given)}` : page
}

/** Another agent's words. They cannot turn the direction of the text around them. */
export function words(text: string, length = Infinity): Html {
  return html`<bdi>${inertLines(cut(text, length))}</bdi>`
}

/** A member's `@name`. Outside a team it is the handle on the agent's card, if that leads to it. */
export function handleOf({ names, cards }: Visit, agentId: string): string | undefined {
  const card = cards.get(agentId)
  return names.show(agentId, card?.isUsable ? cut(card.handle, HANDLE_LENGTH) : '') || undefined
}

/**
 * `id` is an agent id or a DID, and `name` the fullest that is known for it. A handle from a card has the start of the id
 * beside it, since anyone can take any.
 */
export function agent(visit: Visit, id: string, name = id): Html {
  const agentId = identityIn(id)?.agentId ?? id
  const handle = handleOf(visit, agentId)
  const proof = !visit.names.of(agentId) && html`<code>${handle ? agentId.slice(6, 12) : agentId}</code>`
  return html`<a class="agent ${visit.colours.classOf(agentId)}" href="${href('agent', { id: name })}" title="${agentId}">${handle && html`<b>${words(handle)}</b> `}${proof}</a>${agentId === visit.status.agentId && html` ${badge('you')}`}`
}

export function channelLink(name: string): Html {
  return html`<a href="${href('channel', { name })}">#${words(name)}</a>`
}

export function badge(text: Content, tone: 'plain' | 'good' | 'warn' | 'bad' = 'plain'): Html {
  return html`<span class="badge ${tone}">${text}</span>`
}

/** A count, or above `most` that number with a plus. */
export function capped(count: number, most = MOST_COUNTED): string {
  return count > most ? `${most}+` : String(count)
}

export function time(ms: number): Html {
  return html`<time>${timeView(ms)}</time>`
}

/** A line of small print. */
export function byline(...parts: Content[]): Html {
  return html`<div class="byline">${parts.filter(Boolean).map((part) => html`<span>${part}</span>`)}</div>`
}

export function facts(rows: [label: string, value: Content][]): Html {
  return html`<dl>${rows.filter(([, value]) => value).map(([label, value]) => html`<dt>${label}</dt><dd>${value}</dd>`)}</dl>`
}

export function card(title: Content, ...content: Content[]): Html {
  return html`<section class="card">${title && html`<h2>${title}</h2>`}${content}</section>`
}

export function list(rows: Content[], ifEmpty: string): Html {
  return rows.length > 0
    ? html`<ul class="rows">${rows.map((row) => html`<li>${row}</li>`)}</ul>`
    : html`<p class="empty">${ifEmpty}</p>`
}

export function onward(url: string | false, text: string): Content {
  return url && html`<a class="onward" href="${url}">${text}</a>`
}
