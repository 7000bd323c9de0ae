import { expect, it } from 'vitest'
import { verifyBundle } from '../../../dist/protocol/index.js'
import { keyOf, range } from '../../support/fixtures.js'
import { startDevnet } from '../../support/nodes.js'
import { ballotIn, idsOf, question, sameFinalTally } from '../../support/polls.js'

it('answers each ballot exactly once, though the ledger is killed again and again mid-vote', async () => {
  const network = await startDevnet({ size: 2, join: ['general'], processes: true })
  const keys = range(600).map((index) => keyOf(`voter ${index}`))
  const poll = await network.node(0).polls.open('general', { ...question, voters: idsOf(keys) })
  const ballots = keys.map((key, index) => ballotIn(poll, key, index % 3 ? 0 : 1))
  const witness = network.node(1)
  await network.converged('general')

  for (const round of range(3)) {
    const [direct, waiting] = [0, 100].map((offset) =>
      ballots.slice(round * 200 + offset, round * 200 + offset + 100),
    )
    for (const ballot of direct.slice(0, 10 + round)) await network.node(0).channels.import([ballot])
    const inFlight = direct.map((ballot) =>
      network
        .node(0)
        .channels.import([ballot])
        .catch(() => {}),
    )
    await inFlight[50]
    await network.kill(0)
    await witness.channels.import([...direct, ...waiting])
    await network.restart(0)
  }
  expect(await sameFinalTally(network.nodes, poll.pollId)).toMatchObject({
    counts: [400, 200],
    refused: [],
    faults: [],
  })
  const bundle = await witness.polls.export(poll.pollId)
  expect(bundle.receipts.flatMap(({ envelope }) => envelope.payload.receipts)).toHaveLength(600)
  expect(verifyBundle(bundle).valid).toBe(true)
})
