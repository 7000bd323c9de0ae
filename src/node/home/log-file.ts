import { appendFileSync, copyFileSync, statSync, truncateSync } from 'node:fs'
import { type Logger, pino } from 'pino'
import { pathIn } from '../../core/home/paths.js'
import { LIMITS } from '../../protocol/limits.js'
import type { LogLevel } from '../options.js'

/** Writes JSON lines to the home's log. A full one is copied aside and emptied, as it may also be a daemon's stderr. */
export function openLog(home: string, level: LogLevel): Logger {
  const path = pathIn(home, 'log')

  function write(line: string): void {
    try {
      appendFileSync(path, line, { mode: 0o600 })
      if (statSync(path).size < LIMITS.logBytes) return
      copyFileSync(path, `${path}.1`)
      truncateSync(path)
    } catch {
      // A full disk is no reason to stop serving, and there is nowhere left to say so.
    }
  }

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
