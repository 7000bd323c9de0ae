import type { Command } from 'commander'
import { askHealth } from '../../control/health.js'
import { RookeryError } from '../../protocol/errors.js'
import { LIMITS } from '../../protocol/limits.js'
import { duration } from '../arguments.js'
import type { Shell } from '../shell.js'

export function addHealthCommand(program: Command, shell: Shell): void {
  program
    .command('health')
    .description('exit 0 only if the node answers and can write to its store')
    .option('--timeout <duration>', `wait this long (default: ${LIMITS.controlWaitMs / 1000}s)`, duration)
    .action(({ timeout = LIMITS.controlWaitMs }: { timeout?: number }) => health(shell, timeout))
}

async function health(shell: Shell, timeoutMs: number): Promise<void> {
  const { home, output } = shell
  if (timeoutMs === 0 || timeoutMs > LIMITS.longestWaitMs)
    throw new RookeryError('invalid_input', `--timeout: expected from 1 to ${LIMITS.longestWaitMs} ms.`)
  const timer = setTimeout(() => {
    const message = `The node in ${home} has not answered in ${timeoutMs / 1000} s. It may be paused, or its disk may hang.`
    output.fail(new RookeryError('timeout', message))
    // A frozen node would never close its end of the connection.
    process.exit()
  }, timeoutMs)
  await shell.withLink(askHealth).finally(() => clearTimeout(timer))
  await output.show({ healthy: true }, () => ['The node is healthy.'])
}
