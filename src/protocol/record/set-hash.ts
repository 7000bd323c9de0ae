// A hash of a set that is kept up as the set changes: LtHash, by Bellare and Micciancio, with the sizes that Lewi and
// others give in "Securing Update Propagation with Homomorphic Hashing". A plain sum of SHA-256 hashes would be
// quicker, but a member that serves a snapshot could find other rows with the same sum.
import { hash } from 'node:crypto'
import { sodium } from '../sodium.js'

declare module 'sodium-native' {
  export function crypto_stream_chacha20_ietf(output: Buffer, nonce: Buffer, key: Buffer): void
}

/** 1,024 sums of 16 bits, little-endian, which are worked on two at a time. */
const WORDS = 512
const TOP_BITS = 0x80008000 | 0
const NONCE = Buffer.alloc(12)

const expanded = new Int32Array(WORDS)
const expandedBytes = Buffer.from(expanded.buffer)

/** Fills `expanded` with the ChaCha20 stream whose key is the element's SHA-256. */
function expand(element: string): void {
  sodium.crypto_stream_chacha20_ietf(expandedBytes, NONCE, hash('sha256', element, 'buffer'))
}

/** Adds each half apart, so that no carry passes from the one to the other. */
function addHalves(a: number, b: number): number {
  return ((a & ~TOP_BITS) + (b & ~TOP_BITS)) ^ ((a ^ b) & TOP_BITS)
}

export class SetHash {
  readonly #sums = new Int32Array(WORDS)

  /** `saved` is what `toString` gave. */
  constructor(saved = '') {
    Buffer.from(this.#sums.buffer).write(saved, 'base64')
  }

  get digest(): string {
    return hash('sha256', this.#sums, 'hex')
  }

  add(element: string): void {
    const sums = this.#sums
    expand(element)
    for (let word = 0; word < WORDS; word++)
      sums[word] = addHalves(sums[word] as number, expanded[word] as number)
  }

  /** In two's complement, `a - b` is `~(~a + b)`. */
  remove(element: string): void {
    const sums = this.#sums
    expand(element)
    for (let word = 0; word < WORDS; word++)
      sums[word] = ~addHalves(~(sums[word] as number), expanded[word] as number)
  }

  toString(): string {
    return Buffer.from(this.#sums.buffer).toString('base64')
  }
}
