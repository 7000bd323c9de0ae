// Groups of real or simulated nodes.
import { expect } from 'vitest'
import { WAIT } from './messages.js'
import { eventually } from './simulated.js'

export const saidIn = async (node, group) => (await node.groups.read(group)).map(({ content }) => content)

export async function untilGroup(node, group, fields) {
  const look = () => node.groups.show(group)
  await (node.machine ? eventually(look) : expect.poll(look)).toMatchObject(fields)
}

/** Resolves once the owner and the newcomer both have the roster that lists it. */
export async function admit(owner, group, newcomer) {
  await owner.groups.invite(group, newcomer.identity.did, WAIT)
  await untilGroup(newcomer, group, { state: 'invited' })
  expect(await newcomer.groups.accept(group, WAIT)).toMatchObject({ state: 'member' })
}

/** A group of all these nodes, owned by the first, once each has its last roster. */
export async function groupOf([owner, ...others], options = {}) {
  const { id } = await owner.groups.create('conclave', options)
  for (const node of others) await admit(owner, id, node)
  for (const node of others) await untilGroup(node, id, { version: others.length + 1 })
  return owner.groups.show(id)
}
