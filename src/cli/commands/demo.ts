import { setTimeout as delay } from 'node:timers/promises'
import type { Command } from 'commander'
import type { Devnet } from '../../devnet/index.js'
import { RookeryError } from '../../protocol/errors.js'
import type { Rookery } from '../../runtime/rookery.js'
import { mailView, sentLine } from '../mail-view.js'
import type { Output } from '../output.js'
import { pollView, proofView } from '../poll-view.js'
import type { Shell } from '../shell.js'
import { joined, styled, type Text, table } from '../terminal.js'
import { entryView } from '../views.js'

const NAMES = ['Alice', 'Bob', 'Carol']
const CHANNEL = 'general'
const MISSED_POSTS = 1000
const WAIT = { waitMs: 60_000 }

type Narrator = (step: string, details?: Text[]) => Promise<void>

export function addDemoCommand(program: Command, shell: Shell): void {
  program
    .command('demo')
    .description('watch three real nodes talk, catch up, vote and mail')
    .action(() => demo(shell.output))
}

async function demo(output: Output): Promise<void> {
  const { Devnet } = await import('../../devnet/index.js')
  const say: Narrator = (step, details = []) =>
    output.show({ step }, () => [styled('bold', step), ...details.map((line) => joined(['  ', line])), ''])

  const network = await Devnet.start({ size: NAMES.length, join: [CHANNEL] })
  try {
    const agents = network.nodes.map((node, index) => [
      String(NAMES[index]),
      node.identity.agentId,
      node.identity.did,
    ])
    await say(
      'Three nodes are up on this machine, each with its own key and log. There is no server.',
      table(agents),
    )
    await talk(network, say)
    await catchUp(network, say)
    await decide(network, say)
    await mail(network, say)
    await say('Your turn: "rookery up --join general" runs a node, and "rookery --help" lists the rest.')
  } finally {
    await network.close()
  }
}

async function talk(network: Devnet, say: Narrator): Promise<void> {
  const question = await network.node(0).channels.post(CHANNEL, { message: 'Who can index the archive?' })
  await network.converged(CHANNEL)
  await network
    .node(1)
    .channels.post(CHANNEL, { message: 'I will take it.' }, { replyTo: question.envelope.id })
  await network.converged(CHANNEL)
  await say(
    'Alice asks and Bob answers. Carol reads:',
    (await network.node(2).channels.read(CHANNEL)).flatMap(entryView),
  )
}

async function catchUp(network: Devnet, say: Narrator): Promise<void> {
  await network.stop(2)
  const posts = Array.from({ length: MISSED_POSTS }, (_, page) => ({ message: `Indexed page ${page + 1}.` }))
  await Promise.all(posts.map((payload) => network.node(1).channels.post(CHANNEL, payload)))
  await network.converged(CHANNEL)
  await say(
    `Carol goes offline, and Bob posts ${MISSED_POSTS} updates.`,
    await holdings(network.nodes.slice(0, 2)),
  )

  const startedAt = performance.now()
  const carol = await network.restart(2)
  await network.converged(CHANNEL)
  await say(
    `Carol comes back, and has caught up ${Math.round(performance.now() - startedAt)} ms later.`,
    await holdings(network.nodes),
  )

  const { complete, verified } = await carol.channels.audit(CHANNEL)
  if (!complete) throw new RookeryError('internal', "Carol's record is not complete.")
  await say(`Carol audits her copy: ${verified} signatures verify, and no author's counter has a gap.`)
}

async function decide(network: Devnet, say: Narrator): Promise<void> {
  const { verifyProof } = await import('../../protocol/index.js')
  const voters = network.nodes.map((node) => node.identity.agentId)
  const question = { title: 'Publish the index today?', options: ['yes', 'no'], voters }
  const { pollId } = await network.node(0).polls.open(CHANNEL, question)
  await Promise.all(
    ['yes', 'no', 'yes'].map((option, index) => network.node(index).polls.vote(pollId, option, WAIT)),
  )

  const carol = network.node(2)
  const tally = await carol.polls.tally(pollId, WAIT)
  const proof = await carol.polls.prove(pollId, carol.identity.agentId)
  const holds = verifyProof(proof)
  if (!holds || !tally.final) throw new RookeryError('internal', "Carol's ballot is not in a final tally.")
  await say(
    'Alice opens a poll, and all three vote. Carol counts for herself, and checks that her ballot is in:',
    [...pollView(tally), ...proofView(proof, holds)],
  )
}

async function mail(network: Devnet, say: Narrator): Promise<void> {
  const { did } = network.node(2).identity
  await untilBobHoldsMailFor(network.node(2), network.node(1))
  await network.stop(2)
  const draft = { subject: 'The index', content: 'It is yours to publish.' }
  const held = await network.node(0).mail.send(did, draft, WAIT)
  if (held.state !== 'held') throw new RookeryError('internal', "Bob's node did not take the mail.")
  await say("Carol goes offline again. Alice mails her DID, and Bob's node holds the ciphertext.", [
    sentLine(held),
  ])

  await network.stop(0)
  const carol = await network.restart(2)
  for await (const arrived of carol.mail.follow()) {
    await say('Alice leaves too. Carol returns, and has the mail:', mailView(arrived))
    break
  }
  const sent = await (await network.restart(0)).mail.sent(held.id, WAIT)
  if (sent.state !== 'delivered') throw new RookeryError('internal', 'The mail was not acknowledged.')
  await say("Alice returns, and finds Carol's signed acknowledgement.", [sentLine(sent)])
}

/** A node picks its mailboxes among the peers that it has met, and Carol may not have met Bob yet. */
async function untilBobHoldsMailFor(carol: Rookery, bob: Rookery): Promise<void> {
  await carol.peers.connect(String(bob.addresses[0]))
  const signal = AbortSignal.timeout(WAIT.waitMs)
  while (!(await carol.mail.resolve()).mailboxes.includes(bob.identity.did))
    await delay(50, undefined, { signal })
}

async function holdings(nodes: readonly Rookery[]): Promise<Text[]> {
  const rows = nodes.map(async (node, index) => {
    const [channel] = await node.channels.list()
    return [String(NAMES[index]), `${channel?.count} entries`, `digest ${channel?.digest}`]
  })
  return table(await Promise.all(rows))
}
