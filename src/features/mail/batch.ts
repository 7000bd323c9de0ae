// The framing of the mail protocol. A batch is a JSON header and some messages, one a line. It is sent
// in frames of bounded size, with an empty frame after the last.

import { z } from 'zod'
import type { Directory } from '../../core/directory/directory.js'
import type { Frames, StreamProtocol } from '../../core/network.js'
import { refusalSchema } from '../../protocol/alf/acknowledgement.js'
import { decodeText } from '../../protocol/json.js'
import { LIMITS } from '../../protocol/limits.js'

/** Its frames are not acknowledged, and a relay can hand over a whole yamux window of them at once. */
export const MAIL_PROTOCOL: StreamProtocol = {
  id: '/rookery/mail/1.0.0',
  frameBytes: 256 * 1024,
  bufferBytes: LIMITS.mailUnreadBytes,
}

/** A message just past the limit is still read, so that its sender hears why it is refused. */
const LARGEST_BATCH = LIMITS.mailReceiveBytes + 4 * LIMITS.mailBatchBytes

const headerSchema = z.object({
  op: z.enum(['records', 'lodge', 'deliver', 'hold']).optional(),
  /** Agents' records, which the receiver offers to its directory. */
  records: z.array(z.string()).max(LIMITS.mailBatchRecords).optional(),
  /** The agent whose record is asked for, or for whom the messages are. */
  to: z.string().optional(),
  /** The version of that agent's record which the caller has, and for which any messages were made. */
  version: z.int().optional(),
  digests: z.array(z.string()).max(LIMITS.mailBatchMessages).optional(),
  /** In the answer to `records`: the time by the answering node's clock. */
  now: z.int().optional(),
  /** In an answer: nothing was taken, because the recipient's record is newer. */
  stale: z.boolean().optional(),
  /** In an answer: all of it is refused. */
  refusal: refusalSchema.optional(),
  /** In an answer: which of `digests` to send. */
  wanted: z.array(z.int().min(0)).max(LIMITS.mailBatchMessages).optional(),
  /** In an answer: for each message, null if it was taken. */
  results: z.array(refusalSchema.nullable()).max(LIMITS.mailBatchMessages).optional(),
})

export type Header = z.infer<typeof headerSchema>

export interface Batch {
  header: Header
  messages: string[]
}

/** A message's text, or its bytes in pieces that each fit in a frame. */
export type Line = string | AsyncIterable<Uint8Array>

export async function writeBatch(frames: Frames, header: Header, messages: Line[] = []): Promise<void> {
  let lines = [JSON.stringify(header)]
  for (const message of messages) {
    if (typeof message === 'string') lines.push(message)
    else {
      // The empty lines give the line breaks before and after it.
      await writeLines(frames, [...lines, ''])
      for await (const piece of message) await frames.write(piece)
      lines = ['']
    }
  }
  await writeLines(frames, lines)
  await frames.write('')
}

async function writeLines(frames: Frames, lines: string[]): Promise<void> {
  const bytes = linesOf(lines)
  for (let start = 0; start < bytes.length; start += MAIL_PROTOCOL.frameBytes) {
    await frames.write(bytes.subarray(start, start + MAIL_PROTOCOL.frameBytes))
  }
}

/** The same bytes as joining the lines would give, without that copy of them. */
function linesOf(lines: string[]): Buffer {
  const length = lines.reduce((sum, line) => sum + Buffer.byteLength(line), lines.length - 1)
  const bytes = Buffer.alloc(length, '\n')
  let offset = 0
  for (const line of lines) offset += bytes.write(line, offset) + 1
  return bytes
}

/** `onBytes` hears of each frame, and may throw to refuse it. */
export async function readBatch(frames: Frames, onBytes: (bytes: number) => void = () => {}): Promise<Batch> {
  const chunks: Uint8Array[] = []
  let length = 0
  for (let chunk = await frames.read(); chunk.length > 0; chunk = await frames.read()) {
    // A frame is charged at least this much, so that tiny ones cannot be sent for ever.
    const cost = Math.max(chunk.length, 1024)
    length += cost
    if (length > LARGEST_BATCH) throw new Error('the batch is too large')
    onBytes(cost)
    chunks.push(chunk)
  }
  const [header = '', ...messages] = decodeText(Buffer.concat(chunks)).split(
    '\n',
    LIMITS.mailBatchMessages + 2,
  )
  if (messages.length > LIMITS.mailBatchMessages || header.length > 4 * LIMITS.mailBatchBytes)
    throw new Error('the batch holds too much')
  return { header: headerSchema.parse(JSON.parse(header)), messages }
}

/** The records of these agents, as many as are known and fit in a header. */
export function recordsOf(directory: Directory, dids: string[]): string[] {
  return [...new Set(dids)].flatMap((did) => directory.textOf(did) ?? []).slice(0, LIMITS.mailBatchRecords)
}

/** Cuts a queue into batches. A large message travels alone. */
export function* batchesOf<Item extends { bytes: number }>(items: Iterable<Item>): Generator<Item[]> {
  let batch: Item[] = []
  let bytes = 0
  for (const item of items) {
    if (
      batch.length === LIMITS.mailBatchMessages ||
      (batch.length > 0 && bytes + item.bytes > LIMITS.mailBatchBytes)
    ) {
      yield batch
      batch = []
      bytes = 0
    }
    batch.push(item)
    bytes += item.bytes
  }
  if (batch.length > 0) yield batch
}
