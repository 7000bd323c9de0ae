import { createReadStream } from 'node:fs'
import { splitLines } from '../control/lines.js'
import { expandPath } from '../core/home/expansion.js'
import { messageOf, type Refusal, RookeryError } from '../protocol/errors.js'
import { decodeText, isJsonObject, jsonIn, parseJson } from '../protocol/json.js'
import { LIMITS } from '../protocol/limits.js'

/** A line's number, with its JSON value or the reason why it has none. */
export type Line = { line: number } & ({ value: unknown } | Refusal)

/** `-` is standard input. */
async function* chunksOf(file: string): AsyncGenerator<Buffer> {
  const source = file === '-' ? process.stdin : createReadStream(expandPath(file, 'file'))
  try {
    yield* source
  } catch (error) {
    throw new RookeryError('file_error', `Cannot read ${file}: ${messageOf(error)}`)
  }
}

interface Reading {
  lineBytes?: number
  parse?: typeof parseJson
}

/**
 * Yields lines as they arrive, several at a time. Blank ones are counted and skipped. A file may
 * instead hold one object over many lines, which comes as its first line.
 */
export async function* readJsonLines(file: string, reading: Reading = {}): AsyncGenerator<Line[]> {
  const { lineBytes = LIMITS.inputLineBytes, parse = parseJson } = reading
  const tooLong: Refusal = { reason: 'too_large', message: `the line has more than ${lineBytes} bytes` }
  const parseLine = ({ line, bytes }: RawLine): Line => ({ line, ...(bytes ? parse(bytes) : tooLong) })
  /** The lines so far, while they may be one pretty-printed value. */
  let held: RawLine[] | undefined
  let heldBytes = 0
  let isFirst = true
  for await (const lines of numberedLines(file, lineBytes)) {
    if (isFirst && /^[[{]$|^\[\s*\{$/.test(String(lines[0]?.bytes).trim())) held = []
    isFirst = false
    if (!held) yield lines.map(parseLine)
    else {
      for (const each of lines) held.push(each)
      heldBytes += lines.reduce((sum, { bytes }) => sum + (bytes?.length ?? Infinity), 0)
      if (heldBytes > lineBytes) throw notLines(file)
    }
  }
  if (!held) return
  const whole = Buffer.concat(held.flatMap(({ bytes }) => [bytes as Buffer, Buffer.from('\n')]))
  const json = jsonIn(whole)
  if (Array.isArray(json)) throw notLines(file)
  // If whole JSON values follow the opening brace, it was just a bad line, and not the start of a long object.
  const areLines =
    json === undefined && held.slice(1).some((each) => isJsonObject(jsonIn(each.bytes as Buffer)))
  yield areLines ? held.map(parseLine) : [parseLine({ line: held[0]?.line ?? 1, bytes: whole })]
}

function notLines(file: string): RookeryError {
  return new RookeryError(
    'malformed',
    `${file} should hold one JSON value a line. For an array, try: jq -c '.[]'`,
  )
}

/** `bytes` is null for a line that is too long. */
interface RawLine {
  line: number
  bytes: Buffer | null
}

async function* numberedLines(file: string, lineBytes: number): AsyncGenerator<RawLine[]> {
  let line = 0
  for await (const chunk of splitLines(chunksOf(file), lineBytes)) {
    const lines = chunk
      .map((bytes) => ({ line: ++line, bytes }))
      .filter(({ bytes }) => bytes?.toString().trim() !== '')
    if (lines.length > 0) yield lines
  }
}

export async function readSmallFile(
  file: string,
  maxBytes: number = LIMITS.settingsFileBytes,
): Promise<Buffer> {
  const chunks: Buffer[] = []
  let length = 0
  for await (const chunk of chunksOf(file)) {
    length += chunk.length
    if (length > maxBytes)
      throw new RookeryError('too_large', `${nameOfFile(file)} has more than ${maxBytes} bytes.`)
    chunks.push(chunk)
  }
  return Buffer.concat(chunks)
}

export async function readTextFile(file: string, maxBytes?: number): Promise<string> {
  const bytes = await readSmallFile(file, maxBytes)
  try {
    return decodeText(bytes)
  } catch (error) {
    throw new RookeryError('malformed', `${nameOfFile(file)} is ${messageOf(error)}.`)
  }
}

/**
 * All of standard input, with LF between its lines and none after the last. Blank input is refused, since it
 * usually means that the command before the pipe failed. No text can be longer than the largest mail.
 */
export async function readInputText(): Promise<string> {
  const text = await readTextFile('-', LIMITS.mailSendBytes)
  if (text.trim() === '')
    throw new RookeryError(
      'invalid_input',
      '- reads standard input, which is empty. To give a lone dash, pipe it in.',
    )
  return withPlainLineEnds(text)
}

/** With LF between its lines, and none after the last. */
export function withPlainLineEnds(text: string): string {
  return text.replaceAll('\r\n', '\n').replace(/(?<!\n)\n+$/, '')
}

export function nameOfFile(file: string): string {
  return file === '-' ? 'Standard input' : file
}
