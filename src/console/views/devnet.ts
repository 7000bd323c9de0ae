import { html } from 'hono/html'
import { counted } from '../../prose/text.js'
import { RookeryError } from '../../protocol/errors.js'
import type { Page, Visit } from '../visit.js'
import { agent, badge, byline, card, list, live, words } from './parts.js'
import { picture } from './picture.js'

const REFRESH_MS = 2000

export async function devnetPage(visit: Visit): Promise<Page> {
  if (!visit.devnet)
    throw new RookeryError('not_found', 'This node is in no devnet. "rookery devnet up 5" starts one.')
  const [view, identities, links] = await Promise.all([
    visit.devnet.view(),
    visit.devnet.identities(),
    visit.devnet.links(),
  ])
  const nodes = view.flatMap((node, index) => {
    const identity = identities[index]
    return identity
      ? { ...node, ...identity, name: `node-${index}`, isAway: !node.status, peerIds: links[index] ?? [] }
      : []
  })
  const sides = [...new Set(nodes.map(({ side }) => side))].sort((a, b) => a - b)
  const pictures = sides.map((side) => {
    const members = nodes.filter((node) => node.side === side)
    const places = new Map(members.map(({ peerId }, index) => [peerId, index]))
    const pairs = members.flatMap(({ peerIds }, from) =>
      peerIds
        .map((peerId): [number, number] => [from, places.get(peerId) ?? -1])
        .filter(([, to]) => to > from),
    )
    const title = `${sides.length > 1 ? `Side ${side}: ` : ''}${counted(members.length, 'node')}, ${counted(pairs.length, 'link')}`
    return card(title, picture(members, pairs, false))
  })

  const digests = new Map<string, Set<string>>()
  for (const { name, digest } of nodes.flatMap(({ status }) => status?.channels ?? [])) {
    digests.set(name, (digests.get(name) ?? new Set<string>()).add(digest))
  }
  const agreement = [...digests].map(([name, { size }]) =>
    badge(
      html`#${words(name)} ${size === 1 ? 'has converged' : `is in ${size} states`}`,
      size === 1 ? 'good' : 'warn',
    ),
  )
  const rows = nodes.map(({ name, agentId, did, side, status }) => [
    html`<div class="split"><span><b>${name}</b> ${agent(visit, agentId, did)}</span>${status ? badge(counted(status.peers, 'peer'), status.peers > 0 ? 'good' : 'warn') : badge('stopped', 'warn')}</div>`,
    byline(
      sides.length > 1 && `side ${side}`,
      ...(status?.channels ?? []).map(
        (each) => html`#${words(each.name)} ${each.count} <code>${each.digest.slice(0, 6)}</code>`,
      ),
    ),
  ])
  const body = live(
    'devnet',
    byline(
      sides.length > 1
        ? badge(`Partitioned into ${sides.length} sides`, 'bad')
        : badge('No partition', 'good'),
      ...agreement,
    ),
    html`<div class="columns">${pictures}</div>`,
    card('Nodes', list(rows, 'No node has started.')),
  )
  return { title: 'Devnet', section: 'Devnet', body, refreshMs: REFRESH_MS }
}
