// A peer that floods, lies or stalls must not keep the node from its honest ones.
import { once } from 'node:events'
import { request } from 'node:http'
import { identify } from '@libp2p/identify'
import { lpStream } from '@libp2p/utils'
import { expect, it, onTestFinished } from 'vitest'
import { LIMITS } from '../../src/protocol/limits.js'
import { MiB } from '../support/files.js'
import { altered, keyOf, range, signed } from '../support/fixtures.js'
import { didOf } from '../support/mail.js'
import { startNode, startStockPeer } from '../support/nodes.js'
import { FILE, framed, GOSSIP, MAIL, pour, STREAM, SYNC, startStranger, subscription } from './stranger.js'
import { expectToServe, report, startSubject } from './subject.js'

const ZEROS = '0'.repeat(32)

it('serves others while peers flood it with forgeries and with empty frames', async ({ annotate }) => {
  const node = await startSubject()
  const forger = await startStockPeer(node)
  const entry = signed(keyOf('alice'))
  const batch = JSON.stringify(
    range(LIMITS.gossipBatchEntries).map((sequence) => altered(entry, { sequence: sequence + 1 })),
  )
  const [outbound] = forger.node.services.pubsub.streamsOutbound.values()
  const empties = await (await startStranger(node)).open(GOSSIP)
  let isOver = false
  const floods = [
    async () => {
      await forger.publish(batch, 'rookery/1.0/general')
      await pour(outbound.rawStream, framed(''))
    },
    () => pour(empties, Buffer.alloc(4096)),
  ].map(async (flood) => {
    for (let round = 0; round < 10_000 && !isOver; round++)
      await Promise.all([flood(), new Promise(setImmediate)])
  })
  forger.node.services.pubsub.topics.set('rookery/1.0/general', new Set([node.identity.peerId]))
  await expect.poll(async () => (await node.status()).refused.bad_signature).toBeGreaterThan(0)
  await expectToServe(node)
  isOver = true
  await report(annotate, { peak: (await node.weigh()).peakBytes })
  for (const stream of [outbound.rawStream, empties]) stream.abort(new Error('enough'))
  await Promise.all(floods)
})

it('serves others while a peer holds open every stream that it may, and never answers those of the node', async () => {
  const node = await startNode({ join: ['general'] })
  const stranger = await startStranger(node)
  // It does not even say which protocols it speaks.
  stranger.connection.muxer.removeEventListener('stream', stranger.connection.onIncomingStream)
  for (const _ of range(30)) await stranger.open(GOSSIP)
  const streams = []
  for (const protocol of [SYNC, MAIL, FILE, STREAM])
    for (const _ of range(LIMITS.streamsPerProtocol + 1))
      streams.push(await stranger.open(protocol).catch(() => ({})))
  await expect
    .poll(() => streams.filter(({ status }) => status === 'open').length)
    .toBe(4 * LIMITS.streamsPerProtocol)
  await expectToServe(node)
})

it('syncs with others while a liar keeps a pull going for ever', async () => {
  const node = await startNode({ join: ['general'] })
  await node.channels.import(range(100).map((sequence) => signed(keyOf('carol'), { sequence })))
  const liar = await startStranger(node, { services: { identify: identify() } })
  let answers = 0
  await liar.host.handle(SYNC, async (stream) => {
    const frames = lpStream(stream)
    for (;;) {
      const { channel, describe } = JSON.parse(Buffer.from((await frames.read()).subarray()))
      // It names an entry that it never brings, and always has more to come.
      const descriptions = describe?.map(() => ({ keys: ['0'.repeat(78)] }))
      const resume = '0'.repeat(78) + (++answers).toString(16).padStart(2, '0')
      await frames.write(
        Buffer.from(JSON.stringify(channel ? { digest: ZEROS } : { descriptions, entries: [], resume })),
      )
    }
  })
  ;(await liar.open(GOSSIP)).send(subscription('rookery/1.0/general'))
  await expect.poll(() => answers).toBeGreaterThan(2)
  await expectToServe(node)
})

it("refuses one address's bodies past its share, and takes another's", async () => {
  const node = await startSubject({ http: '127.0.0.1:0' })
  const url = `${(await node.status()).http}/agents/${didOf('bob')}/inbox`
  const post = (localAddress) => {
    const outgoing = request(url, {
      method: 'POST',
      localAddress,
      headers: { 'Content-Type': 'application/json' },
    })
    onTestFinished(() => outgoing.destroy())
    return outgoing.on('error', () => {})
  }
  const statusOf = async (outgoing) => (await once(outgoing, 'response'))[0].statusCode
  const hoard = [32 * MiB, 32 * MiB, 1].map((bytes) => {
    const outgoing = post('127.0.0.2')
    outgoing.write(Buffer.alloc(bytes))
    return statusOf(outgoing)
  })
  expect(await Promise.any(hoard)).toBe(503)
  expect(await statusOf(post('127.0.0.1').end('{}'))).toBe(400)
})
