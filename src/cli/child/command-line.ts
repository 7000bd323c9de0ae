// The command that follows `--`, which `task work` and `lock run` start.
import { accessSync, constants, statSync } from 'node:fs'
import { delimiter, join } from 'node:path'
import { RookeryError } from '../../protocol/errors.js'

export interface CommandLine {
  program: string
  args: string[]
}

/**
 * Parts a command's arguments at `--`, which the parser has dropped from them.
 * @throws {RookeryError} `invalid_input` unless there are words before it, and a program that can be run after it.
 */
export function splitAtDashes(words: string[], usage: string): [own: string[], command: CommandLine] {
  const dashes = process.argv.indexOf('--')
  const after = dashes === -1 ? [] : process.argv.slice(dashes + 1)
  const [program, ...args] = after
  if (!program || after.length >= words.length)
    throw new RookeryError('invalid_input', `Put the command after --, as in: rookery ${usage}`)
  if (!canRun(program)) throw new RookeryError('invalid_input', cannotStart(program))
  return [words.slice(0, -after.length), { program, args }]
}

export function cannotStart(program: string, cause = 'there is no such executable file'): string {
  const hint = /\s/.test(program)
    ? ` No shell reads the command, so pass its words apart, or use sh -c '…'.`
    : ''
  return `Cannot start ${JSON.stringify(program)}: ${cause}.${hint}`
}

/** Where the search is not known, as on Windows, the first attempt to start it will tell. */
function canRun(program: string): boolean {
  const { PATH } = process.env
  if (process.platform === 'win32' || PATH === undefined) return true
  const paths = program.includes('/')
    ? [program]
    : PATH.split(delimiter).map((folder) => join(folder, program))
  return paths.some((path) => {
    try {
      accessSync(path, constants.X_OK)
      return statSync(path).isFile()
    } catch {
      return false
    }
  })
}
