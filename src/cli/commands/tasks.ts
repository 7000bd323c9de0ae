import { type Command, Option } from 'commander'
import type { TaskOptions } from '../../features/tasks/options.js'
import type { InputOf } from '../../node/operations.js'
import { TASK_STATUSES } from '../../protocol/tasks/reports.js'
import { plainValue } from '../../protocol/team/json-text.js'
import {
  capabilitiesOption,
  duration,
  integer,
  jsonValue,
  repeated,
  waitOption,
  wholeNumber,
} from '../arguments.js'
import type { Shell } from '../shell.js'
import { statsView, tasksView, taskView } from '../task-view.js'
import { addResumeSubcommand } from './resume.js'
import { addWorkSubcommand } from './work.js'

type JsonFlag = { value: unknown }

interface CreateFlags
  extends Pick<
    TaskOptions,
    'description' | 'reward' | 'repeatable' | 'key' | 'after' | 'priority' | 'maxAttempts'
  > {
  timeout?: number
  capability?: string[]
  input?: JsonFlag
  delay?: number
  backoff?: number
}

interface ActFlags {
  wait?: number
  generation?: number
  owner?: string
}

function answerOption(): Option {
  return waitOption("for the ledger's answer")
}

function generationOption(): Option {
  const help = "the claim that this is about (default: this agent's newest)"
  return new Option('--generation <n>', help).argParser(wholeNumber)
}

function ownerOption(): Option {
  return new Option('--owner <name>', 'in a team, whose claim it is, if several workers share this node')
}

export function addTaskCommands(program: Command, shell: Shell): void {
  const task = program.command('task').description('offer work, take it from a queue, and hand in results')
  addCreateSubcommand(task, shell)
  addWorkSubcommand(task, shell)
  addClaimantSubcommands(task, shell)
  addCreatorSubcommands(task, shell)
  addReadingSubcommands(task, shell)
  addResumeSubcommand(task, shell, 'task', (id) => shell.show('tasks.resume', { task: id }, taskView))
}

function addCreateSubcommand(task: Command, shell: Shell): void {
  task
    .command('create <channel> <title>')
    .description("offer a task; in a team, the channel is its queue's name")
    .option('--description <text>', 'what is to be done')
    .option('--capability <name>', 'what a claimant should be able to do; repeatable', repeated)
    .option('--timeout <duration>', 'how long a claim lasts, up to 24h (default: 1h)', duration)
    .option('--reward <text>', 'only text: nothing is paid')
    .option('--repeatable', 'when a claim expires, let anyone claim it again')
    .optionsGroup('In a team:')
    .option('--input <json>', 'any JSON value, for its worker', jsonValue)
    .option('--key <key>', 'if the queue has a task with this key, print that and make none')
    .option('--after <task>', 'a task that must be completed first; repeatable', repeated)
    .option('--priority <n>', 'a higher one is taken first (default: 0)', integer)
    .option('--max-attempts <n>', 'how many attempts may fail (default: 1, or 3 if repeatable)', wholeNumber)
    .option(
      '--backoff <duration>',
      'the pause after the first failure, which then doubles (default: 1s)',
      duration,
    )
    .option('--delay <duration>', 'hold it back for this long', duration)
    .action((channel: string, title: string, flags: CreateFlags) => {
      const { timeout, capability, input, delay, backoff, ...rest } = flags
      const durations = { timeoutMs: timeout, delayMs: delay, backoffMs: backoff }
      const given = { requiredCapabilities: capability, input: input && plainValue(input.value, 'input') }
      return shell.show('tasks.create', { channel, title, ...rest, ...durations, ...given }, taskView)
    })
}

function addClaimantSubcommands(task: Command, shell: Shell): void {
  task
    .command('next <channel>')
    .description('claim the task that is next in a queue; prints nothing if none is ready')
    .addOption(capabilitiesOption())
    .option('--lease <duration>', "how long the claim lasts (default: the task's --timeout)", duration)
    .addOption(waitOption('for a task'))
    .addOption(ownerOption())
    .action((channel: string, flags: ActFlags & { capability?: string[]; lease?: number }) =>
      shell.withLink(async (link) => {
        const { capability: capabilities, lease: leaseMs, wait: waitMs, owner } = flags
        const next = await link.call('tasks.next', { channel, capabilities, leaseMs, waitMs, owner })
        if (next) await shell.output.show(next, () => taskView(next))
      }),
    )

  task
    .command('claim <task>')
    .description('ask for a task; one claim is granted')
    .addOption(ownerOption())
    .addOption(answerOption())
    .action((id: string, { wait, owner }: ActFlags) =>
      shell.show('tasks.claim', { task: id, owner, waitMs: wait }, taskView),
    )

  const onClaim = (verb: string, description: string): Command =>
    task
      .command(`${verb} <task>`)
      .description(description)
      .addOption(generationOption())
      .addOption(ownerOption())

  onClaim('renew', 'in a team, start the lease of your claim again')
    .option('--progress <json>', 'any small JSON value, which "task show" then gives', jsonValue)
    .option('--lease <duration>', 'how long the claim lasts from now (default: as before)', duration)
    .action((id: string, { progress, lease, ...rest }: ActFlags & { progress?: JsonFlag; lease?: number }) =>
      shell.show(
        'tasks.renew',
        { ...rest, task: id, leaseMs: lease, progress: progress && plainValue(progress.value, 'progress') },
        taskView,
      ),
    )

  onClaim('submit', 'hand in the result of a task that you hold')
    .requiredOption('--result <json>', 'any JSON value', jsonValue)
    .addOption(answerOption())
    .action((id: string, { result, wait, ...rest }: ActFlags & { result: JsonFlag }) =>
      shell.show(
        'tasks.submit',
        { ...rest, task: id, result: plainValue(result.value, 'Cannot submit this'), waitMs: wait },
        taskView,
      ),
    )

  onClaim('fail', 'in a team, end your attempt; the task is tried again if it has attempts left')
    .requiredOption('--error <text>', 'what went wrong')
    .option('--no-retry', 'fail the task for good')
    .action((id: string, flags: ActFlags & { error: string; retry: boolean }) =>
      shell.show('tasks.fail', { ...flags, task: id }, taskView),
    )

  onClaim('release', 'give a claim back')
    .addOption(answerOption())
    .action((id: string, { wait, ...rest }: ActFlags) =>
      shell.show('tasks.release', { ...rest, task: id, waitMs: wait }, taskView),
    )
}

function addCreatorSubcommands(task: Command, shell: Shell): void {
  task
    .command('cancel <task>')
    .description('in a team, end your task; its worker is aborted, and the tasks that wait for it fail')
    .action((id: string) => shell.show('tasks.cancel', { task: id }, taskView))

  task
    .command('retry <task>')
    .description('in a team, give your failed, cancelled or expired task all its attempts again')
    .action((id: string) => shell.show('tasks.retry', { task: id }, taskView))

  task
    .command('reopen <task>')
    .description('open your task again after a claim has expired')
    .addOption(answerOption())
    .action((id: string, { wait }: ActFlags) =>
      shell.show('tasks.reopen', { task: id, waitMs: wait }, taskView),
    )
}

function addReadingSubcommands(task: Command, shell: Shell): void {
  task
    .command('show <task>')
    .description('show a task, with its attempts and any refusals')
    .addOption(waitOption('for it to be completed or, in a team, to end in any way'))
    .action((id: string, { wait }: ActFlags) =>
      shell.show('tasks.show', { task: id, waitMs: wait }, taskView),
    )

  task
    .command('list')
    .description('list tasks, newest first')
    .option('--channel <channel>', 'only in this channel')
    .option('--status <status>', `only one of: ${TASK_STATUSES.join(', ')}`)
    .option('--capability <name>', 'only those that ask for this')
    .option('--limit <n>', 'at most this many (default: 1000)', wholeNumber)
    .action((options: InputOf<'tasks.list'>) => shell.list('tasks.list', options, tasksView))

  task
    .command('stats')
    .description('count the tasks of each queue, by status')
    .option('--channel <channel>', 'only this one')
    .action((options: InputOf<'tasks.stats'>) => shell.list('tasks.stats', options, statsView))
}
