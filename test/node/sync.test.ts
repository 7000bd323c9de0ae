import { lpStream } from '@libp2p/utils'
import { expect, it } from 'vitest'
import { altered, keyOf, payloadsOf, signed } from '../support/fixtures.js'
import { startNode, startStockPeer, untilHolds } from '../support/nodes.js'

const join = ['general']

/** A peer that claims to be a member, and answers each frame of a sync with what `answer` gives, if anything. */
async function startPretender(node, answer) {
  const peer = await startStockPeer(node)
  await peer.node.handle('/rookery/sync/1.0.0', async (stream) => {
    const frames = lpStream(stream)
    for (;;) {
      const reply = answer(JSON.parse(Buffer.from((await frames.read()).subarray()).toString()))
      if (reply) await frames.write(Buffer.from(JSON.stringify(reply)))
    }
  })
  peer.node.services.pubsub.subscribe('rookery/1.0/general')
}

it('checks what sync brings as it checks gossip', async () => {
  const node = await startNode({ join })
  const good = signed(keyOf('alice'), { payload: 'good' })
  const entries = [
    altered(good, { type: 'forged' }),
    signed(keyOf('alice'), { channel: 'other' }),
    7,
    good,
    good,
  ]
  await startPretender(
    node,
    (frame) => frame && (frame.channel ? { digest: '0'.repeat(32) } : { entries, resume: null }),
  )
  await untilHolds(node, 1)
  expect(payloadsOf(await node.channels.read('general'))).toEqual(['good'])
  await expect
    .poll(async () => Object.keys((await node.status()).refused).sort())
    .toEqual(['bad_signature', 'malformed', 'wrong_channel'])
})

it('syncs with an honest peer while another stalls', async () => {
  const node = await startNode({ join })
  const asked = []
  await startPretender(node, (frame) => void asked.push(frame))
  await expect.poll(() => asked.length).toBe(1)

  const honest = await startNode()
  await honest.channels.post('general', 'history')
  await node.peers.connect(honest.addresses[0])
  await untilHolds(node, 1)
  expect(asked).toHaveLength(1)
})
