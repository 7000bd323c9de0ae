import { identify } from '@libp2p/identify'
import { multiaddr } from '@multiformats/multiaddr'
import { expect, it } from 'vitest'
import { MiB } from '../support/files.js'
import { range } from '../support/fixtures.js'
import { statusOf } from '../support/nodes.js'
import { createStranger, framed, GOSSIP, SYNC, subscription } from './stranger.js'
import { expectToServe, report, startSubject } from './subject.js'

const WORKERS = 4
const VISITS = 5

/** Joins the channel, begins a sync, and leaves: in turn politely, and with a reset. */
async function visit(host, node, index) {
  const connection = await host.dial(multiaddr(node.addresses[0]), { force: true })
  const [gossip, sync] = await Promise.all([connection.newStream(GOSSIP), connection.newStream(SYNC)])
  gossip.send(subscription('rookery/1.0/general', 'swarmrelay/1.0/general'))
  sync.send(framed({ channel: 'general', digest: '0'.repeat(32), returning: false }))
  await sync[Symbol.asyncIterator]().next()
  if (index % 2) connection.abort(new Error('gone'))
  else await connection.close()
}

/** Each peer comes a few times, and is never seen again. */
async function churn(node, connects) {
  const worker = async () => {
    for (const _ of range(connects / WORKERS / VISITS)) {
      const host = await createStranger({ services: { identify: identify() } })
      for (const index of range(VISITS)) await visit(host, node, index)
      await host.stop()
    }
  }
  await Promise.all(range(WORKERS).map(worker))
  await expect.poll(async () => (await node.status()).peers).toBe(0)
}

it('has the memory and handles that it began with after 1,000 connects and disconnects', async ({
  annotate,
}) => {
  const node = await startSubject()
  // Compiled code is memory too.
  await churn(node, 40)
  const before = await node.weigh()
  await churn(node, 1000)
  await expect.poll(async () => (await statusOf(node)).peers).toBe(0)
  let after = before
  await expect
    .poll(
      async () => {
        after = await node.weigh()
        return after.bytes - before.bytes
      },
      { interval: 500 },
    )
    .toBeLessThan(4 * MiB)
  expect(after).toMatchObject({ sockets: before.sockets, files: before.files })
  expect(after.timers).toBeLessThanOrEqual(before.timers + 2)
  await report(annotate, { before: before.bytes, after: after.bytes })
  await expectToServe(node)
})
