// Starts a command with a text as its input, and its two outputs as streams.
import { execFile } from 'node:child_process'
import { closeSync, constants, mkdtempSync, openSync, rmSync, writeFileSync } from 'node:fs'
import { Socket } from 'node:net'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import type { Readable } from 'node:stream'
import { promisify } from 'node:util'
import { Child } from './child.js'
import type { CommandLine } from './command-line.js'

export interface Piped {
  child: Child
  stdout: Readable
  stderr: Readable
}

/** Descriptors: ours to read the two outputs, and then the command's three. */
type Ends = [number, number, number, number, number]

/** @throws {NotStarted} */
export async function startPiped(command: CommandLine, input: string): Promise<Piped> {
  const ends = process.platform === 'linux' ? await openEnds(input).catch(() => undefined) : undefined
  if (!ends) {
    const child = await Child.start(command, { stdio: 'pipe' })
    const { stdin, stdout, stderr } = child.process
    // A command need not read its input.
    stdin?.on('error', () => {}).end(input)
    return { child, stdout: stdout as Readable, stderr: stderr as Readable }
  }
  const [output, errors, ...stdio] = ends
  const readerOf = (fd: number): Readable => new Socket({ fd, readable: true, writable: false })
  try {
    return {
      child: await Child.start(command, { stdio }),
      stdout: readerOf(output),
      stderr: readerOf(errors),
    }
  } catch (error) {
    for (const fd of [output, errors]) closeSync(fd)
    throw error
  } finally {
    for (const fd of stdio) closeSync(fd)
  }
}

/**
 * Node's own pipes are sockets, which Linux does not let a program open as `/dev/stdin` or `/dev/stderr`. So the input is a
 * file, and the outputs are true pipes. None has a name any more when the command starts.
 */
async function openEnds(input: string): Promise<Ends> {
  const { O_NONBLOCK, O_RDONLY, O_WRONLY } = constants
  const folder = mkdtempSync(join(tmpdir(), 'rookery-task-'))
  const [stdin, stdout, stderr] = [join(folder, 'in'), join(folder, 'out'), join(folder, 'err')]
  const opened: number[] = []
  try {
    await promisify(execFile)('mkfifo', [stdout, stderr])
    writeFileSync(stdin, input)
    for (const path of [stdout, stderr]) opened.push(openSync(path, O_RDONLY | O_NONBLOCK))
    opened.push(openSync(stdin, O_RDONLY))
    for (const path of [stdout, stderr]) opened.push(openSync(path, O_WRONLY))
    return opened as Ends
  } catch (error) {
    for (const fd of opened) closeSync(fd)
    throw error
  } finally {
    rmSync(folder, { recursive: true, force: true })
  }
}
