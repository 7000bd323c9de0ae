import { html } from 'hono/html'
import type { NodeView } from '../../control/devnet-folder.js'
import { counted } from '../../prose/text.js'
import { RookeryError } from '../../protocol/errors.js'
import type { Html, Page, Section } from '../section.js'
import type { Visit } from '../visit.js'
import { agent, badge, byline, card, list, words } from './parts.js'
import { picture } from './picture.js'

const REFRESH_MS = 2000
/** A node that takes longer is shown as not answering. */
const ANSWER_MS = 2000

export const devnetSection: Section = {
  pages: { devnet: devnetPage },
}

async function devnetPage(visit: Visit): Promise<Page> {
  if (!visit.devnet)
    throw new RookeryError('not_found', 'This node is in no devnet. "rookery devnet up 5" starts one.')
  const [view, identities, links] = await Promise.all([
    visit.devnet.view(ANSWER_MS),
    visit.devnet.identities(),
    visit.devnet.links(ANSWER_MS),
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
    return card(title, picture(visit, members, pairs, false))
  })

  const digests = new Map<string, Set<string>>()
  for (const { name, digest } of nodes.flatMap(({ status }) => status?.channels ?? [])) {
    digests.set(name, (digests.get(name) ?? new Set<string>()).add(digest))
  }
  const silent = nodes.filter(({ isSilent }) => isSilent).length
  const converged = silent > 0 ? 'has converged on those that answer' : 'has converged'
  const agreement = [...digests].map(([name, { size }]) =>
    badge(
      html`#${words(name)} ${size === 1 ? converged : `is in ${size} states`}`,
      size === 1 ? 'good' : 'warn',
    ),
  )
  const rows = nodes.map(({ name, agentId, did, side, status, isSilent }) => [
    html`<div class="split" id="${name}"><span><b>${name}</b> ${agent(visit, agentId, did)}</span>${stateOf({ status, isSilent })}</div>`,
    byline(
      sides.length > 1 && `side ${side}`,
      ...(status?.channels ?? []).map(
        (each) => html`#${words(each.name)} ${each.count} <code>${each.digest.slice(0, 6)}</code>`,
      ),
    ),
  ])
  const body = [
    byline(
      sides.length > 1
        ? badge(`Partitioned into ${sides.length} sides`, 'bad')
        : badge('No partition', 'good'),
      silent > 0 && badge(`${counted(silent, 'node is', 'nodes are')} not answering`, 'bad'),
      ...agreement,
    ),
    html`<div class="columns">${pictures}</div>`,
    card('Nodes', list(rows, 'No node has started.')),
  ]
  return { title: 'Devnet', section: 'Devnet', body, refreshMs: REFRESH_MS }
}

function stateOf({ status, isSilent }: Pick<NodeView, 'status' | 'isSilent'>): Html {
  if (status) return badge(counted(status.peers, 'peer'), status.peers > 0 ? 'good' : 'warn')
  return isSilent ? badge('not answering', 'bad') : badge('stopped', 'warn')
}
