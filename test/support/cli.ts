import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { join } from 'node:path'
import { text } from 'node:stream/consumers'
import { onTestFinished } from 'vitest'
import { scratch } from './fixtures.js'

export const ROOT = join(import.meta.dirname, '../..')
export const COMMAND = join(ROOT, 'dist/cli/main.js')

export const jsonLines = (output) =>
  output
    .split('\n')
    .filter(Boolean)
    .map((line) => JSON.parse(line))

/** Starts a program, and ends it with the test if it is still running. */
export function launch(command, args, options = {}) {
  const child = spawn(command, args, options)
  const closed = once(child, 'close')
  child.stdin.on('error', () => {})
  onTestFinished(async () => {
    child.kill('SIGKILL')
    await closed
  })
  return Object.assign(child, { closed })
}

export async function run(command, args, { input, ...options } = {}) {
  const child = launch(command, args, options)
  child.stdin.end(input)
  const [stdout, stderr, [status]] = await Promise.all([text(child.stdout), text(child.stderr), child.closed])
  return { stdout, stderr, status }
}

/** The built command line, on one home. A node that it starts is stopped when the test ends. */
export function cliOn(home = scratch()) {
  const argv = (args) => [COMMAND, '--home', home, ...args]
  const cli = (...args) => run(process.execPath, argv(args))
  const withJson = async (args, input) => {
    const { stdout, stderr, status } = await run(process.execPath, argv([...args, '--json']), { input })
    const out = jsonLines(stdout)
    const err = jsonLines(stderr)
    return { status, out, err, value: out[0], error: err.find((line) => line.error)?.error }
  }
  return Object.assign(cli, {
    home,
    json: (...args) => withJson(args),
    feed: (input, ...args) => withJson(args, input),
    launch: (...args) => launch(process.execPath, argv(args)),
    async up(...args) {
      onTestFinished(() => once(spawn(process.execPath, argv(['down']), { stdio: 'ignore' }), 'close'))
      return withJson(['up', '--detach', ...args])
    },
  })
}
