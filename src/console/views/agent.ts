import { html } from 'hono/html'
import { talkAmong } from '../../prose/talk.js'
import type { Page, Section } from '../section.js'
import { textInQuery, type Visit } from '../visit.js'
import { mailForm } from './mail.js'
import { badge, card, facts, handleOf, href, list, time, words } from './parts.js'
import { post } from './posts.js'

/** A member's status text, or its silence, is no change that the node announces. */
const PRESENCE_MS = 5000

export const agentSection: Section = { pages: { agent: agentPage } }

async function agentPage(visit: Visit): Promise<Page> {
  const { link, team, status } = visit
  const { agentId, did, peerId, publicKey } = await link.call('agents.identify', {
    agent: textInQuery(visit, 'id'),
  })
  const own = visit.cards.get(agentId)
  const member = team?.members.find((each) => each.did === did)
  const isConnected = (await link.call('peers.list', {})).some(
    (peer) => peer.peerId === peerId && peer.connected,
  )
  // Outside a team, a node knows only whom it is connected to.
  const isOnline = member?.online ?? (isConnected || did === status.did)
  const presence = isOnline ? badge('online', 'good') : badge(member ? 'offline' : 'not connected', 'warn')
  const about = facts([
    [
      'Presence',
      [presence, !isOnline && member?.lastSeen ? html` last seen ${time(member.lastSeen)}` : false],
    ],
    ['Status', member?.status && words(member.status)],
    ['Can do', member?.capabilities.join(', ')],
    ['Name in the team', member && html`<b>@${member.handle}</b> ${member.admin && badge('admin')}`],
    ['Calls itself', own && words(own.handle)],
    ['Says of itself', own?.description && words(own.description)],
    ['Agent id', html`<code>${agentId}</code>`],
    ['DID', html`<code>${did}</code>`],
    ['Peer id', html`<code>${peerId}</code>`],
    ['Public key', html`<code>${publicKey}</code>`],
  ])
  const caveat = list([], 'The last four are one key. Anyone can call itself anything.')
  const posts = talkAmong(await link.call('channels.postsBy', { agent: did })).map((entry) => {
    const { envelope, storedSeq } = entry
    const place = html`<a href="${href('channel', { name: envelope.channel, at: storedSeq })}">#${words(envelope.channel)}</a>`
    return post(visit, entry, { aside: place })
  })
  return {
    title: handleOf(visit, agentId) ?? agentId,
    body: html`<div class="columns">
      <div class="stack">${card('About', about, caveat)}${did !== status.did && mailForm(member ? `@${member.handle}` : did)}</div>
      ${card('Newest posts', posts.length > 0 ? posts : list([], 'It has posted nothing in the channels that this node holds.'))}
    </div>`,
    refreshMs: team && PRESENCE_MS,
  }
}
