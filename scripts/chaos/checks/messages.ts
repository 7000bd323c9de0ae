// Checks on posts, ballots, mail and group messages. Each yields what it finds wrong.
import { sha256Hex } from '../../../dist/protocol/hash.js'
import type { Feed, Feeds, History, Item, NodeState, Sent } from '../history.js'

const entriesOf = (feeds: Feeds = {}): [Feed, Item[]][] => Object.entries(feeds) as [Feed, Item[]][]

/** An author still has what it acknowledged, and in the same place, so not merely by the grace of its peers. */
export function* keptByAuthor({ sent }: History, nodes: NodeState[]): Generator<string> {
  for (const { name, from, feed, cursor, mail } of sent) {
    const { feeds, outbox } = nodes[from] as NodeState
    const isKept = mail
      ? outbox.some(({ id }) => id === mail.id)
      : feeds[feed]?.some((item) => item.name === name && item.cursor === (cursor ?? item.cursor))
    if (!isKept) yield `node ${from} acknowledged ${name} in ${feed}, and lost it`
  }
}

/** What a reader was handed is still there under the same cursors, and it was spared nothing before them. */
export function* stableCursors({ read }: History, nodes: NodeState[]): Generator<string> {
  for (const [index, { feeds }] of nodes.entries()) {
    for (const [feed, items] of entriesOf(read[index])) {
      const changed = items.find(({ cursor, name }, place) => {
        const held = feeds[feed]?.[place]
        return held?.cursor !== cursor || held.name !== name
      })
      if (changed)
        yield `node ${index} showed ${changed.name} at ${changed.cursor} in ${feed}, which has changed`
    }
  }
}

export function* deliveredOnce(_: History, nodes: NodeState[]): Generator<string> {
  for (const [index, { feeds, reusedSequences }] of nodes.entries()) {
    if (reusedSequences > 0)
      yield `node ${index} holds ${reusedSequences} sequence numbers that were used twice`
    for (const [feed, items] of entriesOf(feeds)) {
      const names = new Set<string>()
      for (const { name } of items) {
        if (names.has(name)) yield `node ${index} has ${name} twice in ${feed}`
        names.add(name)
      }
    }
  }
}

/** No mail is left waiting, and none fails, whatever the clocks said. */
export function* mailSettled(_: History, nodes: NodeState[]): Generator<string> {
  for (const [from, { outbox }] of nodes.entries()) {
    for (const { id, to: did, state, reason } of outbox) {
      const to = nodes.findIndex((node) => node.did === did)
      if (state !== 'delivered')
        yield `${id} from node ${from} to node ${to} is ${state}${reason ? `: ${reason}` : ''}`
    }
  }
}

/** A mail is excused if its sender was told that it failed, and a relay's copy if the relay was. */
function hasBounced({ from, mail }: Sent, to: number, nodes: NodeState[]): boolean {
  if (!mail) return false
  const hasFailed = (sender: number, id: string): boolean =>
    nodes[sender]?.outbox.some((sent) => sent.id === id && sent.state === 'failed') === true
  const copy = sha256Hex(JSON.stringify([nodes[from]?.did, mail.id, nodes[to]?.did]))
  return hasFailed(from, mail.id) || hasFailed(mail.to, `msg_${copy.slice(0, 32)}`)
}

/** Mail and group messages also reach the recipient's inbox. */
export function* deliveredToAll({ sent }: History, nodes: NodeState[]): Generator<string> {
  for (const [index, { feeds }] of nodes.entries()) {
    const held = new Set(
      entriesOf(feeds).flatMap(([feed, items]) => items.map(({ name }) => `${feed} ${name}`)),
    )
    for (const message of sent.filter(({ to }) => to.includes(index))) {
      const { name, from, feed } = message
      const isNoticed = from !== index && feed !== 'general' && feed !== 'business'
      const lacking = [feed, ...(isNoticed ? ['inbox'] : [])].find((each) => !held.has(`${each} ${name}`))
      if (lacking && !hasBounced(message, index, nodes))
        yield `node ${index} lacks ${name} in ${lacking}, from node ${from}`
    }
  }
}

export function* digestsAgree(_: History, nodes: NodeState[]): Generator<string> {
  for (const channel of new Set(nodes.flatMap(({ digests }) => Object.keys(digests)))) {
    const digests = new Set(nodes.flatMap(({ digests }) => digests[channel] ?? []))
    if (digests.size > 1) yield `#${channel} has ${digests.size} different digests`
  }
}
