import type { MessageStream } from '@libp2p/interface'
import type { AbstractMultiaddrConnection } from '@libp2p/utils'
import { LIMITS } from '../../protocol/limits.js'
import { relayIn } from '../addresses.js'

/**
 * Node reads up to 2 MiB from one socket before it looks at the next, which is seconds of work if
 * that is all small messages. This has a connection wait for the next turn once it has had its time.
 */
export function readFairly(connection: MessageStream): MessageStream {
  const socket = connection as AbstractMultiaddrConnection
  // A circuit has the time of the connection that carries it.
  if (relayIn(socket.remoteAddr)) return connection
  let turnBegan: number | undefined
  let isPaused = false
  const endTurn = (): void => {
    turnBegan = undefined
    if (isPaused) socket.sendResume()
    isPaused = false
  }
  // Not a listener, which would be handed what arrives while the connection is between two readers.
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
