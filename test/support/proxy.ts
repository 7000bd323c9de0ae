import { once } from 'node:events'
import { connect, createServer } from 'node:net'
import { onTestFinished } from 'vitest'

/** Stands before a node's loopback address. It stalls after the first `bytes` that the node sends, until it is cut or resumed. */
export async function startProxy(address, bytes) {
  const port = Number(/tcp\/(\d+)/.exec(address)[1])
  const sockets = []
  let left = bytes
  const server = createServer((near) => {
    const far = connect(port, '127.0.0.1')
    sockets.push(near, far)
    for (const socket of [near, far]) socket.on('error', () => {})
    near.on('close', () => far.destroy()).pipe(far)
    far.on('data', (chunk) => {
      near.write(chunk)
      left -= chunk.length
      if (left <= 0) far.pause()
    })
  })
  await once(server.listen(0, '127.0.0.1'), 'listening')
  const end = (act) => {
    left = Infinity
    for (const socket of sockets) act(socket)
  }
  const cut = () => end((socket) => socket.destroy())
  const resume = () => end((socket) => socket.resume())
  onTestFinished(() => {
    cut()
    server.close()
  })
  return { address: address.replace(/tcp\/\d+/, `tcp/${server.address().port}`), cut, resume }
}
