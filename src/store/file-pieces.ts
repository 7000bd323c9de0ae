import { open } from 'node:fs/promises'

const PIECE_BYTES = 256 * 1024

/** Reads a file through one buffer, so each piece holds only until the next is asked for. */
export async function* piecesOf(path: string): AsyncGenerator<Buffer> {
  const buffer = Buffer.allocUnsafe(PIECE_BYTES)
  const file = await open(path)
  try {
    for (;;) {
      const { bytesRead } = await file.read(buffer)
      if (bytesRead === 0) return
      yield buffer.subarray(0, bytesRead)
    }
  } finally {
    await file.close()
  }
}
