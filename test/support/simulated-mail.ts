// The counterparts in the simulator of the agents and callers in `mail.ts`.
import { MAIL_PROTOCOL, readBatch, writeBatch } from '../../dist/features/mail/batch.js'
import { SimulatedNetwork } from '../../scripts/simulator/network.js'
import { keyOf } from './fixtures.js'
import { eventually, simulation, startNode } from './simulated.js'

/** A node with the key of `keyOf(name)`, linked to `peer` if that is given. */
export function startAgent(name, peer, options = {}) {
  return startNode({ name, peers: peer?.addresses, ...options })
}

/** The first is the peer of all the others. */
export async function startAgents(...names) {
  const nodes = []
  for (const name of names) nodes.push(await startAgent(name, nodes[0]))
  return nodes
}

export function untilMailboxes(node, count) {
  return eventually(async () => (await node.mail.resolve()).mailboxes).toHaveLength(count)
}

/** Speaks the mail protocol with the key of `keyOf(name)`, and follows none of a node's rules. */
export async function startCaller(name) {
  const { internet, scheduler } = simulation()
  const noRecords = { textOf: () => undefined, offer() {} }
  const network = new SimulatedNetwork(internet, keyOf(name).identity.peerId, new Set(), noRecords)
  await network.listen([])
  const dial = ({ identity, addresses }) => scheduler.drive(network.dial(identity.peerId, addresses))

  /** Sends each batch in turn on one stream, and gives the last answer. */
  async function talk(node, ...batches) {
    await dial(node)
    const talking = network.streams.open(node.identity.peerId, MAIL_PROTOCOL, async (frames) => {
      const answers = []
      for (const [header, messages] of batches) {
        await writeBatch(frames, header, messages)
        answers.push(await readBatch(frames))
      }
      return answers.at(-1)
    })
    return scheduler.drive(talking)
  }
  return {
    dial,
    talk,
    /** For each message, the reason for which it was refused, or null. */
    async hand(node, ...wires) {
      const { header } = await talk(node, [{ op: 'deliver' }, wires])
      return header.results.map((refusal) => refusal?.reason ?? null)
    },
    /** Answers each batch that is brought to it with what `answer` gives. */
    serve: (answer) =>
      network.streams.handle(MAIL_PROTOCOL, async (frames) =>
        writeBatch(frames, ...answer(await readBatch(frames))),
      ),
  }
}

/** The log of a stopped node, and every key and value in its store. */
export async function everythingOn({ disk, log }) {
  const rows = await simulation().scheduler.drive(disk.open().db.all({}))
  return [...log, ...rows.flatMap(([key, value]) => [Buffer.from(key, 'hex').toString(), value])].join('\n')
}
