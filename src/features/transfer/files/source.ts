import { RookeryError } from '../../../protocol/errors.js'
import { LIMITS } from '../../../protocol/limits.js'
import { LocalFile } from './local-file.js'
import type { Share, Shares } from './shares.js'

/** A shared file that can be read, on this node or another. */
export interface Source {
  size: number
  /** Yields the file from `offset` to its end. A piece is a list of chunks, valid until the next is asked for. */
  piecesFrom(offset: number): AsyncIterable<Uint8Array[]>
}

export function lengthOf(piece: Uint8Array[]): number {
  return piece.reduce((sum, { length }) => sum + length, 0)
}

export const FILE_REFUSALS = ['not_found', 'file_changed'] as const

export type FileRefusal = (typeof FILE_REFUSALS)[number]

/** Worded for the agent that asked. Nothing but the code crosses the network. */
export function refusalOf(code: FileRefusal, holder: string, digest: string): RookeryError {
  const cause = {
    not_found: `${holder} does not share ${digest} with this agent. Check the digest, or ask it to share the file.`,
    file_changed: `The file that ${holder} shared as ${digest} has changed or is gone. Ask it to share the file again.`,
  }
  return new RookeryError(code, cause[code])
}

/**
 * Opens for `reader` a file that `holder`, this agent, has shared with it. Each piece is checked as it is
 * read, so nothing leaves that was written to the file later, or after its share was withdrawn.
 * @throws {RookeryError} `not_found` or `file_changed`.
 */
export async function withSharedFile<Result>(
  shares: Shares,
  { holder, reader, digest }: { holder: string; reader: string; digest: string },
  use: (source: Source) => Promise<Result>,
): Promise<Result> {
  const refusal = (code: FileRefusal): RookeryError => refusalOf(code, holder, digest)
  const candidates = shares.all().filter((share) => share.to === reader && share.digest === digest)

  async function* piecesOf(file: LocalFile, { id }: Share, start: number): AsyncGenerator<Uint8Array[]> {
    const buffer = Buffer.allocUnsafe(LIMITS.filePieceBytes)
    for (let offset = start; offset < file.size; ) {
      const piece = await file.read(offset, buffer)
      if (!shares.get(id)) throw refusal('not_found')
      if (!piece) throw refusal('file_changed')
      offset += piece.length
      yield [piece]
    }
  }

  for (const share of candidates) {
    const file = await LocalFile.open(shares.pathOf(share)).catch(() => undefined)
    try {
      const isIntact = share.original ? file?.stamp === share.original.stamp : file?.size === share.size
      if (file && isIntact)
        return await use({ size: file.size, piecesFrom: (offset) => piecesOf(file, share, offset) })
    } finally {
      await file?.close()
    }
  }
  throw refusal(candidates.length > 0 ? 'file_changed' : 'not_found')
}
