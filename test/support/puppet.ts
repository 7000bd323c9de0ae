// A dishonest member in the simulator. It takes over a node's key, and says on the team's protocols whatever a test wants.
import { LINK_PROTOCOL } from '../../dist/features/team/links.js'
import { RECORD_PROTOCOL } from '../../dist/features/team/record/serving.js'
import { signHeader } from '../../dist/protocol/record/certificate.js'
import { seatOf } from '../../scripts/chaos/team/observer.js'
import { SimulatedNetwork } from '../../scripts/simulator/network.js'
import { eventually, simulation } from './simulated.js'

export class Puppet {
  /** Every message that has come over a link, with its sender's peer id. */
  heard = []
  /** Answers a member that asks for the record. */
  serve = (frames) => frames.write('null')
  #network

  /** Kills the node, and resolves once each of `others` has linked to the puppet instead. */
  static async of(node, others) {
    const puppet = new Puppet(node)
    await puppet.#network.listen([])
    for (const { identity } of others)
      await eventually(() => puppet.heard.some(({ from }) => from === identity.peerId)).toBe(true)
    return puppet
  }

  constructor({ machine, identity }) {
    this.store = seatOf(machine).slice(65)
    machine.kill()
    this.#network = new SimulatedNetwork(simulation().internet, identity.peerId, new Set(), {
      offer() {},
      textOf() {},
    })
    const { streams } = this.#network
    streams.handle(LINK_PROTOCOL, async (frames) => {
      await frames.write('{}')
      for (;;)
        for (const message of JSON.parse(await frames.read()))
          this.heard.push({ from: frames.peer, ...message })
    })
    streams.handle(RECORD_PROTOCOL, (frames) => frames.read().then(() => this.serve(frames)))
  }

  get signatures() {
    return this.heard.filter(({ message }) => message?.signature)
  }

  /** Has it answer with these parts. */
  serveParts(parts) {
    this.serve = async (frames) => {
      for (const part of [...parts, null]) await frames.write(JSON.stringify(part))
    }
  }

  open({ identity }, protocol, talk) {
    return simulation().scheduler.drive(this.#network.streams.open(identity.peerId, protocol, talk))
  }

  /** Resolves to a function that sends messages, over a link that stays open. */
  link(node) {
    const linked = new Promise((resolve) => {
      const talk = async (frames) => {
        await frames.read()
        resolve((...messages) => frames.write(JSON.stringify(messages)))
        await frames.read()
      }
      this.#network.streams.open(node.identity.peerId, LINK_PROTOCOL, talk).catch(() => {})
    })
    return simulation().scheduler.drive(linked)
  }

  raft(message) {
    return { type: 'raft', store: this.store, epoch: 0, message }
  }
}

/** A node's export: its parts, and the last block, which has its certificate. */
export async function recordOf(node) {
  const { files } = simulation().internet
  await node.team.export('/record')
  const [heading, ...parts] = files
    .get('/record')
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line))
  files.delete('/record')
  const blocks = parts.flatMap((part) => part.blocks ?? [])
  return { heading, parts, blocks, head: blocks.at(-1) }
}

/** With the certificate of these nodes' seats. */
export function certified(block, signers) {
  const sign = ({ machine }) => [seatOf(machine), signHeader(machine.key, block.header, seatOf(machine))]
  return { ...block, certificate: Object.fromEntries(signers.map(sign)) }
}

/** The status of a member that has come to this position. */
export function statusAt({ team }, position, fields = {}) {
  return { type: 'status', epoch: 0, origin: team, position, hash: '0'.repeat(64), ...fields }
}

export const warningsOf = ({ machine }) =>
  machine.log.map((line) => JSON.parse(line)).flatMap(({ level, msg }) => (level >= 40 ? msg : []))
