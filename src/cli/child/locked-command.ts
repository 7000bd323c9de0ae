// Runs a command while it holds locks.
import { isatty } from 'node:tty'
import type { LockOptions } from '../../features/locks/library.js'
import { codeOf, messageOf, RookeryError } from '../../protocol/errors.js'
import type { Rookery } from '../../runtime/rookery.js'
import { onStopSignals } from '../../runtime/signals.js'
import { Child, statusOfSignal } from './child.js'
import type { CommandLine } from './command-line.js'

/**
 * Resolves to the exit status, once the locks are released.
 * @throws {RookeryError} `lease_expired` if they were lost, and the command was ended for that.
 */
export async function runUnderLock(
  node: Rookery,
  names: string[],
  command: CommandLine,
  options: Omit<LockOptions, 'signal'>,
): Promise<number> {
  const sharesTerminal = isatty(0)
  const waiting = new AbortController()
  let child: Child | undefined
  let stoppedBy: NodeJS.Signals | undefined

  const stopListening = onStopSignals((signal) => {
    // The terminal has sent this to the command too, which may have its own use for it.
    if (child && sharesTerminal && signal === 'SIGINT') return
    if (stoppedBy) void child?.end()
    else child?.signal(signal)
    stoppedBy = signal
    waiting.abort()
  })

  async function run({ token, signal: lost }: { token: number; signal: AbortSignal }): Promise<number> {
    if (stoppedBy) return statusOfSignal(stoppedBy)
    const env = { ...process.env, ROOKERY_LOCK_TOKEN: String(token) }
    const started = await Child.start(command, { stdio: 'inherit', env, sharesTerminal })
    child = started
    lost.addEventListener('abort', () => void started.end())
    const { status } = await started.exited
    // A script may end at a signal before its children do, and they must not outlast the lock.
    if (stoppedBy) void started.end()
    const wasLost = lost.aborted
    child = undefined
    await started.close()
    if (!wasLost) return status
    throw new RookeryError(
      'lease_expired',
      `The lock was lost, so the command was ended. ${messageOf(lost.reason)}`,
    )
  }

  try {
    return await node.locks.run(names, run, { ...options, signal: waiting.signal })
  } catch (error) {
    if (stoppedBy && codeOf(error) === 'cancelled') return statusOfSignal(stoppedBy)
    throw error
  } finally {
    stopListening()
  }
}
