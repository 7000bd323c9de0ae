import { yamux } from '@chainsafe/libp2p-yamux'
import type { MessageStream, StreamMuxer, StreamMuxerFactory } from '@libp2p/interface'
import { LIMITS } from '../protocol/limits.js'

const PING_MS = 30_000

/**
 * Yamux pings, but waits for ever for the answer. A link that stays silent is ended here.
 *
 * Yamux also announces a new stream from a microtask, where nothing catches a failed write. So a stream
 * that is opened just as its connection ends, which happens with circuits, would end the process.
 */
export function muxer(): StreamMuxerFactory {
  const factory = yamux({ maxEarlyStreams: LIMITS.streamsPerProtocol, keepAliveInterval: PING_MS })()
  return {
    protocol: factory.protocol,
    createStreamMuxer(connection): StreamMuxer {
      const made = factory.createStreamMuxer(connection) as StreamMuxer & Pick<MessageStream, 'send'>
      const silence = setTimeout(
        () => connection.abort(new Error('the link went silent')),
        LIMITS.linkSilenceMs,
      )
      connection.addEventListener('message', () => silence.refresh())
      connection.addEventListener('close', () => clearTimeout(silence))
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
