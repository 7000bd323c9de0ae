import { createReadStream } from 'node:fs'
import { splitLines } from '../control/lines.js'
import { messageOf, type Refusal, RookeryError } from '../protocol/errors.js'
import { parseJson } from '../protocol/json.js'
import { LIMITS } from '../protocol/limits.js'

/** A line's number, with its JSON value or the reason why it has none. */
export type Line = { line: number } & ({ value: unknown } | Refusal)

/** `-` is standard input. */
async function* chunksOf(file: string): AsyncGenerator<Buffer> {
  try {
    yield* file === '-' ? process.stdin : createReadStream(file)
  } catch (error) {
    throw new RookeryError('file_error', `Cannot read ${file}: ${messageOf(error)}`)
  }
}

/** Yields lines as they arrive, several at a time. Blank ones are counted and skipped. */
export async function* readJsonLines(
  file: string,
  lineBytes: number = LIMITS.inputLineBytes,
): AsyncGenerator<Line[]> {
  const tooLong: Refusal = {
    reason: 'too_large',
    message: `the line has more than ${lineBytes} bytes`,
  }
  let line = 0
  for await (const chunk of splitLines(chunksOf(file), lineBytes)) {
    yield chunk.flatMap((bytes) => {
      line++
      if (bytes === null) return { line, ...tooLong }
      return bytes.toString().trim() === '' ? [] : { line, ...parseJson(bytes) }
    })
  }
}

export async function readSmallFile(file: string): Promise<Buffer> {
  const chunks: Buffer[] = []
  let length = 0
  for await (const chunk of chunksOf(file)) {
    length += chunk.length
    if (length > LIMITS.settingsFileBytes) {
      throw new RookeryError('too_large', `${file} has more than ${LIMITS.settingsFileBytes} bytes.`)
    }
    chunks.push(chunk)
  }
  return Buffer.concat(chunks)
}
