import { appendFileSync, copyFileSync, mkdirSync, statSync, truncateSync } from 'node:fs'
import { dirname } from 'node:path'
import { type Logger, pino } from 'pino'
import { pathIn } from '../../core/home/paths.js'
import { messageOf, RookeryError } from '../../protocol/errors.js'
import { LIMITS } from '../../protocol/limits.js'
import type { LogLevel } from '../options.js'

/** Writes JSON lines to `file`, which is a path or `-` for standard output, or else to the home's log. */
export function openLog(home: string, level: LogLevel, file?: string): Logger {
  if (file !== undefined && file !== '-') demandWritable(file)
  const write = file === '-' ? print : (line: string): void => append(file ?? pathIn(home, 'log'), line)
  return pino(
    {
      level,
      base: { pid: process.pid },
      timestamp: pino.stdTimeFunctions.isoTime,
      formatters: { level: (label) => ({ level: label }) },
    },
    { write },
  )
}

function demandWritable(path: string): void {
  try {
    mkdirSync(dirname(path), { recursive: true, mode: 0o700 })
    appendFileSync(path, '', { mode: 0o600 })
  } catch (error) {
    throw new RookeryError('file_error', `Cannot log to ${path}: ${messageOf(error)}`)
  }
}

/** A full log is copied aside and emptied, as it may also be a daemon's stderr. */
function append(path: string, line: string): void {
  try {
    appendFileSync(path, line, { mode: 0o600 })
    if (statSync(path).size < LIMITS.logBytes) return
    copyFileSync(path, `${path}.1`)
    truncateSync(path)
  } catch {
    // A full disk is no reason to stop serving, and there is nowhere left to say so.
  }
}

/** Lines are dropped while the reader is a whole log behind, so that they cannot fill the memory. */
function print(line: string): void {
  if (process.stdout.writableLength < LIMITS.logBytes) process.stdout.write(line)
}
