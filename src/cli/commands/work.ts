import type { Command } from 'commander'
import type { TaskHandler } from '../../features/tasks/options.js'
import { counted } from '../../prose/text.js'
import { RookeryError, stopped } from '../../protocol/errors.js'
import { LIMITS } from '../../protocol/limits.js'
import type { Rookery } from '../../runtime/rookery.js'
import { onStopSignals } from '../../runtime/signals.js'
import { capabilitiesOption, duration, wholeNumber } from '../arguments.js'
import { type CommandLine, splitAtDashes } from '../child/command-line.js'
import { withNames } from '../names.js'
import { EXIT, type Output } from '../output.js'
import type { Shell } from '../shell.js'
import { finishedLine } from '../task-view.js'

const USAGE = 'task work ci -- ./build.sh'
const HELP = `
The command gets the task as JSON on its standard input, and prints the result. An exit status other than 0 fails the attempt.
The first Ctrl-C lets the tasks in hand finish, and the second ends them. For example: rookery ${USAGE}`

interface WorkFlags {
  concurrency?: number
  capability?: string[]
  lease?: number
}

export function addWorkSubcommand(task: Command, shell: Shell): void {
  task
    .command('work <channel> [command...]')
    .usage('[options] <channel> -- <command...>')
    .description('run a command on each task of a queue, until stopped')
    .option('--concurrency <n>', 'how many tasks to run at once (default: 1)', wholeNumber)
    .addOption(capabilitiesOption())
    .option(
      '--lease <duration>',
      'how long a task stays with this worker if it dies (default: 15s)',
      duration,
    )
    .addHelpText('after', HELP)
    .action((channel: string, rest: string[], flags: WorkFlags) => {
      const [own, command] = splitAtDashes([channel, ...rest], USAGE)
      if (own.length > 1) throw new RookeryError('invalid_input', 'A worker takes tasks from one queue.')
      return shell.withNode((node) => work(node, channel, command, flags, shell.output))
    })
}

async function work(
  node: Rookery,
  channel: string,
  command: CommandLine,
  { concurrency, capability, lease }: WorkFlags,
  output: Output,
): Promise<void> {
  const { resultOf, runOnTask } = await import('../child/task-command.js')
  const stopping = new AbortController()
  /** One for each command that is running. */
  const running = new Set<AbortController>()

  const handler: TaskHandler = async (task, { signal, results }) => {
    const ending = new AbortController()
    signal.addEventListener('abort', () => ending.abort(signal.reason))
    running.add(ending)
    try {
      const printed = await runOnTask(command, withNames({ ...task, results }), ending.signal)
      return resultOf(printed, (reason) =>
        output.warn(`The result of ${task.id} is kept as text: ${reason}.`),
      )
    } finally {
      running.delete(ending)
    }
  }

  let signals = 0
  const stopListening = onStopSignals(() => {
    stopping.abort()
    if (++signals > 1) endAtOnce(running, output)
    else if (running.size > 0)
      output.warn(
        `Stopping once the work in hand is done: ${counted(running.size, 'task')}. Signal again to end it now.`,
      )
  })
  output.closed.addEventListener('abort', () => stopping.abort())
  try {
    await node.tasks.work(channel, handler, {
      concurrency,
      capabilities: capability,
      leaseMs: lease,
      signal: stopping.signal,
      onFinished: (task) => void output.show(task, () => [finishedLine(task)]),
    })
    // Only the node's stop ends a worker that was not asked to end.
    if (!stopping.signal.aborted) throw stopped()
  } finally {
    stopListening()
  }
}

/** The work may be half done, so each attempt fails. If the team does not take that in time, the leases run out. */
function endAtOnce(running: Set<AbortController>, output: Output): void {
  output.exitWith(EXIT.failed)
  for (const ending of running) ending.abort(new Error('Its worker was stopped.'))
  setTimeout(() => process.exit(), 2 * LIMITS.commandGraceMs).unref()
}
