import { expect, it } from 'vitest'
import { keyOf, payloadsOf, signed } from '../../support/fixtures.js'
import { eventually, startNode } from '../../support/simulated.js'

const [COMPOSED, DECOMPOSED] = ['NFC', 'NFD'].map((form) => 'café'.normalize(form))
const storedIn = (channel) => signed(keyOf('alice'), { channel, payload: channel })

it('makes one channel of a name, however its accents are spelt', async () => {
  const node = await startNode({ join: [DECOMPOSED] })
  await node.channels.post(COMPOSED, 1)
  await node.channels.post(`#${DECOMPOSED.toUpperCase()}`, 2)
  expect(await node.channels.list()).toMatchObject([{ name: COMPOSED, count: 2 }])
})

it('reaches a stored channel that has the other spelling, and each of two that have one each', async () => {
  const node = await startNode()
  await node.channels.import([storedIn(DECOMPOSED)])
  expect((await node.channels.post(COMPOSED, 'reply')).envelope.channel).toBe(DECOMPOSED)

  await node.channels.import([storedIn(COMPOSED)])
  expect(payloadsOf(await node.channels.read(`#${COMPOSED}`))).toEqual([COMPOSED])
  expect(payloadsOf(await node.channels.read(`#${DECOMPOSED}`))).toEqual([DECOMPOSED, 'reply'])
})

it("finds a group and a poll's option in either spelling", async () => {
  const node = await startNode()
  const { id } = await node.groups.create(COMPOSED)
  expect((await node.groups.post(DECOMPOSED, 'hello')).group).toBe(id)
  const { pollId } = await node.polls.open('general', { title: 'Where?', options: ['home', COMPOSED] })
  await node.polls.vote(pollId, DECOMPOSED)
  expect((await node.polls.tally(pollId)).counts).toEqual([0, 1])
})

it('joins a channel in the spelling that its peers have stored', async () => {
  const member = await startNode()
  await member.channels.import([storedIn(DECOMPOSED)])
  const newcomer = await startNode({ peers: member.addresses, join: [COMPOSED] })
  await eventually(() => newcomer.channels.list()).toMatchObject([{ name: DECOMPOSED, count: 1 }])
})
