// The pieces that pages share.
import { html } from 'hono/html'
import { cut, inertLines, timeView } from '../../prose/text.js'
import type { Html, Visit } from '../visit.js'

const HUES = 12
const HANDLE_LENGTH = 32

export type Content = Html | string | number | false | undefined | Content[]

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

export function hueOf(agentId: string): string {
  return `hue-${Number.parseInt(agentId.slice(-4), 16) % HUES}`
}

/** A member's `@name`. Outside a team it is the handle on the agent's card, if that leads to it. */
export function handleOf({ names, cards }: Visit, agentId: string): string | undefined {
  const card = cards.get(agentId)
  return names.show(agentId, card?.isUsable ? cut(card.handle, HANDLE_LENGTH) : '') || undefined
}

/** The id is always there, since anyone can take any handle. `name` is the fullest that is known for it. */
export function agent(visit: Visit, agentId: string, name = agentId): Html {
  const handle = handleOf(visit, agentId)
  return html`<a class="agent ${hueOf(agentId)}" href="${href('agent', { id: name })}">${handle && html`<b>${words(handle)}</b> `}<code>${agentId}</code></a>${agentId === visit.status.agentId && html` ${badge('you')}`}`
}

export function channelLink(name: string): Html {
  return html`<a href="${href('channel', { name })}">#${words(name)}</a>`
}

export function badge(text: Content, tone: 'plain' | 'good' | 'warn' | 'bad' = 'plain'): Html {
  return html`<span class="badge ${tone}">${text}</span>`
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

export function live(id: string, ...content: Content[]): Html {
  return html`<div id="${id}" data-live class="stack">${content}</div>`
}

export function onward(url: string | false, text: string): Content {
  return url && html`<a class="onward" href="${url}">${text}</a>`
}

export function form(action: string, hidden: Record<string, string | number>, ...content: Content[]): Html {
  const fields = Object.entries(hidden).map(
    ([name, value]) => html`<input type="hidden" name="${name}" value="${value}">`,
  )
  return html`<form method="post" action="${action}">${fields}${content}</form>`
}

export function composer(label: string, button: string): Html {
  return html`<label id="write">${label}<textarea name="text" rows="3" required></textarea></label><button>${button}</button>`
}
