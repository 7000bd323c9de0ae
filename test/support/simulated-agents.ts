// Simulated nodes with the keys of named agents. The names are those of `mail.ts`, which has them for real nodes.
import { keyOf } from './fixtures.js'
import { simulation, startNode } from './simulated.js'

export const WAIT = { waitMs: 90_000 }
export const didOf = (name) => keyOf(name).identity.did

/** A node with the key of `keyOf(name)`, linked to `peer` if that is given. */
export const startAgent = (name, peer, options = {}) =>
  startNode({ name, peers: peer?.addresses, ...options })

/** The first is the peer of all the others. */
export async function startAgents(...names) {
  const nodes = []
  for (const name of names) nodes.push(await startAgent(name, nodes[0]))
  return nodes
}

/** Sends a mail, and resolves when it is delivered or has failed. */
export async function deliver(node, to, mail) {
  return node.mail.sent((await node.mail.send(to, mail)).id, WAIT)
}

/** The log of a stopped node, and every key and value in its store. */
export async function everythingOn({ disk, log }) {
  const rows = await simulation().scheduler.drive(disk.open().db.all({}))
  return [...log, ...rows.flatMap(([key, value]) => [Buffer.from(key, 'hex').toString(), value])].join('\n')
}
