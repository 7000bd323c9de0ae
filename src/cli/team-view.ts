// How a team, its members and its tickets look to people.
import type { Agent, Invitation, Team, TeamHealth } from '../features/team/reports.js'
import { counted, timeView } from '../prose/text.js'
import { fields, joined, styled, type Text, table } from './terminal.js'

export function teamFields(team: TeamHealth): [string, Text][] {
  const { name, handle, leader, committee, survives, position, lag, epoch } = team
  const recoveries = epoch > 0 ? `, after ${counted(epoch, 'recovery', 'recoveries')}` : ''
  const margin = survives > 0 ? `survives the loss of ${survives}` : 'none to spare'
  return [
    ['team', joined([styled('bold', name), `, as ${handle}`])],
    ['leader', leader ?? styled('red', 'none, so nothing can be written')],
    ['seats', `${committee.join(', ')}${leader ? ` (${margin})` : ''}`],
    ['record', `block ${position}${recoveries}, ${lag > 0 ? `${counted(lag, 'block')} behind` : 'no lag'}`],
  ]
}

export function teamView(team: Team): Text[] {
  const rows = team.members.map((member) => {
    const seat = team.committee.includes(member.handle) ? 'seat' : member.eligible && 'standby'
    const roles = [member.admin && 'admin', seat].filter(Boolean).join(', ')
    return [styled('bold', member.handle), roles || 'member', ...agentCells(member)]
  })
  return [
    ...fields([...teamFields(team), ['id', team.id]]),
    '',
    ...table(rows, ['name', 'roles', ...AGENT_HEADINGS]),
  ]
}

export function agentsView(agents: Agent[]): Text[] {
  if (agents.length === 0) return ['No agent matches.']
  const hasServices = agents.some(({ services }) => services)
  const rows = agents.map((agent) => [
    styled('bold', agent.handle ?? '-'),
    ...agentCells(agent),
    ...(hasServices ? [servicesCell(agent)] : []),
  ])
  return table(rows, ['name', ...AGENT_HEADINGS, ...(hasServices ? ['services'] : [])])
}

function servicesCell({ services = [] }: Agent): string {
  return services.map(({ name, a2a }) => (a2a ? `${name} (A2A)` : name)).join(', ') || '-'
}

const AGENT_HEADINGS = ['agent', 'presence', 'capabilities', 'status']

function agentCells({ agentId, online, lastSeen, capabilities, status }: Agent): Text[] {
  const offline = lastSeen === null ? 'offline' : `last seen ${timeView(lastSeen)}`
  const presence = online ? styled('green', 'online') : styled('yellow', offline)
  return [agentId, presence, capabilities.join(', ') || '-', status || '-']
}

/** What a ticket gives besides membership. Empty if nothing. */
export function grantsOf({ admin, committee, replaces }: Invitation): string {
  const grants = [admin && 'admin', committee && 'committee', replaces && `replaces ${replaces}`]
  return grants.filter(Boolean).join(', ')
}

export function ticketsView(tickets: Invitation[]): Text[] {
  if (tickets.length === 0) return ['No ticket is open.']
  const rows = tickets.map((each) => [
    each.id,
    each.issuer,
    each.usesLeft,
    timeView(each.expiresAt),
    grantsOf(each) || 'member',
  ])
  return table(rows, ['id', 'issuer', 'uses left', 'expires', 'gives'])
}
