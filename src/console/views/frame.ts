import { html } from 'hono/html'
import { inert } from '../../prose/text.js'
import { SCRIPTS } from '../assets.js'
import type { Content, Html, Page } from '../section.js'
import type { Visit } from '../visit.js'
import { agent, capped, MOST_COUNTED, words } from './parts.js'

export async function frame(visit: Visit, page: Page, notice: Content): Promise<Html> {
  const { title, section, body, footer, pinnedUrl, newer, refreshMs } = page
  const { status, query } = visit
  return html`<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>${inert(title)} · Rookery</title>
<link rel="icon" href="icon.svg">
<link rel="stylesheet" href="console.css">
${SCRIPTS.map((name) => html`<link rel="modulepreload" href="${name}">`)}
<script type="module" src="live.js"></script>
</head>
<body>
<header>
<a class="brand" href="./"><img src="icon.svg" alt="" width="24" height="24">Rookery</a>
${await menu(visit, section)}
<form action="search" role="search"><input type="search" name="q" value="${query.q}" placeholder="Search" aria-label="Search" required></form>
<div class="self"><span id="link" role="status"></span> ${agent(visit, status.agentId, status.did)}</div>
</header>
<main ${page.isStill && 'data-still'} data-pinned-url="${pinnedUrl}" data-refresh-ms="${refreshMs}">
<div class="stack" id="content">
${notice && html`<section class="card notice" id="notice" role="status">${notice}</section>`}
<h1>${words(title)}</h1>
${body}
</div>
${footer && html`<div id="footer">${footer}</div>`}
</main>
<aside id="floating">
<p id="offline" role="alert" hidden></p>
<span id="newer">${newer && html`<a class="pill" href="${newer.url}">${newer.text}</a>`}</span>
<button id="more" class="pill" hidden></button>
</aside>
</body>
</html>`
}

async function menu({ link, team, devnet }: Visit, section: string | undefined): Promise<Html> {
  const entries: [name: string, url: string | false, unread?: number][] = [
    ['Overview', './'],
    ['Inbox', 'inbox', await link.call('inbox.count', { limit: MOST_COUNTED + 1 })],
    ['Tasks', 'tasks'],
    ['Channels', 'channels'],
    ['Mail', 'mailbox', await link.call('mail.count', { unread: true })],
    ['Groups', 'groups'],
    ['Polls', 'polls'],
    ['Values', team !== undefined && 'values'],
    ['Devnet', devnet !== undefined && 'devnet'],
  ]
  return html`<nav id="menu">${entries.map(([name, url, unread]) => {
    const count = unread && html`<sup title="unread">${capped(unread)}</sup>`
    return (
      url &&
      html`<a href="${url}" aria-current="${name === section ? 'page' : 'false'}">${name}${count || ''}</a>`
    )
  })}</nav>`
}
