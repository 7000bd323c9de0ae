import { expect, it, onTestFinished } from 'vitest'
import { muxer } from '../../src/mesh/muxer.js'
import { startNode } from '../support/nodes.js'
import { StockPeer } from '../support/stock-peer.js'

// With Yamux as it comes, this is an uncaught exception, which fails the run.
it('fails only the stream, when its connection ends in the tick that opens it', async () => {
  const peer = await StockPeer.start('general', () => {}, { streamMuxers: [muxer] })
  onTestFinished(() => peer.stop())
  const connection = await peer.dial((await startNode()).addresses[0])
  const opening = connection.newStream('/ipfs/ping/1.0.0')
  connection.maConn.abort(new Error('gone'))
  await expect(opening).rejects.toThrow()
})
