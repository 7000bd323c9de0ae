// Closed swarms, as libp2p's private networks (pnet) make them: each side sends a nonce, and all that
// follows is under XSalsa20 with the shared key. Every transport passes through here, circuits included.
//
// pnet cannot report a wrong key. But every libp2p connection opens with the same twenty bytes, the greeting,
// and what arrives in their place shows whether the peer has another key or none.
import { randomBytes } from 'node:crypto'
import type {
  AbortOptions,
  ConnectionProtector,
  MessageStream,
  MultiaddrConnection,
  StreamMessageEvent,
} from '@libp2p/interface'
import { AbstractMultiaddrConnection, byteStream, type SendResult } from '@libp2p/utils'
import { sodium } from '../protocol/sodium.js'

// The published types have only the older form of the streaming cipher.
declare module 'sodium-native' {
  export function crypto_stream_xor_init(state: Buffer, nonce: Uint8Array, key: Uint8Array): void
  export function crypto_stream_xor_update(state: Buffer, output: Buffer, input: Uint8Array): void
}

const NONCE_BYTES = 24
const GREETING = Buffer.from('\x13/multistream/1.0.0\n')

/** Why a dial failed. libp2p passes on only the message of an error in a handshake. */
export const MISMATCHES = {
  otherKey: "it holds another swarm key, or this node's swarm key is wrong",
  open: 'it has no swarm key, and this node is in a closed swarm',
  closed: 'it is in a closed swarm, and this node has no swarm key',
} as const

export interface SwarmProtector extends ConnectionProtector {
  /** How many dials from others have failed on the key. */
  readonly turnedAway: number
}

export function protectorFor(swarmKey: Uint8Array | undefined): SwarmProtector {
  return swarmKey ? new ClosedProtector(swarmKey) : new OpenProtector()
}

/** Changes nothing between open nodes. It only recognises a nonce where the greeting should be. */
class OpenProtector implements SwarmProtector {
  turnedAway = 0

  async protect(connection: MessageStream): Promise<MessageStream> {
    // libp2p reads the same bytes, so this only watches them. Bytes that have already come are read and put back.
    if (connection.readBufferLength === 0) {
      const listenIn = ({ data }: StreamMessageEvent): void => {
        if (isNonce(data.subarray())) this.#refuse(connection)
      }
      connection.addEventListener('message', listenIn, { once: true })
      return connection
    }
    const bytes = byteStream(connection)
    const early = (await bytes.read())?.subarray() ?? new Uint8Array()
    bytes.unwrap().unshift(early)
    if (!isNonce(early)) return connection
    this.#refuse(connection)
    throw new Error(MISMATCHES.closed)
  }

  #refuse(connection: MessageStream): void {
    if (connection.direction === 'outbound') {
      connection.abort(new Error(MISMATCHES.closed))
      return
    }
    this.turnedAway++
    // A listener speaks second. Without this, the dialler would learn nothing.
    if (connection.status === 'open') connection.send(GREETING)
    void hangUp(connection)
  }
}

class ClosedProtector implements SwarmProtector {
  turnedAway = 0
  readonly #key: Uint8Array

  constructor(key: Uint8Array) {
    this.#key = key
  }

  async protect(connection: MultiaddrConnection, options?: AbortOptions): Promise<MessageStream> {
    const turnAway = (): void => {
      if (connection.direction === 'inbound') this.turnedAway++
    }
    const bytes = byteStream(connection)
    const read = async (count: number): Promise<Uint8Array> =>
      (await bytes.read({ bytes: count, signal: options?.signal })).subarray()
    const ours = randomBytes(NONCE_BYTES)
    connection.send(ours)

    const start = await read(GREETING.length).catch(() => {
      throw new Error('it did not answer the handshake: it may have no swarm key, or not be a node')
    })
    if (GREETING.equals(start)) {
      turnAway()
      await hangUp(connection)
      throw new Error(MISMATCHES.open)
    }
    if (!isBinary(start)) throw new Error('it speaks another protocol')
    const theirs = Buffer.concat([start, await read(NONCE_BYTES - start.length)])
    return new SealedConnection(
      bytes.unwrap(),
      keystream(this.#key, ours),
      keystream(this.#key, theirs),
      turnAway,
    )
  }
}

/** Encrypts and decrypts alike, each call going on where the last one ended. */
type Keystream = (data: Uint8Array) => Buffer

function keystream(key: Uint8Array, nonce: Uint8Array): Keystream {
  const state = Buffer.alloc(sodium.crypto_stream_xor_STATEBYTES)
  sodium.crypto_stream_xor_init(state, nonce, key)
  return (data) => {
    const output = Buffer.allocUnsafe(data.length)
    sodium.crypto_stream_xor_update(state, output, data)
    return output
  }
}

class SealedConnection extends AbstractMultiaddrConnection {
  readonly #inner: MultiaddrConnection
  readonly #seal: Keystream
  /** What the other side has yet to send of the greeting. */
  #awaited = GREETING

  constructor(inner: MultiaddrConnection, seal: Keystream, unseal: Keystream, onOtherKey: () => void) {
    super({ remoteAddr: inner.remoteAddr, direction: inner.direction, log: inner.log })
    this.#inner = inner
    this.#seal = seal
    inner.addEventListener('message', ({ data }) => {
      const plain = unseal(data.subarray())
      if (this.#continuesGreeting(plain)) return this.onData(plain)
      onOtherKey()
      this.abort(new Error(MISMATCHES.otherKey))
    })
    inner.addEventListener('drain', () => this.onMuxerDrain())
    // A listener that cannot read our greeting hangs up without a word.
    inner.addEventListener('close', ({ error }) =>
      this.onTransportClosed(this.#awaited.length > 0 ? new Error(MISMATCHES.otherKey) : error),
    )
  }

  sendData(data: Parameters<AbstractMultiaddrConnection['sendData']>[0]): SendResult {
    return { sentBytes: data.byteLength, canSendMore: this.#inner.send(this.#seal(data.subarray())) }
  }

  sendClose(options?: AbortOptions): Promise<void> {
    return this.#inner.close(options)
  }

  sendReset(error: Error): void {
    this.#inner.abort(error)
  }

  sendPause(): void {
    this.#inner.pause()
  }

  sendResume(): void {
    this.#inner.resume()
  }

  #continuesGreeting(plain: Buffer): boolean {
    const length = Math.min(plain.length, this.#awaited.length)
    if (plain.compare(this.#awaited, 0, length, 0, length) !== 0) return false
    this.#awaited = this.#awaited.subarray(length)
    return true
  }
}

function isNonce(bytes: Uint8Array): boolean {
  return (
    bytes.length === NONCE_BYTES && !GREETING.equals(bytes.subarray(0, GREETING.length)) && isBinary(bytes)
  )
}

/** Tells a nonce from the greeting and the banners of HTTP or SSH, which are text. One nonce in 10^8 passes for text. */
function isBinary(bytes: Uint8Array): boolean {
  return /[^ -~\r\n]/.test(Buffer.from(bytes.subarray(1)).toString('latin1'))
}

/** Closes gracefully, since a reset would discard what was just sent. */
function hangUp(connection: MessageStream): Promise<void> {
  return connection.close().catch((error) => connection.abort(error))
}
