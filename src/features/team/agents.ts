// The list that `agents` gives: a team's members, or outside a team the agents that this node knows.
import type { Core } from '../../core/core.js'
import { env } from '../../core/env.js'
import { identityIn } from '../../protocol/identity.js'
import { membersOf } from './health.js'
import type { Agent } from './reports.js'
import type { TeamService } from './team.js'

export async function listAgents(
  team: TeamService,
  { capability, online }: { capability?: string; online?: boolean },
): Promise<Agent[]> {
  const agents = team.marker ? membersOf(team.demandMembership()) : await knownAgents(team.core)
  const matching = agents.filter(
    (agent) => (!online || agent.online) && (!capability || agent.capabilities.includes(capability)),
  )
  return Promise.all(
    matching.map(async (agent) => {
      const services = await team.servicesOf?.(agent.did)
      return services?.length ? { ...agent, services } : agent
    }),
  )
}

async function knownAgents({ key, directory, network, agents }: Core): Promise<Agent[]> {
  const handles = await agents.usableHandles()
  const names = [
    key.identity.did,
    ...directory.all().map(({ record }) => record.did),
    ...network.book.list().map(({ peerId }) => peerId ?? ''),
    ...handles.keys(),
  ]
  const identities = new Map(
    names.flatMap((name) => identityIn(name) ?? []).map((identity) => [identity.did, identity]),
  )
  return [...identities.values()].map(({ did, agentId, peerId }) => {
    const listing = directory.get(did)
    const online = did === key.identity.did || network.isConnected(peerId)
    const status = listing?.record.card.description ?? ''
    return {
      handle: handles.get(did) ?? null,
      did,
      agentId,
      capabilities: [],
      status,
      online,
      lastSeen: online ? env.now() : (listing?.seenAt ?? null),
    }
  })
}
