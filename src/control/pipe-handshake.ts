// Any user can create a Windows pipe of any free name, and Node cannot ask who is at the other end.
// So before the first request, each end proves that it knows the secret in the home:
//
//   client: its nonce      node: its nonce and its proof      client: its proof
//
// The secret never crosses the pipe, and a proof holds for one role, one pipe and one pair of nonces.

import { createHmac, randomBytes, timingSafeEqual } from 'node:crypto'
import type { Socket } from 'node:net'
import { LIMITS } from '../protocol/limits.js'

/** The length of a secret, a nonce and a proof. */
const PART_BYTES = 32

export interface Pipe {
  path: string
  secret: Buffer
}

export function newSecret(): Buffer {
  return randomBytes(PART_BYTES)
}

/** The client's side. Resolves to whether the node knows the secret, and closes the socket if not. */
export function authenticateNode(socket: Socket, pipe: Pipe): Promise<boolean> {
  return closeUnless(socket, async () => {
    const clientNonce = randomBytes(PART_BYTES)
    socket.write(clientNonce)
    const nonces = [clientNonce, await readPart(socket)]
    if (!timingSafeEqual(await readPart(socket), proofOf('node', pipe, nonces))) return false
    socket.write(proofOf('client', pipe, nonces))
    return true
  })
}

/** The node's side. Resolves to whether the client knows the secret, and closes the socket if not. */
export function authenticateClient(socket: Socket, pipe: Pipe): Promise<boolean> {
  return closeUnless(socket, async () => {
    const nodeNonce = randomBytes(PART_BYTES)
    const nonces = [await readPart(socket), nodeNonce]
    socket.write(Buffer.concat([nodeNonce, proofOf('node', pipe, nonces)]))
    return timingSafeEqual(await readPart(socket), proofOf('client', pipe, nonces))
  })
}

function proofOf(role: 'node' | 'client', { path, secret }: Pipe, nonces: Buffer[]): Buffer {
  return createHmac('sha256', secret)
    .update(`rookery-control-v1\n${role}\n${path}\n`)
    .update(Buffer.concat(nonces))
    .digest()
}

async function closeUnless(socket: Socket, handshake: () => Promise<boolean>): Promise<boolean> {
  const deadline = setTimeout(() => socket.destroy(), LIMITS.controlHandshakeMs)
  const isProven = await handshake().catch(() => false)
  clearTimeout(deadline)
  if (!isProven) socket.destroy()
  return isProven
}

/** Leaves whatever follows the part, such as a first request, for the next reader. */
async function readPart(socket: Socket): Promise<Buffer> {
  let bytes = Buffer.alloc(0)
  for await (const chunk of socket.iterator({ destroyOnReturn: false })) {
    bytes = Buffer.concat([bytes, chunk])
    if (bytes.length < PART_BYTES) continue
    socket.unshift(bytes.subarray(PART_BYTES))
    return bytes.subarray(0, PART_BYTES)
  }
  throw new Error('The connection ended during the handshake.')
}
