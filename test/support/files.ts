import { hash, randomBytes } from 'node:crypto'
import { readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { LIMITS } from '../../src/protocol/limits.js'
import { scratch } from './fixtures.js'

export const MiB = 1024 * 1024
/** Yamux hands over only whole frames, and one frame can hold every piece that is under way. So this much of what a link has carried may not be on disk. */
export const UNDER_WAY = (LIMITS.filePiecesUnderWay + 1) * LIMITS.filePieceBytes
export const digestOf = (data) => `sha256:${hash('sha256', data)}`
export const digestAt = (path) => digestOf(readFileSync(path))

export function randomFile(size, path = join(scratch(), 'data.bin')) {
  const data = randomBytes(size)
  writeFileSync(path, data)
  return { path, data, size, digest: digestOf(data) }
}

/** The unfinished download in a folder, if there is one. */
export function partialIn(folder) {
  const name = readdirSync(folder).find((each) => each.endsWith('.part'))
  return name && { path: join(folder, name), size: statSync(join(folder, name)).size }
}
