import { Duplex } from 'node:stream'
import type { Stream } from '@libp2p/interface'

/**
 * A libp2p stream as one of Node's. It is never paused: yamux would still take a whole window, which
 * grows to four times the buffer at which it aborts. So the protocol on top has to hold its peer back,
 * and a peer that leaves more than `unreadBytes` here is cut off. That protocol also has to mark its own
 * end, because libp2p reports a dead connection as a clean close.
 */
export function duplexOf(stream: Stream, unreadBytes: number): Duplex {
  let onSent: (() => void) | undefined
  const release = (): void => {
    const sent = onSent
    onSent = undefined
    // libp2p tells of an empty buffer from within its sending loop, where it would not send more.
    if (sent) queueMicrotask(sent)
  }
  const duplex = new Duplex({
    read(): void {},
    write(chunk: Buffer, _, done): void {
      try {
        stream.send(chunk)
      } catch {
        // The stream has closed, which the reader finds once it has all that came before.
      }
      if (stream.status === 'open' && stream.writeBufferLength > 0) onSent = done
      else done()
    },
    final(done): void {
      const finish = (): void => done()
      stream.close().then(finish, finish)
    },
    destroy(error, done): void {
      stream.abort(error ?? new Error('destroyed'))
      done(error)
    },
  })
  stream.addEventListener('message', ({ data }) => {
    for (const chunk of data instanceof Uint8Array ? [data] : data) duplex.push(chunk)
    if (duplex.readableLength > unreadBytes) duplex.destroy()
  })
  stream.addEventListener('idle', release)
  stream.addEventListener('close', release)
  stream.addEventListener('end', () => duplex.push(null))
  if (stream.readableEnded) duplex.push(null)
  return duplex
}
