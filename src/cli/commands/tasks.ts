import { type Command, Option } from 'commander'
import { asPayload } from '../../core/library/plain-json.js'
import type { TaskOptions } from '../../features/tasks/options.js'
import type { InputOf } from '../../node/operations.js'
import { taskStatusInWords } from '../../prose/tasks.js'
import type { Task } from '../../protocol/tasks/reports.js'
import { duration, jsonValue, repeated, waitOption, wholeNumber } from '../arguments.js'
import { names } from '../names.js'
import { ledgerView } from '../poll-view.js'
import type { Shell } from '../shell.js'
import { fields, styled, type Text, table } from '../terminal.js'
import { quoted } from '../views.js'
import { addResumeSubcommand } from './resume.js'

interface CreateFlags extends Pick<TaskOptions, 'description' | 'reward' | 'repeatable'> {
  timeout?: number
  capability?: string[]
}

interface ActFlags {
  wait?: number
  generation?: number
}

export function addTaskCommands(program: Command, shell: Shell): void {
  const task = program.command('task').description('offer work, claim it, and hand in results')
  const answer = (): Option => waitOption("for the ledger's answer")
  const generation = (): Option =>
    new Option('--generation <n>', "the claim that this is about (default: this agent's newest)").argParser(
      wholeNumber,
    )

  /** Adds a command that asks the task's ledger for something, and takes only these options and `--wait`. */
  function request(verb: 'claim' | 'release' | 'reopen', description: string, ...options: Option[]): void {
    const command = task.command(`${verb} <task>`).description(description)
    for (const option of [...options, answer()]) command.addOption(option)
    command.action((id: string, { wait, ...rest }: ActFlags) =>
      shell.show(`tasks.${verb}`, { ...rest, task: id, waitMs: wait }, taskView),
    )
  }

  task
    .command('create <channel> <title>')
    .description('offer a task; this node grants its claims')
    .requiredOption('--description <text>', 'what is to be done')
    .option('--capability <name>', 'what a claimant should be able to do; repeatable', repeated)
    .option('--timeout <duration>', 'how long a claim lasts, from 1m to 24h (default: 1h)', duration)
    .option('--reward <text>', 'only text: nothing is paid')
    .option('--repeatable', 'when a claim expires, let anyone claim it again')
    .action((channel: string, title: string, { timeout, capability, ...rest }: CreateFlags) =>
      shell.show(
        'tasks.create',
        { channel, ...rest, title, timeoutMs: timeout, requiredCapabilities: capability },
        taskView,
      ),
    )

  request('claim', 'ask for a task; one claim is granted')

  task
    .command('submit <task>')
    .description('hand in the result of a task that you hold')
    .requiredOption('--result <json>', 'any JSON value', jsonValue)
    .addOption(generation())
    .addOption(answer())
    .action((id: string, { result, wait, generation }: ActFlags & { result: { value: unknown } }) =>
      shell.show(
        'tasks.submit',
        { task: id, result: asPayload(result.value, 'submit'), generation, waitMs: wait },
        taskView,
      ),
    )

  request('release', 'give a claim back', generation())

  request('reopen', 'open your task again after a claim has expired')

  task
    .command('show <task>')
    .description('show a task, with any refusals')
    .addOption(waitOption('for it to be completed'))
    .action((id: string, { wait }: ActFlags) =>
      shell.show('tasks.show', { task: id, waitMs: wait }, taskView),
    )

  task
    .command('list')
    .description('list tasks, newest first')
    .option('--channel <channel>', 'only in this channel')
    .option('--status <status>', 'only open, claimed, expired, completed or conflict')
    .option('--capability <name>', 'only those that ask for this')
    .option('--limit <n>', 'at most this many (default: 1000)', wholeNumber)
    .action((options: InputOf<'tasks.list'>) => shell.list('tasks.list', options, tasksView))

  addResumeSubcommand(task, shell, 'task', (id) => shell.show('tasks.resume', { task: id }, taskView))
}

function taskView(task: Task): Text[] {
  const { requiredCapabilities, reward, resultPayload } = task
  const rows = fields([
    ['task', task.id],
    ['from', `${names.show(task.creatorId)} in #${task.channel}`],
    ['status', taskStatusInWords(task, names)],
    ['needs', requiredCapabilities.join(', ') || undefined],
    ['reward', reward ?? undefined],
    ['result', resultPayload === undefined ? undefined : JSON.stringify(resultPayload)],
  ])
  return [styled('bold', task.title), ...quoted(task.description), ...rows, ...ledgerView(task)]
}

function tasksView(tasks: Task[]): Text[] {
  if (tasks.length === 0) return ['There is no task.']
  const rows = tasks.map(({ id, channel, status, claimedBy, title }) => [
    id,
    styled('cyan', `#${channel}`),
    status,
    names.show(claimedBy ?? ''),
    title,
  ])
  return table(rows, ['task', 'channel', 'status', 'claimed by', 'title'])
}
