// The file protocol, from both sides. The reader asks for a digest and is told the size. It then names an
// offset, and acknowledges each piece with a frame of one byte, so that only a few are ever under way.
import { z } from 'zod'
import type { Frames, StreamProtocol } from '../../../core/network.js'
import { codeOf, RookeryError } from '../../../protocol/errors.js'
import { digestSchema } from '../../../protocol/file-reference.js'
import { jsonIn } from '../../../protocol/json.js'
import { LIMITS } from '../../../protocol/limits.js'
import type { Shares } from './shares.js'
import { FILE_REFUSALS, lengthOf, refusalOf, type Source, withSharedFile } from './source.js'

export const FILE_PROTOCOL: StreamProtocol = {
  id: '/rookery/file/1.0.0',
  frameBytes: 1 + LIMITS.filePieceBytes,
  bufferBytes: (LIMITS.filePiecesUnderWay + 1) * LIMITS.filePieceBytes,
}

/** The first byte of a frame that holds a piece. Any other that the holder sends is a JSON object. */
const PIECE = Buffer.of(0)

const requestSchema = z.discriminatedUnion('op', [
  z.object({ op: z.literal('get'), digest: digestSchema }),
  z.object({ op: z.literal('release'), shareId: z.string() }),
])
const startSchema = z.object({ offset: z.int().min(0) })
const sizeSchema = z.object({ size: z.int().min(0) })
const refusalSchema = z.object({ refusal: z.enum(FILE_REFUSALS) })

export async function serveFile(
  frames: Frames,
  shares: Shares,
  agents: { holder: string; reader: string },
): Promise<void> {
  const request = requestSchema.parse(jsonIn(await frames.read()))
  if (request.op === 'release') {
    await releaseShare(shares, request.shareId, agents.reader)
    return frames.write('{}')
  }
  try {
    await withSharedFile(shares, { ...agents, digest: request.digest }, (source) => send(frames, source))
  } catch (error) {
    await frames.write(JSON.stringify(refusalSchema.parse({ refusal: codeOf(error) })))
  }
}

/** An agent can give up only what was attached to a mail for it. */
export async function releaseShare(shares: Shares, shareId: string, reader: string): Promise<void> {
  const share = shares.get(shareId)
  if (share?.mailId && share.to === reader) await shares.withdraw([share])
}

async function send(frames: Frames, source: Source): Promise<void> {
  await frames.write(JSON.stringify({ size: source.size }))
  const { offset } = startSchema.parse(jsonIn(await frames.read()))
  // Fresh memory costs more than the copy does. A frame that is acknowledged has left its buffer.
  const buffers: Buffer[] = []
  let sent = 0
  for await (const piece of source.piecesFrom(offset)) {
    if (++sent > LIMITS.filePiecesUnderWay) await frames.read()
    const frame =
      (sent > LIMITS.filePiecesUnderWay && buffers.shift()) || Buffer.allocUnsafe(FILE_PROTOCOL.frameBytes)
    buffers.push(frame)
    let length = 0
    for (const chunk of [PIECE, ...piece]) {
      frame.set(chunk, length)
      length += chunk.length
    }
    await frames.write(frame.subarray(0, length))
  }
}

/** @throws {RookeryError} for what the holder answers. Any other error means that the link has failed. */
export async function askFor(frames: Frames, holder: string, digest: string): Promise<Source> {
  function errorIn(frame: Uint8Array): RookeryError {
    const { data } = refusalSchema.safeParse(jsonIn(frame))
    return data
      ? refusalOf(data.refusal, holder, digest)
      : new RookeryError('fetch_failed', `${holder} broke the file protocol.`)
  }

  await frames.write(JSON.stringify({ op: 'get', digest }))
  const answer = await frames.read()
  const size = sizeSchema.safeParse(jsonIn(answer)).data?.size
  if (size === undefined) throw errorIn(answer)
  return {
    size,
    async *piecesFrom(offset): AsyncGenerator<Uint8Array[]> {
      await frames.write(JSON.stringify({ offset }))
      for (let left = size - offset; left > 0; ) {
        const [first = new Uint8Array(), ...rest] = await frames.readChunks()
        const piece = [first.subarray(1), ...rest]
        const length = lengthOf(piece)
        if (first[0] !== PIECE[0] || length === 0 || length > left)
          throw errorIn(Buffer.concat([first, ...rest]))
        yield piece
        left -= length
        if (left > 0) await frames.write(' ')
      }
    },
  }
}

export async function askToRelease(frames: Frames, shareId: string): Promise<void> {
  await frames.write(JSON.stringify({ op: 'release', shareId }))
  await frames.read()
}
