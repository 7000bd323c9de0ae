// Peers that send what is never read, or ask for what they never read.
import { expect, it } from 'vitest'
import { LIMITS } from '../../src/protocol/limits.js'
import { MiB } from '../support/files.js'
import { keyOf, range, signed } from '../support/fixtures.js'
import { DHT, framed, GOSSIP, lengthPrefix, pour, SYNC, startStranger, yamuxHeader } from './stranger.js'
import { expectToServe, report, startSubject } from './subject.js'

/** The backlog is added up only now and then, and a node has other things to hold. */
const SLACK_BYTES = 32 * MiB
const unfinished = (length) => Buffer.concat([lengthPrefix(length), Buffer.alloc(length - 1)])
const isOpen = ({ connection }) => connection.status === 'open'

it('bounds unread bytes over all streams and connections, and ends only the fullest', async ({
  annotate,
}) => {
  const node = await startSubject()
  const before = await node.weigh()
  const modest = await startStranger(node)
  await pour(await modest.open(SYNC), unfinished(LIMITS.syncFrameBytes))

  // Each stays within every limit of a stream, and by itself within the node's. A chunk also counts for the buffer
  // that it keeps alive, which varies with how the socket was read, so the last three together stay well below that limit.
  let most = 0
  const hoarders = []
  for (const [protocol, count, bytes] of [
    [GOSSIP, 30, unfinished(LIMITS.gossipFrameBytes)],
    [SYNC, 30, unfinished(LIMITS.syncFrameBytes)],
    ['/libp2p/circuit/relay/0.2.0/stop', 15, unfinished(4 * MiB - 8)],
    [DHT, 15, unfinished(4 * MiB - 8)],
  ]) {
    const hoarder = await startStranger(node)
    hoarders.push(hoarder)
    for (const _ of range(count))
      await hoarder.open(protocol).then(
        (stream) => pour(stream, bytes),
        () => {},
      )
    most = Math.max(most, (await node.weigh()).bytes - before.bytes)
  }
  expect(most).toBeGreaterThan(LIMITS.backlogBytes / 2)
  expect(most).toBeLessThan(LIMITS.backlogBytes + SLACK_BYTES)
  await expect.poll(() => hoarders.map(isOpen)).toEqual([false, true, true, true])
  expect(isOpen(modest)).toBe(true)
  await expectToServe(node)
  await report(annotate, { held: most, peak: (await node.weigh()).peakBytes })
})

it('ends a peer that asks for history and never reads its socket', async ({ annotate }) => {
  const node = await startSubject()
  await node.channels.import(
    range(4).map((sequence) => signed(keyOf('alice'), { sequence, payload: 'x'.repeat(250_000) })),
  )
  const stranger = await startStranger(node)
  const streams = await Promise.all(range(100).map(() => stranger.open(SYNC)))
  stranger.link.pause()
  const hello = framed({ channel: 'general', digest: '0'.repeat(32), returning: true })
  const fetch = framed({ fetch: [{ lower: '', upper: 'ff', have: [] }] })
  for (const stream of streams) stream.send(Buffer.concat([hello, ...Array(20).fill(fetch)]))
  // Each grant of a window makes Yamux write on, though the socket is full.
  const grants = Buffer.concat(
    streams.map(({ streamId }) => yamuxHeader({ type: 1, stream: streamId, length: 4 * MiB })),
  )
  await expect.poll(async () => (await pour(stranger.link, grants)) || stranger.link.status).not.toBe(true)
  await expectToServe(node)
  const { peakBytes } = await node.weigh()
  expect(peakBytes).toBeLessThan(3 * LIMITS.backlogBytes)
  await report(annotate, { peak: peakBytes })
})

it('keeps nothing of frames that are too long, endless, in crumbs or abandoned', async () => {
  const node = await startSubject()
  const before = await node.weigh()
  const stranger = await startStranger(node)

  const endless = await stranger.open(DHT)
  await pour(endless, Buffer.alloc(3 * MiB, 0x80))
  expect(endless.status).toBe('reset')

  const crumbled = await stranger.open(SYNC)
  crumbled.send(lengthPrefix(LIMITS.syncFrameBytes))
  const crumb = Buffer.concat([yamuxHeader({ type: 0, stream: crumbled.streamId, length: 1 }), Buffer.of(0)])
  await pour(stranger.link, Buffer.concat(Array(LIMITS.unreadChunks + 1).fill(crumb)))
  await stranger.connection.muxer.ping()
  expect(crumbled.status).toBe('reset')

  for (const _ of range(6)) {
    const abandoned = await stranger.open(DHT)
    await pour(abandoned, unfinished(4 * MiB - 8))
    abandoned.abort(new Error('abandoned'))
  }
  await stranger.connection.muxer.ping()

  const { link } = stranger
  await pour(link, yamuxHeader({ type: 0, stream: 1, length: 2 ** 32 - 1 }))
  await pour(link, Buffer.alloc(LIMITS.muxerFrameBytes + 1))
  await expect.poll(() => link.status, { timeout: LIMITS.linkSilenceMs / 2 }).not.toBe('open')
  expect((await node.weigh()).bytes - before.bytes).toBeLessThan(8 * MiB)
})
