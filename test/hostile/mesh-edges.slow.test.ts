// The limits between peers, on real sockets. Long waits pass on a fake clock.
import { once } from 'node:events'
import { connect } from 'node:net'
import { lpStream } from '@libp2p/utils'
import { expect, it, onTestFinished, vi } from 'vitest'
import { WebSocket } from 'ws'
import { LIMITS } from '../../src/protocol/limits.js'
import { signControl } from '../../src/protocol/stream-control.js'
import { keyOf, range } from '../support/fixtures.js'
import { didOf, startAgent } from '../support/mail.js'
import { startNode, statusOf } from '../support/nodes.js'
import {
  framed,
  GOSSIP,
  keyFor,
  lengthPrefix,
  pour,
  STREAM,
  SYNC,
  startStranger,
  subscription,
  untilEnded,
} from './stranger.js'

const HELLO = { channel: 'general', digest: '0'.repeat(32), returning: true }
const isOpen = ({ status }) => status === 'open'
/** Whatever the node sent before it has arrived by then. */
const roundTrip = ({ connection }) => connection.muxer.ping()
const isAnswered = (stream) =>
  lpStream(stream)
    .read()
    .then(Boolean, () => false)

function useFakeClock() {
  vi.useFakeTimers({
    toFake: ['setTimeout', 'clearTimeout', 'setInterval', 'clearInterval'],
    shouldAdvanceTime: true,
  })
  onTestFinished(() => vi.useRealTimers())
}

it('ends a silent stream and one that is left half open, and then a silent link', async () => {
  const node = await startNode({ join: ['general'] })
  useFakeClock()
  const stranger = await startStranger(node)
  const streams = await Promise.all([SYNC, STREAM, SYNC].map(stranger.open))
  streams[2].send(framed({ ...HELLO, channel: 'other' }))
  await once(streams[2], 'remoteCloseWrite')
  // The fake clock also runs with the real one, so the near side of each edge is a few seconds short.
  vi.advanceTimersByTime(LIMITS.streamSilenceMs - 5000)
  await roundTrip(stranger)
  expect(streams.filter(isOpen)).toHaveLength(3)
  vi.advanceTimersByTime(5001)
  await roundTrip(stranger)
  await roundTrip(stranger)
  expect(streams.filter(isOpen)).toHaveLength(0)

  stranger.link.pause()
  vi.advanceTimersByTime(LIMITS.linkSilenceMs - 5000)
  expect((await node.status()).peers).toBe(1)
  vi.advanceTimersByTime(5001)
  expect((await node.status()).peers).toBe(0)
})

it('reads the longest sync frame and greeting, and ends the stream at a longer one', async () => {
  const node = await startAgent('bob', undefined, { join: ['general'] })
  const stranger = await startStranger(node, { privateKey: await keyFor('alice') })
  const { wire } = signControl('open', {}, { key: keyOf('alice'), network: 'devnet', peer: didOf('bob') }, 0)
  const greeting = (n) => Buffer.concat([Buffer.of(0, 0, 0, n >> 8, n & 255), Buffer.from(wire.padEnd(n))])
  for (const [protocol, most, bytesOf] of [
    [SYNC, LIMITS.syncFrameBytes, (n) => framed(JSON.stringify(HELLO).padEnd(n))],
    [STREAM, LIMITS.streamGreetingBytes, greeting],
  ]) {
    const answers = []
    for (const n of [most, most + 1]) {
      const stream = await stranger.open(protocol)
      stream.send(bytesOf(n))
      answers.push(await isAnswered(stream))
    }
    expect(answers, protocol).toEqual([true, false])
  }
})

it.each([
  [
    'sends a gossip frame that is too long',
    async (_, gossip) => {
      await pour(gossip, lengthPrefix(LIMITS.gossipFrameBytes + 1))
      await once(gossip, 'remoteCloseWrite')
    },
  ],
  [
    'leaves too much gossip unread',
    async (node, _, incoming) => {
      incoming.pause()
      const count = Math.ceil((LIMITS.gossipUnsentBytes + LIMITS.muxerFrameBytes / 4) / 250_000)
      await Promise.all(range(count).map(() => node.channels.post('general', 'x'.repeat(250_000))))
    },
  ],
])('ends the link of a peer that %s, so that it comes back and syncs', async (_, misbehave) => {
  useFakeClock()
  const node = await startNode({ join: ['general'] })
  const stranger = await startStranger(node)
  const incoming = new Promise((resolve) => stranger.host.handle(GOSSIP, resolve))
  const gossip = await stranger.open(GOSSIP)
  gossip.send(subscription('rookery/1.0/general', 'swarmrelay/1.0/general'))
  await expect.poll(async () => (await statusOf(node)).peers).toBe(1)
  const peersAfterInspection = async () => {
    await roundTrip(stranger)
    vi.advanceTimersByTime(20_000)
    return (await node.status()).peers
  }
  await incoming
  expect(await peersAfterInspection()).toBe(1)
  await misbehave(node, gossip, await incoming)
  expect(await peersAfterInspection()).toBe(0)
})

it('keeps the newest connections of one peer', async () => {
  const stranger = await startStranger(await startNode())
  const connections = []
  for (const _ of range(LIMITS.connectionsPerPeer)) connections.push(await stranger.connect())
  await untilEnded(stranger.connection)
  await Promise.all(connections.map((connection) => roundTrip({ connection })))
  expect(connections.filter(isOpen)).toHaveLength(LIMITS.connectionsPerPeer)
})

it('refuses the stream past those of a connection', async () => {
  const stranger = await startStranger(await startNode())
  // By then the node has set the connection up, and these do not count as early streams.
  await stranger.open(SYNC)
  const streams = await Promise.all(
    range(LIMITS.streamsPerConnection).map(() => stranger.connection.muxer.createStream()),
  )
  await roundTrip(stranger)
  expect(streams.map(isOpen).indexOf(false)).toBe(LIMITS.streamsPerConnection - 1)
})

it('refuses the connection past those that it has room for, and takes one again when there is room', async () => {
  const node = await startNode()
  const [, port] = /tcp\/(\d+)/.exec(node.addresses[0])
  const sockets = []
  for (const index of range(LIMITS.connections + 1)) {
    const socket = connect({ host: '127.0.0.1', port, localAddress: `127.0.0.${2 + (index % 2)}` })
    sockets.push(socket.on('error', () => {}).resume())
    await once(socket, 'connect').catch(() => {})
  }
  await expect.poll(() => sockets.at(-1).destroyed).toBe(true)
  expect(sockets.filter(({ destroyed }) => !destroyed)).toHaveLength(LIMITS.connections)
  for (const socket of sockets) socket.destroy()
  await expect.poll(() => startStranger(node).then(Boolean)).toBe(true)
})

it('ends a WebSocket at a message that is too long', async () => {
  const node = await startNode({ listen: ['/ip4/127.0.0.1/tcp/0/ws'] })
  const socket = new WebSocket(`ws://127.0.0.1:${/tcp\/(\d+)/.exec(node.addresses[0])[1]}`).on(
    'error',
    () => {},
  )
  const [[{ socket: raw }]] = await Promise.all([once(socket, 'upgrade'), once(socket, 'open')])
  const header = Buffer.of(0x82, 0xff, ...Array(12).fill(0))
  header.writeUInt32BE(LIMITS.webSocketMessageBytes + 1, 6)
  raw.write(header)
  expect((await once(socket, 'close'))[0]).toBe(1009)
})
