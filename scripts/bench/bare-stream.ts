// One end of the baseline for files: a libp2p stream over TCP, Noise and yamux, with Rookery's cipher.
// It sends one buffer again and again and drops what it gets, so it neither reads, hashes nor writes.
import '../../dist/mesh/with-resolvers.js'
import { randomBytes } from 'node:crypto'
import { once } from 'node:events'
import { noise } from '@chainsafe/libp2p-noise'
import { yamux } from '@chainsafe/libp2p-yamux'
import { tcp } from '@libp2p/tcp'
import { multiaddr } from '@multiformats/multiaddr'
import { createLibp2p } from 'libp2p'
import { noiseCrypto } from '../../dist/mesh/noise-crypto.js'
import { LIMITS } from '../../dist/protocol/limits.js'

const PROTOCOL = '/bench/bare'

const [bytes, address] = process.argv.slice(2)
const size = Number(bytes)
const host = await createLibp2p({
  addresses: { listen: ['/ip4/127.0.0.1/tcp/0'] },
  transports: [tcp()],
  connectionEncrypters: [noise({ crypto: noiseCrypto })],
  streamMuxers: [yamux()],
  connectionMonitor: { enabled: false },
})
process.on('disconnect', () => process.exit())

if (address) {
  const connection = await host.dial(multiaddr(address))
  const startedAt = performance.now()
  let left = size
  const stream = await connection.newStream(PROTOCOL)
  stream.addEventListener('message', ({ data }) => {
    left -= data.byteLength
    if (left === 0) process.send?.(performance.now() - startedAt)
  })
} else {
  const piece = randomBytes(LIMITS.filePieceBytes)
  await host.handle(PROTOCOL, async (stream) => {
    for (let left = size; left > 0; left -= piece.length) {
      stream.send(piece.subarray(0, left))
      while (stream.writeBufferLength > 0) await once(stream, 'idle')
    }
  })
  process.send?.(String(host.getMultiaddrs()[0]))
}
