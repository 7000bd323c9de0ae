import { expect, it } from 'vitest'
import { codeOf, lower, stopClock } from '../../support/limits.js'
import { startNode, untilHolds } from '../../support/nodes.js'

const patiently = { waitMs: 120_000 }
const job = { title: 'Index the archive', description: 'All of it', timeoutMs: 60_000 }

/** A worker holds a task whose ledger has stopped. */
async function claimedTask() {
  const creator = await startNode({ join: ['general'] })
  const worker = await startNode({ peers: creator.addresses, join: ['general'] })
  const { id } = await creator.tasks.create('general', job)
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

  stopClock(leaseEndsAt + lateMs)
  const creator = await startNode({ home })
  const again = await startNode({ home: worker.home, peers: creator.addresses })
  for (const node of [creator, again])
    await expect
      .poll(() => node.tasks.show(id))
      .toMatchObject({ resultPayload: 'done', final: true, faults: [] })
})

it('ends the lease as soon as it has synced with a claimant that has no result', async () => {
  lower({ ledgerCatchUpMs: 3_600_000 })
  const { home, worker, id, leaseEndsAt } = await claimedTask()
  stopClock(leaseEndsAt + 10_000)
  const creator = await startNode({ home, peers: worker.addresses })
  await expect.poll(() => creator.tasks.show(id)).toMatchObject({ status: 'expired' })
  await untilHolds(worker, 4)
  expect(await codeOf(worker.tasks.submit(id, 'late'))).toBe('lease_expired')
})

it('ends the lease of a claimant that does not come back', async () => {
  lower({ ledgerCatchUpMs: 200 })
  const { home, worker, id, leaseEndsAt } = await claimedTask()
  await worker.close()
  stopClock(leaseEndsAt + 10_000)
  const creator = await startNode({ home })
  await expect.poll(() => creator.tasks.show(id)).toMatchObject({ status: 'expired' })
})
