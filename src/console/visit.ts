import { dirname, join } from 'node:path'
import { DevnetFolder } from '../control/devnet-folder.js'
import type { Link } from '../control/link.js'
import type { Team } from '../features/team/reports.js'
import type { Status } from '../node/reports.js'
import { MemberNames } from '../prose/names.js'
import { RookeryError } from '../protocol/errors.js'
import { identityIn } from '../protocol/identity.js'
import type { Colours } from './colours.js'

/** What every page is rendered from. */
export interface Visit {
  link: Link
  query: Record<string, string | undefined>
  status: Status
  team: Team | undefined
  /** Whether this agent is an admin of its team. */
  isAdmin: boolean
  names: MemberNames
  /** What agents call themselves, by agent id, and whether that handle leads to them. */
  cards: Map<string, { handle: string; description: string; isUsable: boolean }>
  colours: Colours
  /** The devnet that this node is part of, or that is kept inside its home. */
  devnet: DevnetFolder | undefined
}

export async function visit(link: Link, query: Visit['query'], colours: Colours): Promise<Visit> {
  const status = await link.call('status', {})
  const team = status.team && (await link.call('team.show', {}))
  const isAdmin = team?.members.some(({ did, admin }) => admin && did === status.did) ?? false
  const named = Object.entries(await link.call('mail.names', {}))
  const cards = new Map(named.map(([did, card]) => [identityIn(did)?.agentId ?? did, card]))
  const names = new MemberNames(await link.call('agents.names', {}))
  // These come first, so that they differ most and keep their colours after a restart.
  for (const { agentId } of [status, ...(team?.members ?? [])]) colours.classOf(agentId)
  const read = (dir: string): Promise<DevnetFolder | undefined> =>
    DevnetFolder.read(dir).catch(() => undefined)
  const around = await read(dirname(status.home))
  const devnet = around?.homes.includes(status.home) ? around : await read(join(status.home, 'devnet'))
  return { link, query, status, team, isAdmin, names, cards, colours, devnet }
}

/** A whole number in the query. */
export function numberIn({ query }: Visit, name: string): number | undefined {
  const text = query[name]
  if (text === undefined) return undefined
  if (/^\d{1,15}$/.test(text)) return Number(text)
  throw new RookeryError('invalid_input', `This address is damaged: its "${name}" should be a number.`)
}

/** A part of the query that the page cannot do without. */
export function textInQuery({ query }: Visit, name: string): string {
  const text = query[name]
  if (text) return text
  throw new RookeryError('invalid_input', `This address is cut short: it has no "${name}".`)
}
