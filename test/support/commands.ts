// For tests of the commands that run other programs.
import { existsSync, readFileSync } from 'node:fs'
import { join } from 'node:path'
import { expect } from 'vitest'
import { cliOn, jsonLines } from './cli.js'
import { scratch } from './fixtures.js'
import { startNode } from './nodes.js'

/** The command line on the only member of a team. */
export async function startSoloTeam() {
  const node = await startNode()
  await node.team.create('acme', { as: 'lead' })
  return Object.assign(cliOn(node.home), { node })
}

/** Starts a command under `--json`, and keeps what it prints. */
export function launchJson(cli, ...args) {
  const child = cli.launch('--json', ...args)
  const printed = { stdout: '', stderr: '' }
  for (const name of ['stdout', 'stderr'])
    child[name].setEncoding('utf8').on('data', (text) => {
      printed[name] += text
    })
  const linesOf = (text) => jsonLines(text.slice(0, text.lastIndexOf('\n') + 1))
  return Object.assign(child, {
    out: () => linesOf(printed.stdout),
    err: () => linesOf(printed.stderr),
    status: async () => (await child.closed)[0],
  })
}

/**
 * A command that runs until it is killed. It ignores SIGTERM if it is `stubborn`, and has two children, of which one has left its
 * process group. `pids` resolves once all three run.
 */
export function endlessCommand({ stubborn = false } = {}) {
  const file = join(scratch(), 'pids')
  const script = `${stubborn ? "trap '' TERM;" : ''} sleep 600 & a=$!; setsid sleep 600 & echo $$ $a $! > "$0.new"; mv "$0.new" "$0"; wait`
  async function pids() {
    await expect.poll(() => existsSync(file)).toBe(true)
    return readFileSync(file, 'utf8').trim().split(' ').map(Number)
  }
  return { words: ['sh', '-c', script, file], pids }
}

/** One that has ended and waits to be reaped does not count. */
export function isRunning(pid) {
  try {
    return !/\) Z /.test(readFileSync(`/proc/${pid}/stat`, 'utf8'))
  } catch {
    return false
  }
}

export const untilEnded = (pids) => expect.poll(() => pids.filter(isRunning)).toEqual([])
