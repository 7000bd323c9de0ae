// Teams of nodes on libp2p and LevelDB.
import { expect } from 'vitest'
import { startNode } from './nodes.js'

/** The first founds the team. The first `seats` of them hold seats when this resolves. */
export async function formTeam(nodes, handles, seats = 1) {
  const { recoveryFile } = await nodes[0].team.create('acme', { as: handles[0], yes: true })
  for (const [index, node] of nodes.entries())
    if (index > 0) await admit(nodes[0], node, handles[index], { committee: index < seats })
  for (const node of nodes) {
    await expect.poll(async () => (await node.team.show()).committee).toHaveLength(seats)
    await expect.poll(async () => (await node.status()).peers).toBe(nodes.length - 1)
  }
  return Object.assign(nodes, { recoveryFile })
}

export async function startTeam(handles, { seats, ...options } = {}) {
  return formTeam(await Promise.all(handles.map(() => startNode(options))), handles, seats)
}

export async function admit(admin, node, handle, terms = {}) {
  await node.team.join((await admin.team.invite(terms)).ticket, { as: handle })
  return node
}

export const textsIn = async (node) =>
  (await node.channels.read('general')).map(({ envelope }) => envelope.payload)

export const onlineAt = async (node) => (await node.agents.list({ online: true })).map(({ handle }) => handle)
