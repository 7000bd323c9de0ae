import type { WebSocket } from 'ws'
import { LIMITS } from '../../protocol/limits.js'
import { env } from '../env.js'

/** Ends an open socket whose other end stops answering pings. */
export function keepAlive(socket: WebSocket): void {
  let isAlive = true
  const timer = env.setInterval(() => {
    if (isAlive) socket.ping()
    else socket.terminate()
    isAlive = false
  }, LIMITS.streamSilenceMs)
  socket
    .once('close', () => env.clearTimer(timer))
    .on('pong', () => {
      isAlive = true
    })
}
