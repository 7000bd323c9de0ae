import { html } from 'hono/html'
import { counted } from '../../prose/text.js'
import { identityIn } from '../../protocol/identity.js'
import type { Html, Page, Section } from '../section.js'
import type { Visit } from '../visit.js'
import { attentionCard } from './attention.js'
import { channelRows } from './channels.js'
import { dashboard } from './dashboard.js'
import { folded } from './forms.js'
import { agent, badge, byline, card, facts, handleOf, list, words } from './parts.js'
import { type Dot, picture } from './picture.js'
import { PRESENCE_MS } from './team.js'

/** With more peers than this, their list is folded. */
const PEERS_SHOWN = 10

export const overviewSection: Section = {
  pages: { '': overviewPage },
}

async function overviewPage(visit: Visit): Promise<Page> {
  const { status, team } = visit
  const nodeFacts = facts([
    ['DID', html`<code>${status.did}</code>`],
    ['Address', status.addresses.map((address) => html`<code>${address}</code><br>`)],
    ['Reach', status.localOnly ? 'This machine only' : 'Other machines can dial it'],
  ])
  const body = [
    team && (await dashboard(visit, team)),
    html`<div class="columns">
      ${await peersCard(visit)}
      <div class="stack">
        ${!team && (await attentionCard(visit))}
        ${card('Channels', channelRows(status.channels))}
        ${card('This node', nodeFacts)}
      </div>
    </div>`,
  ]
  const title = team ? `Team ${team.name}` : 'Overview'
  return { title, section: 'Overview', body, refreshMs: team && PRESENCE_MS }
}

async function peersCard(visit: Visit): Promise<Html> {
  const { link, status } = visit
  const peers = (await link.call('peers.list', {})).map((peer) => ({
    ...peer,
    identity: identityIn(peer.peerId ?? ''),
  }))
  const dots: Dot[] = [
    { ...status, name: 'you', isAway: false },
    ...peers.flatMap(({ identity, connected }) =>
      identity
        ? {
            ...identity,
            name: handleOf(visit, identity.agentId) ?? identity.agentId.slice(6, 14),
            isAway: !connected,
          }
        : [],
    ),
  ]
  const spokes = dots.slice(1).map((_, index): [number, number] => [0, index + 1])
  const peerRows = peers.map(({ identity, connected, relayed, addresses: [address = ''] }) => [
    html`<div class="split"><span>${identity && agent(visit, identity.agentId, identity.did)}</span>${connected ? badge(relayed ? 'relayed' : 'connected', 'good') : badge('away', 'warn')}</div>`,
    byline(words(address.replace(/\/p2p\/.*/, ''))),
  ])
  const rows = list(peerRows, 'No peer is known.')
  return card(
    `${counted(status.peers, 'peer')} connected`,
    picture(visit, dots, spokes, true),
    peers.length > PEERS_SHOWN ? folded('All peers', rows) : rows,
  )
}
