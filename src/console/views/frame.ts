import { html } from 'hono/html'
import { inert } from '../../prose/text.js'
import type { Html, Page, Visit } from '../visit.js'
import { agent, card, words } from './parts.js'

const MENU = {
  Overview: './',
  Inbox: 'inbox',
  Channels: 'channels',
  Groups: 'groups',
  Polls: 'polls',
  Tasks: 'tasks',
  Mail: 'mailbox',
}

export function frame(visit: Visit, { title, section, body, refreshMs }: Page): Html {
  const menu = Object.entries({ ...MENU, ...(visit.devnet && { Devnet: 'devnet' }) })
  return html`<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>${inert(title)} · Rookery</title>
<link rel="icon" href="icon.svg">
<link rel="stylesheet" href="console.css">
<script type="module" src="live.js"></script>
</head>
<body data-refresh-ms="${refreshMs ?? ''}">
<header>
<a class="brand" href="./"><img src="icon.svg" alt="" width="24" height="24">Rookery</a>
<nav>${menu.map(([name, url]) => html`<a href="${url}" aria-current="${name === section ? 'page' : 'false'}">${name}</a>`)}</nav>
<div class="self"><span id="link" role="status"></span> ${agent(visit, visit.status.agentId, visit.status.did)}</div>
</header>
<main class="stack">
<h1>${words(title)}</h1>
${body}
</main>
</body>
</html>`
}

/** What was typed is shown again, so that it is not lost. */
export function errorPage(message: string, typed?: string): Page {
  const kept = typed && html`<label>What you wrote<textarea rows="6" readonly>\n${typed}</textarea></label>`
  return { title: 'That did not work', body: card(false, html`<p role="alert">${words(message)}</p>`, kept) }
}
