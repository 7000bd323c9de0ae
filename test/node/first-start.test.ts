import { expect, it } from 'vitest'
import { createKey } from '../../dist/node/home/key-file.js'
import { withoutIdentity } from '../../src/protocol/ledger/bare-entry.js'
import { scratch } from '../support/fixtures.js'
import { hubOf, openingOf } from '../support/ledger.js'
import { startNode } from '../support/nodes.js'

it('is the ledger of a poll that named it between init and its first start', async () => {
  const home = scratch()
  const key = await createKey(home)
  const poll = openingOf({ hub: hubOf(key), closesInMs: 1 }, { now: Date.now() })
  // The file system's clock lags a few milliseconds behind.
  await expect.poll(() => Date.now()).toBeGreaterThan(poll.envelope.timestamp + 20)
  const node = await startNode({ home })
  await node.channels.import([withoutIdentity(poll)])
  expect((await node.polls.tally(poll.envelope.id, { waitMs: 30_000 })).final).toBe(true)
})
