import { readFileSync } from 'node:fs'
import { lpStream } from '@libp2p/utils'
import { expect, it } from 'vitest'
import { altered, keyOf, payloadsOf, range, signed } from '../../support/fixtures.js'
import { startNode, startStockPeer, untilHolds } from '../../support/nodes.js'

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

it('finds each forgery in batches that other threads verify, and stores the rest once and in order', async () => {
  const node = await startNode({ join })
  const key = keyOf('alice')
  const honest = range(500).map((sequence) => signed(key, { sequence, payload: sequence }))
  const batch = honest.map((entry, index) => (index % 7 === 0 ? altered(entry, { timestamp: 1 }) : entry))
  const reports = await Promise.all(
    [batch, batch, honest.slice(0, 2)].map((each) => node.channels.import(each)),
  )
  const forged = range(500).filter((index) => index % 7 === 0)
  const refused = forged.map((index) => ({ index, reason: 'bad_signature' }))
  expect(reports).toMatchObject([
    { stored: 428, duplicates: 0, refused },
    { stored: 0, duplicates: 428, refused },
    { stored: 1, duplicates: 1, refused: [] },
  ])
  expect(payloadsOf(await node.channels.read('general', { after: 0 }))).toEqual([
    ...range(500).filter((index) => index % 7),
    0,
  ])
})

it('answers, and takes a live post, while a sync is still bringing history', async () => {
  const node = await startNode({ join })
  const key = keyOf('alice')
  const entries = range(100).map((sequence) => signed(key, { sequence }))
  const answers = [{ digest: '0'.repeat(32) }, { entries, resume: '01' }]
  await startPretender(node, () => answers.shift())
  await untilHolds(node, 100)
  await (await startStockPeer(node)).post({ message: 'live' })
  await untilHolds(node, 101)
  expect(await node.metrics()).toContain('rookery_sync_pulls_total 0')
})

it('stops asking a peer that brings only what another source has brought', async () => {
  const node = await startNode({ join })
  const key = keyOf('alice')
  const entries = range(200).map((sequence) => signed(key, { sequence }))
  let fetches = 0
  await startPretender(node, (frame) => {
    if (frame?.channel) return fetches === 0 ? { digest: '0'.repeat(32) } : { digest: null }
    return frame && { entries, resume: (++fetches).toString(16).padStart(8, '0') }
  })
  await expect.poll(() => node.metrics()).toMatch(/rookery_sync_pulls_total [1-9]/)
  expect(fetches).toBeLessThan(6)
  await untilHolds(node, 200)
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

it('reports a sync that fails in the log, the metrics and the doctor, until one succeeds', async () => {
  const node = await startNode({ join })
  let answer = { digest: 'not a digest' }
  await startPretender(node, () => answer)
  const findings = async () => (await node.doctor()).filter(({ check }) => check === 'sync')
  await expect
    .poll(findings)
    .toMatchObject([{ level: 'warning', message: expect.stringContaining('malformed frame') }])
  expect(await node.metrics()).toMatch(/^rookery_sync_failures_total [1-9]/m)
  await expect.poll(() => readFileSync(`${node.home}/node.log`, 'utf8')).toContain('sync failed')

  answer = { digest: (await node.channels.list())[0].digest }
  await node.channels.join('general', { keepMs: false })
  await expect.poll(findings).toEqual([])
})

it('holds up only its own channel with a post that waits for a first sync', async () => {
  const node = await startNode({ join })
  let isAsked = false
  await startPretender(node, () => {
    isAsked = true
  })
  await expect.poll(() => isAsked).toBe(true)
  await node.channels.leave('general')
  await node.channels.join('general')

  const posts = ['general', 'other'].map((channel) => node.channels.post(channel, 'hello'))
  expect((await Promise.race(posts)).envelope.channel).toBe('other')
  await Promise.all(posts)
})
