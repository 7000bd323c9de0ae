import { describe, expect, it, onTestFinished, vi } from 'vitest'
import { Assignments } from '../../../dist/features/ledger/assignments.js'
import { Sequencer } from '../../../dist/features/ledger/sequencer.js'
import { codeOf, lower } from '../../support/limits.js'
import {
  converged,
  eventually,
  now,
  sleep,
  startNode,
  startNodes,
  untilHolds,
} from '../../support/simulated.js'

const patiently = { waitMs: 120_000 }
const job = { title: 'Index the archive', description: 'All of it' }

it('ends a lease only by a receipt, and refuses the result that was on its way', async () => {
  const nodes = await startNodes(2)
  const worker = nodes[1]
  const { id } = await nodes[0].tasks.create('general', { ...job, timeoutMs: 60_000 })
  await worker.tasks.claim(id, patiently)
  await nodes[0].close()

  await sleep(60_000)
  expect((await worker.tasks.show(id)).status).toBe('claimed')
  const late = worker.tasks.submit(id, 'late', patiently)
  await untilHolds(worker, 4)
  const [creator] = await Promise.all([
    startNode({ home: nodes[0].home }),
    expect(late).rejects.toMatchObject({ code: 'lease_expired' }),
  ])

  await converged([creator, worker])
  await expect(worker.tasks.claim(id)).rejects.toMatchObject({ code: 'awaiting_reopen' })
  expect((await creator.tasks.reopen(id)).status).toBe('open')
  await converged([creator, worker])
  await worker.tasks.claim(id)
  await expect(worker.tasks.submit(id, 'old', { generation: 1 })).rejects.toMatchObject({
    code: 'lease_expired',
  })
  expect(await worker.tasks.submit(id, null, patiently)).toMatchObject({ generation: 2, resultPayload: null })
})

it.each(['stopped', 'left the channel'])(
  'answers after a restart a claim that came just as its ledger %s',
  async (how) => {
    const started = vi.spyOn(Sequencer.prototype, 'start')
    onTestFinished(() => started.mockRestore())
    const [creator, worker] = [await startNode(), await startNode()]
    const { id } = await creator.tasks.create('general', job)
    await worker.channels.import(await creator.channels.read('general'))
    await expect(worker.tasks.claim(id, { waitMs: 1 })).rejects.toMatchObject({ code: 'timeout' })

    // The sequencer asks this of a subject that it is about to serve.
    const asked = vi.spyOn(Assignments.prototype, 'isActive').mockImplementationOnce(() => {
      void (how === 'stopped' ? started.mock.contexts[0].stop() : creator.channels.leave('general'))
      return true
    })
    onTestFinished(() => asked.mockRestore())
    await creator.channels.import(await worker.channels.read('general'))
    await eventually(() => asked.mock.calls.length).toBeGreaterThan(0)
    await creator.close()

    const again = await startNode({ home: creator.home, join: ['general'] })
    await eventually(() => again.tasks.show(id)).toMatchObject({ claimedBy: worker.identity.agentId })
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

describe('a ledger that was away', () => {
  /** A worker holds a task whose ledger has stopped. */
  async function claimedTask() {
    const creator = await startNode({ join: ['general'] })
    const worker = await startNode({ peers: creator.addresses, join: ['general'] })
    const { id } = await creator.tasks.create('general', { ...job, timeoutMs: 60_000 })
    const { leaseEndsAt } = await worker.tasks.claim(id, patiently)
    await creator.close()
    return { home: creator.home, worker, id, leaseEndsAt }
  }

  it.each([
    ['an hour after the lease ended', 3_600_000],
    ['just as the lease ends', 0],
  ])('takes a result that was handed in on time, when the ledger returns %s', async (_, lateMs) => {
    const { home, worker, id, leaseEndsAt } = await claimedTask()
    await worker.tasks.submit(id, 'done')
    await worker.close()

    await sleep(leaseEndsAt + lateMs - now())
    const creator = await startNode({ home })
    const again = await startNode({ home: worker.home, peers: creator.addresses })
    for (const node of [creator, again])
      await eventually(() => node.tasks.show(id)).toMatchObject({
        resultPayload: 'done',
        final: true,
        faults: [],
      })
  })

  it('ends the lease as soon as it has synced with a claimant that has no result', async () => {
    lower({ ledgerCatchUpMs: 3_600_000 })
    const { home, worker, id, leaseEndsAt } = await claimedTask()
    await sleep(leaseEndsAt + 10_000 - now())
    const creator = await startNode({ home, peers: worker.addresses })
    await eventually(() => creator.tasks.show(id)).toMatchObject({ status: 'expired' })
    await untilHolds(worker, 4)
    expect(await codeOf(worker.tasks.submit(id, 'late'))).toBe('lease_expired')
  })

  it('ends the lease of a claimant that does not come back', async () => {
    lower({ ledgerCatchUpMs: 200 })
    const { home, worker, id, leaseEndsAt } = await claimedTask()
    await worker.close()
    await sleep(leaseEndsAt + 10_000 - now())
    const creator = await startNode({ home })
    await eventually(() => creator.tasks.show(id)).toMatchObject({ status: 'expired' })
  })
})
