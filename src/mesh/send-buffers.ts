// Reuses the memory of large encrypted messages once a socket has sent them.
// Fresh memory for each costs page faults and garbage collection, which slows the sending of a file.

/** The most that one Noise message holds. */
const CAPACITY = 65_535
/** A smaller message would hold much more memory than the backlog counts for it. */
const SMALLEST_BYTES = 60_000
const MOST_KEPT = 32

const free: ArrayBufferLike[] = []
/** The length of the message in each buffer that is in use. One that never reaches a socket is simply collected. */
const lengths = new WeakMap<ArrayBufferLike, number>()

/** Room for a message. Nothing may read it once a socket has sent it. */
export function sendBuffer(length: number): Buffer {
  if (length < SMALLEST_BYTES || length > CAPACITY) return Buffer.allocUnsafe(length)
  const buffer = free.pop() ?? Buffer.allocUnsafeSlow(CAPACITY).buffer
  lengths.set(buffer, length)
  return Buffer.from(buffer, 0, length)
}

/** The callback for a socket's write of this chunk, if that is the end of a message from `sendBuffer`. */
export function releaseAfter({
  buffer,
  byteOffset,
  length,
}: Uint8Array): ((error?: Error | null) => void) | undefined {
  if (lengths.get(buffer) !== byteOffset + length) return undefined
  lengths.delete(buffer)
  return (error) => {
    if (!error && free.length < MOST_KEPT) free.push(buffer)
  }
}
