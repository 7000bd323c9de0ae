/** No length needs five bytes. The margin is for random bytes, such as a ping's, which pass for frames. */
const LONGEST_PREFIX = 64

/** Follows varint-prefixed frames as they pass, and keeps none of their bytes. */
export class FrameFollower {
  /** How many bytes have come of a frame that is not yet whole. */
  partial = 0
  /** libp2p would go on reading such a length, a byte at a time and with an object for each. */
  isBroken = false
  #length = 0
  #isInBody = false

  follow(chunk: Uint8Array): void {
    for (let at = 0; at < chunk.length && !this.isBroken; ) {
      if (this.#isInBody) {
        const step = Math.min(this.#length, chunk.length - at)
        at += step
        this.partial += step
        this.#length -= step
      } else {
        const byte = chunk[at++] as number
        this.#length += (byte & 0x7f) * 128 ** this.partial++
        this.#isInBody = byte < 0x80
        this.isBroken = this.partial > LONGEST_PREFIX
      }
      if (this.#isInBody && this.#length === 0) {
        this.#isInBody = false
        this.partial = 0
      }
    }
  }
}
