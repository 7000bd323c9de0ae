import { html } from 'hono/html'
import type { Page, Visit } from '../visit.js'
import { mailForm } from './mail.js'
import { card, facts, words } from './parts.js'

export async function agentPage(visit: Visit): Promise<Page> {
  const { agentId, did, peerId, publicKey } = await visit.link.call('agents.identify', {
    agent: visit.query.id ?? '',
  })
  const own = visit.cards.get(agentId)
  const member = visit.names.of(agentId)
  const names = facts([
    ['DID', html`<code>${did}</code>`],
    ['Peer id', html`<code>${peerId}</code>`],
    ['Public key', html`<code>${publicKey}</code>`],
    ['Name in the team', member && html`<b>@${member}</b>`],
    ['Calls itself', own && words(own.handle)],
    ['Says of itself', own?.description && words(own.description)],
  ])
  const caveat = html`<p class="empty">The first three are one key. Anyone can call itself anything.</p>`
  return { title: visit.names.show(agentId), body: html`${card('Identity', names, caveat)}${mailForm(did)}` }
}
