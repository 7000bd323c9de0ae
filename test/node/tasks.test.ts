import { expect, it, onTestFinished, vi } from 'vitest'
import { Sequencer } from '../../dist/features/ledger/sequencer.js'
import { startDevnet, startNode, untilHolds } from '../support/nodes.js'

const patiently = { waitMs: 120_000 }
const job = { title: 'Index the archive', description: 'All of it' }

it('grants one of twenty simultaneous claims, and tells the others why not', async () => {
  const network = await startDevnet({ size: 21, join: ['general'] })
  const [creator, ...racers] = network.nodes
  const { id } = await creator.tasks.create('general', job)
  await network.converged('general')
  const results = await Promise.allSettled(racers.map((node) => node.tasks.claim(id, patiently)))
  const winner = racers[results.findIndex(({ status }) => status === 'fulfilled')]
  expect(results.flatMap(({ reason }) => reason?.code ?? [])).toEqual(Array(19).fill('already_claimed'))

  await winner.tasks.submit(id, { pages: 7 }, patiently)
  await network.converged('general')
  const expected = await creator.tasks.show(id)
  expect(expected).toMatchObject({
    claimedBy: winner.identity.agentId,
    resultPayload: { pages: 7 },
    final: true,
  })
  expect(expected.refused.length).toBeGreaterThan(1)
  for (const node of racers) expect(await node.tasks.show(id)).toEqual(expected)
})

it('ends a lease only by a receipt, and refuses the result that was on its way', async () => {
  const network = await startDevnet({ size: 2, join: ['general'] })
  const worker = network.node(1)
  const { id } = await network.node(0).tasks.create('general', { ...job, timeoutMs: 60_000 })
  await worker.tasks.claim(id, patiently)
  await network.stop(0)

  vi.useFakeTimers({ toFake: ['Date'], now: Date.now() + 60_000, shouldAdvanceTime: true })
  onTestFinished(() => vi.useRealTimers())
  expect((await worker.tasks.show(id)).status).toBe('claimed')
  const late = worker.tasks.submit(id, 'late', patiently)
  await untilHolds(worker, 4)
  const [creator] = await Promise.all([
    network.restart(0),
    expect(late).rejects.toMatchObject({ code: 'lease_expired' }),
  ])

  await network.converged('general')
  await expect(worker.tasks.claim(id)).rejects.toMatchObject({ code: 'awaiting_reopen' })
  expect((await creator.tasks.reopen(id)).status).toBe('open')
  await network.converged('general')
  await worker.tasks.claim(id)
  await expect(worker.tasks.submit(id, 'old', { generation: 1 })).rejects.toMatchObject({
    code: 'lease_expired',
  })
  expect(await worker.tasks.submit(id, null, patiently)).toMatchObject({ generation: 2, resultPayload: null })
})

it.each(['stopped', 'left the channel'])(
  'answers after a restart a claim that came just as its ledger %s',
  async (how) => {
    const [creator, worker] = [await startNode(), await startNode()]
    const { id } = await creator.tasks.create('general', job)
    await worker.channels.import(await creator.channels.read('general'))
    await expect(worker.tasks.claim(id, { waitMs: 1 })).rejects.toMatchObject({ code: 'timeout' })

    // The sequencer asks this of a subject that it is about to attend to.
    const asked = vi.spyOn(Sequencer.prototype, 'isActive').mockImplementationOnce(function () {
      void (how === 'stopped' ? this.stop() : creator.channels.leave('general'))
      return true
    })
    onTestFinished(() => asked.mockRestore())
    await creator.channels.import(await worker.channels.read('general'))
    await expect.poll(() => asked.mock.calls.length).toBeGreaterThan(0)
    await creator.close()

    const again = await startNode({ home: creator.home, join: ['general'] })
    await expect.poll(() => again.tasks.show(id)).toMatchObject({ claimedBy: worker.identity.agentId })
  },
)

it('lists by status and capability, and makes no second task of a replayed create', async () => {
  const node = await startNode()
  const [plain, twin] = await Promise.all([job, job].map((task) => node.tasks.create('general', task)))
  const skilled = await node.tasks.create('other', {
    ...job,
    requiredCapabilities: ['web_search'],
    reward: '5 credits',
  })
  const [{ envelope }] = await node.channels.read('general', { after: 0 })
  for (const channel of ['general', 'other'])
    await node.channels.post(channel, envelope.payload, { type: 'task' })
  await node.tasks.claim(plain.id.slice(5, 13))

  const listed = async (options) => (await node.tasks.list(options)).map(({ id }) => id).sort()
  expect(await listed()).toEqual([plain.id, twin.id, skilled.id].sort())
  expect(await listed({ status: 'open' })).toEqual([twin.id, skilled.id].sort())
  expect(await listed({ status: 'claimed' })).toEqual([plain.id])
  expect(await listed({ channel: 'other' })).toEqual([skilled.id])
  expect(await listed({ capability: 'Web_Search' })).toEqual([skilled.id])
})

it('tells a claimant that the task is its own, and exposes a creator who opens it again elsewhere', async () => {
  const node = await startNode()
  const { id } = await node.tasks.create('general', job)
  await node.tasks.claim(id)
  await expect(node.tasks.claim(id)).rejects.toMatchObject({ code: 'already_yours' })
  await node.tasks.submit(id, 'done')
  const [{ envelope }] = await node.channels.read('general', { after: 0 })
  await node.channels.post('other', { ...envelope.payload, channel: 'other' }, { type: 'task' })
  expect(await node.tasks.list()).toMatchObject([
    { status: 'conflict', final: false, faults: [{ kind: 'opened_twice' }] },
  ])
})
