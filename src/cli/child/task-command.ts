// Runs a command on one task: the task goes to its standard input, and its standard output is the result.
import { isUtf8 } from 'node:buffer'
import type { Readable } from 'node:stream'
import { unlessLate } from '../../core/async/deadline.js'
import { isRefusal } from '../../protocol/errors.js'
import { decodeText, type Json, jsonIn, parseExactJson } from '../../protocol/json.js'
import { LIMITS } from '../../protocol/limits.js'
import { withPlainLineEnds } from '../input.js'
import type { Exit } from './child.js'
import type { CommandLine } from './command-line.js'
import { startPiped } from './piping.js'

/** It leaves room for the exit status in an attempt's error. */
const TAIL_LENGTH = LIMITS.taskErrorLength - 100

/**
 * Resolves to the standard output of a command that succeeds. When `signal` aborts, the command is ended.
 * @throws {Error} with the words for the attempt's error.
 */
export async function runOnTask(command: CommandLine, task: unknown, signal: AbortSignal): Promise<Buffer> {
  const { child, stdout, stderr } = await startPiped(command, `${JSON.stringify(task)}\n`)
  const end = (): void => void child.end()
  const chunks: Buffer[] = []
  let [outputBytes, tail] = [0, '']
  stdout.on('data', (chunk: Buffer) => {
    outputBytes += chunk.length
    if (outputBytes > LIMITS.commandOutputBytes) end()
    else chunks.push(chunk)
  })
  stderr.setEncoding('utf8').on('data', (text: string) => {
    tail = (tail + text).slice(-TAIL_LENGTH)
  })
  const drained = Promise.all([untilClosed(stdout), untilClosed(stderr)])
  signal.addEventListener('abort', end)
  if (signal.aborted) end()

  const exit = await child.exited
  signal.removeEventListener('abort', end)
  // A command that is told to end may well exit with 0, and has still not done the work.
  const wasEnded = signal.aborted
  // What it has left running in the background may hold its outputs open.
  if (!(await unlessLate(drained, LIMITS.commandGraceMs))) end()
  await child.close()
  for (const stream of [stdout, stderr]) stream.destroy()

  if (wasEnded) throw signal.reason
  if (outputBytes > LIMITS.commandOutputBytes)
    throw new Error(`The command printed more than ${LIMITS.commandOutputBytes} bytes.`)
  if (exit.status !== 0) throw new Error(failureOf(exit, tail))
  return Buffer.concat(chunks)
}

/**
 * JSON is taken as it is, and no output is null. Anything else is text, and so is JSON that parsing would change.
 * @throws {Error} unless it is UTF-8.
 */
export function resultOf(output: Buffer, warn: (reason: string) => void): Json {
  const json = parseExactJson(output)
  if (!isRefusal(json)) return json.value as Json
  if (!isUtf8(output)) throw new Error('The command printed bytes that are not UTF-8 text.')
  if (jsonIn(output) !== undefined) warn(json.message)
  const text = decodeText(output)
  return text.trim() === '' ? null : withPlainLineEnds(text)
}

function failureOf({ status, signal }: Exit, tail: string): string {
  const how = signal ? `Ended by ${signal}` : `Exit status ${status}`
  const words = withPlainLineEnds(tail).trim()
  return words ? `${how}: ${words}` : `${how}.`
}

function untilClosed(stream: Readable): Promise<void> {
  return new Promise((resolve) => stream.on('error', () => {}).once('close', resolve))
}
