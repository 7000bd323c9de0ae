import '../../src/mesh/with-resolvers.js'
import { multiaddrConnectionPair } from '@libp2p/utils'
import { expect, it } from 'vitest'
import { Backlog } from '../../src/mesh/backlog.js'
import { muxer } from '../../src/mesh/patches/yamux.js'

// With Yamux as it comes, this is an uncaught exception, which fails the run.
it('outlives a stream that is opened on a connection whose end it has missed', async () => {
  const [connection] = multiaddrConnectionPair()
  connection.abort(new Error('gone'))
  const stream = await muxer(new Backlog()).createStreamMuxer(connection).createStream()
  expect(stream.send(Buffer.from('lost'))).toBe(false)
})
