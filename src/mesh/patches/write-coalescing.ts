import { Socket } from 'node:net'
import type { MessageStream } from '@libp2p/interface'
import type { SendResult } from '@libp2p/utils'

/**
 * libp2p's TCP gives each chunk a system call of its own, even the two bytes before every Noise
 * message, and the other end wakes for each. This has one call take them all.
 */
export function coalesceWrites(connection: MessageStream): MessageStream {
  const socket = 'socket' in connection && connection.socket
  if (!(socket instanceof Socket)) return connection

  const sendData = (data: Iterable<Uint8Array> & { byteLength: number }): SendResult => {
    socket.cork()
    for (const chunk of data) socket.write(chunk)
    socket.uncork()
    return { sentBytes: data.byteLength, canSendMore: !socket.writableNeedDrain }
  }
  return Object.assign(connection, { sendData })
}
