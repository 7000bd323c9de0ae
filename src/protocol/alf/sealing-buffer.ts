// Lets a message with files be sealed in the memory that it takes once sealed. As strings, each step would copy the files.
//
// The base64 of each file lies in one buffer, and the message holds a random placeholder for it. To sign or encrypt
// some JSON of the message, the rest of that text is written around the files, which move only within the buffer.
import { env } from '../../core/env.js'
import { RookeryError } from '../errors.js'
import { LIMITS } from '../limits.js'
import { encryptPieces, IV_BYTES, TAG_BYTES } from './cipher.js'

/** Only addresses are reserved. A message that is somewhat too large still fits, so that its sender can be told its size. */
const CAPACITY = 2 * LIMITS.mailSendBytes
/** The engine soon frees strings and buffers of this size. */
const PIECE_BYTES = 48 * 1024

/** The base64 of `size` bytes, in the buffer. */
interface Span {
  placeholder: string
  start: number
  size: number
}

export class SealingBuffer {
  readonly #memory = new ArrayBuffer(0, { maxByteLength: CAPACITY })
  /** In the order in which they lie, which is also their order in every text. */
  #spans: Span[] = []

  /**
   * Takes a file's bytes. `data` is the placeholder for their base64.
   * @throws {RookeryError} `too_large`, as the other methods do.
   */
  async add(
    pieces: AsyncIterable<Uint8Array> | Iterable<Uint8Array>,
  ): Promise<{ data: string; size: number }> {
    const span = this.#newSpan(this.#memory.byteLength)
    for await (const bytes of pieces) for (const piece of piecesIn(bytes)) this.#append(span, piece)
    return { data: span.placeholder, size: span.size }
  }

  /** The bytes of a text that has each placeholder once, with the base64 in their places. They hold until the next call. */
  expand(text: string): Buffer {
    const between: { text: string; start: number }[] = []
    const moves: { span: Span; to: number }[] = []
    let [rest, length] = [text, 0]
    for (const span of this.#spans) {
      const index = rest.indexOf(span.placeholder)
      if (index === -1) throw new Error('a text lacks one of the files of its message')
      const before = rest.slice(0, index)
      const to = length + Buffer.byteLength(before)
      between.push({ text: before, start: length })
      moves.push({ span, to })
      rest = rest.slice(index + span.placeholder.length)
      length = to + base64Length(span.size)
    }
    between.push({ text: rest, start: length })
    length += Buffer.byteLength(rest)

    const bytes = this.#first(Math.max(length, this.#memory.byteLength))
    // In this order, no span is overwritten before it has moved.
    const down = moves.filter(({ span, to }) => to < span.start)
    const up = moves.filter(({ span, to }) => to > span.start).reverse()
    for (const { span, to } of [...down, ...up]) {
      bytes.copyWithin(to, span.start, span.start + base64Length(span.size))
      span.start = to
    }
    for (const each of between) bytes.write(each.text, each.start)
    return bytes.subarray(0, length)
  }

  /** Gives a placeholder for what `encryptText` would give. The ciphertext takes the place of all the files. */
  encrypt(text: string, key: Uint8Array, iv: Uint8Array): string {
    const { length } = this.expand(text)
    // The plaintext goes to the end, so that the longer base64 overwrites only what has been read.
    const bytes = this.#first(base64Length(IV_BYTES + length + TAG_BYTES))
    const plaintext = bytes.copyWithin(bytes.length - length, 0, length).subarray(-length)
    this.#spans = []
    const span = this.#newSpan(0)
    for (const piece of encryptPieces(piecesIn(plaintext), key, iv)) this.#append(span, piece)
    return span.placeholder
  }

  /** Gives the memory back at once. Nothing may still be reading what `expand` gave. */
  release(): void {
    this.#memory.resize(0)
  }

  #newSpan(start: number): Span {
    const span = { placeholder: env.randomBytes(16).toString('hex'), start, size: 0 }
    this.#spans.push(span)
    return span
  }

  #append(span: Span, piece: Uint8Array): void {
    // A last group of fewer than 3 bytes is decoded, and encoded again with the piece.
    const left = span.size % 3
    const start = span.start + base64Length(span.size - left)
    span.size += piece.length
    const bytes = this.#first(span.start + base64Length(span.size)).subarray(start)
    if (left > 0) bytes.write(bytes.toString('latin1', 0, 4), 'base64')
    bytes.set(piece, left)
    bytes.write(bytes.toString('base64', 0, left + piece.length), 'latin1')
  }

  /** The start of the buffer, which grows if it is shorter. */
  #first(length: number): Buffer {
    if (length > CAPACITY)
      throw new RookeryError(
        'too_large',
        `The message has more than ${CAPACITY} bytes, and the limit is ${LIMITS.mailSendBytes}.`,
      )
    if (length > this.#memory.byteLength) this.#memory.resize(length)
    return Buffer.from(this.#memory, 0, length)
  }
}

function base64Length(size: number): number {
  return 4 * Math.ceil(size / 3)
}

function* piecesIn(bytes: Uint8Array): Generator<Uint8Array> {
  for (let start = 0; start < bytes.length; start += PIECE_BYTES)
    yield bytes.subarray(start, start + PIECE_BYTES)
}
