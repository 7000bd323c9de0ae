import { html } from 'hono/html'
import { counted } from '../../prose/text.js'
import { identityIn } from '../../protocol/identity.js'
import type { Page, Visit } from '../visit.js'
import { channelRows } from './channels.js'
import { agent, badge, byline, card, facts, handleOf, list, live, words } from './parts.js'
import { type Dot, picture } from './picture.js'
import { teamCard } from './team.js'

/** A member's status text, or its silence, is no change that the node announces. */
const PRESENCE_MS = 5000

export async function overviewPage(visit: Visit): Promise<Page> {
  const { link, status } = visit
  const peers = (await link.call('peers.list', {})).map((peer) => ({
    ...peer,
    identity: identityIn(peer.peerId ?? ''),
  }))
  const troubles = (await link.call('doctor', {})).filter(({ level }) => level !== 'ok')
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
  const troubleRows = troubles.map(
    ({ level, message }) => html`${badge(level, level === 'problem' ? 'bad' : 'warn')} ${words(message)}`,
  )
  const body = live(
    'overview',
    html`<div class="columns">
      <div class="stack">${card(`${counted(status.peers, 'peer')} connected`, picture(dots, spokes, true), list(peerRows, 'No peer is known.'))}</div>
      <div class="stack">
        ${troubles.length > 0 && card('Needs attention', list(troubleRows, ''))}
        ${status.team && teamCard(visit, await link.call('team.show', {}))}
        ${card('Channels', channelRows(status.channels))}
        ${card(
          'This node',
          facts([
            ['DID', html`<code>${status.did}</code>`],
            ['Address', status.addresses.map((address) => html`<code>${address}</code><br>`)],
            ['Reach', status.localOnly ? 'This machine only' : 'Other machines can dial it'],
          ]),
        )}
      </div>
    </div>`,
  )
  return { title: 'Overview', section: 'Overview', body, refreshMs: status.team && PRESENCE_MS }
}
