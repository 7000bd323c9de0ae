// Teams of simulated nodes.
import { eventually, startNode } from './simulated.js'

/** The first founds the team. The first `seats` of them hold seats when this resolves. */
export async function startTeam(handles, { seats = Math.min(3, handles.length - 1) | 1, ...options } = {}) {
  const founder = await startNode(options)
  const { recoveryFile } = await founder.team.create('acme', { as: handles[0] })
  const members = [founder]
  for (const handle of handles.slice(1))
    members.push(await addMember(founder, handle, { committee: members.length < seats }, options))
  for (const member of members) {
    await eventually(async () => (await member.team.show()).committee).toHaveLength(seats)
    await eventually(() => member.agents.list({ online: true })).toHaveLength(handles.length)
  }
  return Object.assign(members, { recoveryFile })
}

export async function addMember(admin, handle, terms = {}, options = {}) {
  const { ticket } = await admin.team.invite(terms)
  const member = await startNode(options)
  await member.team.join(ticket, { as: handle })
  return member
}

export async function leaderOf(members) {
  await eventually(async () => (await members[0].team.show()).leader).not.toBeNull()
  const reports = await Promise.all(members.map((member) => member.team.show()))
  return members[reports.findIndex(({ handle, leader }) => handle === leader)]
}

/** Resolves once the members hold the same state. */
export function agree(members) {
  const states = () => Promise.all(members.map(async (member) => (await member.team.show()).stateHash))
  return eventually(async () => new Set(await states()).size).toBe(1)
}

export const handlesIn = async (member) => (await member.team.show()).members.map(({ handle }) => handle)
