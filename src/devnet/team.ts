// Makes a devnet's nodes the members of one team, each under the name of its home.
import { basename } from 'node:path'
import { connectTo } from '../control/client.js'
import type { Link } from '../control/link.js'
import type { Team } from '../features/team/reports.js'
import { RookeryError } from '../protocol/errors.js'

const DEFAULT_NAME = 'devnet'
/** The first this many nodes are eligible for the committee. */
const SEATS = 3

/** Founds the team unless an earlier run did, and has each node join that is no member. */
export async function formTeam(homes: string[], name: string | undefined): Promise<void> {
  const links: Link[] = []
  try {
    for (const home of homes) links.push(await connectTo(home))
    const teams = await Promise.all(links.map(teamOf))
    if (!teams.some(Boolean))
      teams[0] = await (links[0] as Link).call('team.create', {
        name: name ?? DEFAULT_NAME,
        ...entryOf(homes, 0),
      })
    checkEarlierTeam(teams, name)

    const isAdmin = (team?: Team): boolean =>
      team?.members.some(({ handle, admin }) => admin && handle === team.handle) === true
    const admin = links[teams.findIndex(isAdmin)]
    for (const [index, link] of links.entries()) {
      if (teams[index]) continue
      if (!admin) throw new RookeryError('not_admin', `No node is an admin that could invite node ${index}.`)
      const { ticket } = await admin.call('team.invite', { committee: index < SEATS })
      await link.call('team.join', { ticket, ...entryOf(homes, index) })
    }
  } finally {
    await Promise.all(links.map((link) => link.close()))
  }
}

/** What keeps the team from being ready, if anything does. */
export async function obstacleToTeam(homes: string[]): Promise<string | undefined> {
  for (const home of homes) {
    const link = await connectTo(home)
    const { leader, committee, members } = await link.call('team.show', {}).finally(() => link.close())
    const online = members.filter((member) => member.online)
    const seats = online.filter(({ eligible }) => eligible).length >= SEATS ? SEATS : 1
    if (!leader) return `${home} knows of no leader`
    if (online.length < homes.length) return `${home} sees only ${online.length} members online`
    if (committee.length < seats) return `${home} knows of only ${committee.length} seats`
  }
  return undefined
}

function entryOf(homes: string[], index: number): { as: string; yes: boolean } {
  return { as: basename(homes[index] as string), yes: true }
}

async function teamOf(link: Link): Promise<Team | undefined> {
  return (await link.call('status', {})).team && link.call('team.show', {})
}

function checkEarlierTeam(teams: (Team | undefined)[], wanted: string | undefined): void {
  const { name, committee } = teams.find(Boolean) as Team
  if (wanted !== undefined && wanted.trim().toLowerCase() !== name)
    throw new RookeryError('already_in_team', `These homes are in the team ${name}. Choose another folder.`)
  const absent = committee.filter((seat) => !teams.some((team) => team?.handle === seat))
  if (2 * absent.length >= committee.length)
    throw new RookeryError(
      'no_quorum',
      `The team in these homes has no quorum without ${absent.join(' and ')}. Start more nodes, or choose another folder.`,
    )
}
