// A hash of a set that is kept up as the set changes: LtHash, by Bellare and Micciancio, with the sizes that Lewi and
// others give in "Securing Update Propagation with Homomorphic Hashing". A plain sum of SHA-256 hashes would be
// quicker, but a member that serves a snapshot could find other rows with the same sum.
import { createHash, hash } from 'node:crypto'

const LANES = 1024

export class SetHash {
  readonly #sums = new Uint16Array(LANES)

  /** `saved` is what `toString` gave. */
  constructor(saved = '') {
    Buffer.from(this.#sums.buffer).write(saved, 'base64')
  }

  get digest(): string {
    return hash('sha256', this.#sums, 'hex')
  }

  add(element: string): void {
    this.#mix(element, 1)
  }

  remove(element: string): void {
    this.#mix(element, -1)
  }

  toString(): string {
    return Buffer.from(this.#sums.buffer).toString('base64')
  }

  #mix(element: string, sign: number): void {
    const bytes = createHash('shake128', { outputLength: 2 * LANES })
      .update(element)
      .digest()
    const [sums, lanes] = [this.#sums, new Uint16Array(bytes.buffer, bytes.byteOffset, LANES)]
    for (let lane = 0; lane < LANES; lane++)
      sums[lane] = (sums[lane] as number) + sign * (lanes[lane] as number)
  }
}
