import type { Writable } from 'node:stream'

const LINE_FEED = 0x0a

/** Lines that are sent in the same turn of the event loop go out in one write. `onSent` is also called if that fails. */
export function sendLine(stream: Writable, line: string, onSent?: () => void): void {
  if (!stream.writable) return void onSent?.()
  if (stream.writableCorked === 0) {
    stream.cork()
    process.nextTick(() => stream.uncork())
  }
  stream.write(`${line}\n`, onSent)
}

/**
 * Splits bytes into lines as they arrive, and yields those that each chunk completes. A line
 * longer than `maxBytes` is not kept in memory, and comes out as null.
 */
export async function* splitLines(
  chunks: AsyncIterable<Buffer>,
  maxBytes: number,
): AsyncGenerator<(Buffer | null)[]> {
  let pieces: Buffer[] = []
  let length = 0

  function add(piece: Buffer): void {
    length += piece.length
    if (length <= maxBytes) pieces.push(piece)
  }

  function finish(): Buffer | null {
    const line = length > maxBytes ? null : Buffer.concat(pieces)
    pieces = []
    length = 0
    return line
  }

  for await (const chunk of chunks) {
    const lines: (Buffer | null)[] = []
    let start = 0
    for (let end = chunk.indexOf(LINE_FEED); end !== -1; end = chunk.indexOf(LINE_FEED, start)) {
      add(chunk.subarray(start, end))
      lines.push(finish())
      start = end + 1
    }
    add(chunk.subarray(start))
    if (lines.length > 0) yield lines
  }
  if (length > 0) yield [finish()]
}
