// What Rookery needs of systemd and of launchd.
import { execFile } from 'node:child_process'
import { codeOf, RookeryError } from '../../protocol/errors.js'

/** What a service runs. */
export interface Program {
  /** The absolute path of the executable, and its arguments. */
  command: [string, ...string[]]
  environment: Record<string, string>
}

/** One home's service, in the current user's service manager. */
export interface ServiceManager {
  readonly name: string
  /** Where the file that defines the service belongs. */
  readonly path: string
  /** A sentence that says where to read what the service printed. */
  readonly outputAdvice: string
  /** The text of that file. */
  define(program: Program): string
  /** @throws {RookeryError} `unsupported_platform` if this user has no service manager that answers. */
  demandAvailable(): Promise<void>
  /** Undefined unless the service's process is running. */
  pid(): Promise<number | undefined>
  /** Has the service, as its file now defines it, start by itself from now on, and makes sure that it runs. */
  enable(options: { restart: boolean }): Promise<void>
  /** Stops the service, and removes it and its file. */
  remove(): Promise<void>
  /** Lets the service run while the user is logged out. Resolves to a warning if that could not be done. */
  outliveLogin(): Promise<string | undefined>
}

/** Longer than systemd waits for a service to stop. */
const TOOL_MS = 120_000

/**
 * Runs a program on the PATH, and resolves to what it printed.
 * @throws {RookeryError} `internal`, with the program's own complaint.
 */
export function runTool(tool: string, ...args: string[]): Promise<string> {
  return new Promise((resolve, reject) => {
    execFile(tool, args, { timeout: TOOL_MS }, (error, stdout, stderr) => {
      if (!error) return resolve(stdout.trim())
      const complaint = (stderr || error.message).trim().replace(/\s+/g, ' ').replace(/\.$/, '')
      const message =
        codeOf(error) === 'ENOENT'
          ? `There is no ${tool} on the PATH.`
          : `"${[tool, ...args].join(' ')}" failed: ${complaint}.`
      reject(new RookeryError('internal', message))
    })
  })
}
