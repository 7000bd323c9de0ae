// A peer that completes libp2p's handshake, and then follows no rule.
import '../../src/mesh/with-resolvers.js'
import { once } from 'node:events'
import { noise } from '@chainsafe/libp2p-noise'
import { yamux } from '@chainsafe/libp2p-yamux'
import { generateKeyPairFromSeed } from '@libp2p/crypto/keys'
import { tcp } from '@libp2p/tcp'
import { multiaddr } from '@multiformats/multiaddr'
import { createLibp2p } from 'libp2p'
import { varint } from 'multiformats'
import { onTestFinished } from 'vitest'
import { noiseCrypto } from '../../src/mesh/noise-crypto.js'
import { seedOf } from '../support/fixtures.js'

export const GOSSIP = '/meshsub/1.2.0'
export const SYNC = '/rookery/sync/1.0.0'
export const MAIL = '/rookery/mail/1.0.0'
export const FILE = '/rookery/file/1.0.0'
export const STREAM = '/rookery/stream/1.0.0'
export const DHT = '/rookery/kad/1.0.0'

export function createStranger(options = {}) {
  return createLibp2p({
    transports: [tcp()],
    connectionEncrypters: [noise({ crypto: noiseCrypto })],
    streamMuxers: [yamux({ enableKeepAlive: false, maxOutboundStreams: 2000 })],
    connectionMonitor: { enabled: false },
    ...options,
  })
}

export async function startStranger(node, options = {}) {
  const host = await createStranger(options)
  const connect = () => host.dial(multiaddr(node.addresses[0]), { force: true })
  onTestFinished(() => {
    for (const each of host.getConnections()) each.abort(new Error('the test is over'))
    return host.stop()
  })
  const connection = await connect()
  return {
    host,
    connection,
    connect,
    /** The encrypted connection, under Yamux. */
    link: connection.muxer.maConn,
    open: (protocol) => connection.newStream(protocol, { maxOutboundStreams: 2000 }),
  }
}

export function lengthPrefix(length) {
  return varint.encodeTo(length, Buffer.alloc(varint.encodingLength(length)))
}

/** Bytes or text as they are, and anything else as JSON, after its length. */
export function framed(value) {
  const body = Buffer.from(
    value instanceof Uint8Array || typeof value === 'string' ? value : JSON.stringify(value),
  )
  return Buffer.concat([lengthPrefix(body.length), body])
}

/** A protobuf field of bytes, or of further fields. */
export function field(number, ...parts) {
  return Buffer.concat([
    Buffer.of(number * 8 + 2),
    framed(Buffer.concat(parts.map((part) => Buffer.from(part)))),
  ])
}

export function yamuxHeader({ type, flags = 0, stream = 0, length }) {
  const header = Buffer.of(0, type, 0, flags, ...Array(8).fill(0))
  header.writeUInt32BE(stream, 4)
  header.writeUInt32BE(length, 8)
  return header
}

export async function untilEnded(stream) {
  if (stream.status === 'open') await once(stream, 'close')
}

/** Resolves when the bytes have left, to whether the stream is still open. */
export async function pour(stream, bytes) {
  if (stream.status !== 'open') return false
  if (!stream.send(bytes)) {
    await new Promise((resolve) => {
      const done = () => {
        for (const event of ['drain', 'close']) stream.removeEventListener(event, done)
        resolve()
      }
      for (const event of ['drain', 'close']) stream.addEventListener(event, done)
    })
  }
  return stream.status === 'open'
}

export const keyFor = (name) => generateKeyPairFromSeed('Ed25519', seedOf(name))

/** GossipSub's frame for joining topics. */
export const subscription = (...topics) =>
  framed(Buffer.concat(topics.map((topic) => field(1, Buffer.of(8, 1), field(2, topic)))))
