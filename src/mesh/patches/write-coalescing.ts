// Mends: libp2p's TCP makes a system call for each chunk, even for the two bytes before every Noise message,
// and the other end wakes for each.
// Leans on: the TCP connection's `socket`, and its writing through `sendData`.
import { Socket } from 'node:net'
import type { MessageStream } from '@libp2p/interface'
import type { SendResult } from '@libp2p/utils'
import { releaseAfter } from '../send-buffers.js'

/** Writes all the chunks of a send in one system call, and lets their memory be used again. Other transports are left as they are. */
export function coalesceWrites(connection: MessageStream): MessageStream {
  const socket = 'socket' in connection && connection.socket
  if (!(socket instanceof Socket)) return connection

  const sendData = (data: Iterable<Uint8Array> & { byteLength: number }): SendResult => {
    socket.cork()
    for (const chunk of data) socket.write(chunk, releaseAfter(chunk))
    socket.uncork()
    return { sentBytes: data.byteLength, canSendMore: !socket.writableNeedDrain }
  }
  return Object.assign(connection, { sendData })
}
