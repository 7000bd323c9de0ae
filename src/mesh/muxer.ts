import { yamux } from '@chainsafe/libp2p-yamux'
import type { MessageStream, StreamMuxer, StreamMuxerFactory } from '@libp2p/interface'
import { LIMITS } from '../protocol/limits.js'

/**
 * Yamux announces a new stream from a microtask, where nothing catches a failed write. So a stream
 * that is opened just as its connection ends, which happens with circuits, would end the process.
 */
export function muxer(): StreamMuxerFactory {
  const factory = yamux({ maxEarlyStreams: LIMITS.streamsPerProtocol })()
  return {
    protocol: factory.protocol,
    createStreamMuxer(connection): StreamMuxer {
      const made = factory.createStreamMuxer(connection) as StreamMuxer & Pick<MessageStream, 'send'>
      const send = made.send.bind(made)
      made.send = (data): boolean => {
        try {
          return send(data)
        } catch (error) {
          connection.abort(error as Error)
          return false
        }
      }
      return made
    },
  }
}
