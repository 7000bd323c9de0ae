// Mends: Node reads up to 2 MiB from one socket before it looks at the next. If that is all small messages,
// one peer holds up the others for seconds.
// Leans on: a transport delivering data through the connection's `onData`, and on `sendPause` and `sendResume`.
import type { MessageStream } from '@libp2p/interface'
import type { AbstractMultiaddrConnection } from '@libp2p/utils'
import { LIMITS } from '../../protocol/limits.js'
import { relayIn } from '../addresses.js'

/** Pauses a connection until the next turn of the event loop once it has used its share of this one. */
export function readFairly(connection: MessageStream): MessageStream {
  const socket = connection as AbstractMultiaddrConnection
  // A circuit's time counts against the connection that carries it.
  if (relayIn(socket.remoteAddr)) return connection
  let turnBegan: number | undefined
  let isPaused = false
  const endTurn = (): void => {
    turnBegan = undefined
    if (isPaused) socket.sendResume()
    isPaused = false
  }
  // A listener would not do: it would swallow the data that arrives while the connection is between two readers.
  const onData = socket.onData.bind(socket)
  socket.onData = (data): void => {
    if (turnBegan === undefined) setImmediate(endTurn)
    turnBegan ??= performance.now()
    if (!isPaused && performance.now() - turnBegan > LIMITS.readingTurnMs) {
      isPaused = true
      socket.sendPause()
    }
    onData(data)
  }
  return connection
}
