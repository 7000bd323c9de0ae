// How tasks look to people.
import { textOf } from '../prose/posts.js'
import { attemptInWords, refusedResults, taskStatusInWords } from '../prose/tasks.js'
import { cut } from '../prose/text.js'
import type { Json } from '../protocol/json.js'
import type { QueueStats, Task } from '../protocol/tasks/reports.js'
import { names } from './names.js'
import { ledgerView } from './poll-view.js'
import { fields, joined, styled, type Text, table } from './terminal.js'
import { quoted } from './views.js'

const LINE_LENGTH = 120
const COUNTED = ['waiting', 'open', 'claimed', 'completed', 'failed', 'expired', 'cancelled'] as const

export function taskView(task: Task): Text[] {
  const { description, attempts = [], error } = task
  const json = (value: Json | undefined): string | undefined =>
    value === undefined ? undefined : JSON.stringify(value)
  const rows = fields([
    ['task', task.id],
    ['from', `${names.show(task.creatorId)} in #${task.channel}`],
    ['status', taskStatusInWords(task, names)],
    ['error', error === attempts.at(-1)?.error ? undefined : error],
    ['key', task.key],
    ['priority', task.priority || undefined],
    ['needs', task.requiredCapabilities.join(', ') || undefined],
    ['after', task.after],
    ['reward', task.reward ?? undefined],
    ['input', json(task.input ?? undefined)],
    ['progress', json(task.progress)],
    ['result', json(task.resultPayload)],
  ])
  return [
    styled('bold', task.title),
    ...(description ? quoted(description) : []),
    ...rows,
    ...attempts.flatMap((attempt, index) => [
      joined([styled('dim', `attempt ${index + 1}`), attemptInWords(attempt)], '  '),
      ...(attempt.error ? quoted(attempt.error) : []),
    ]),
    ...ledgerView(task),
  ]
}

export function tasksView(tasks: Task[]): Text[] {
  if (tasks.length === 0) return ['There is no task.']
  const rows = tasks.map((task) => [
    task.id,
    styled('cyan', `#${task.channel}`),
    refusedResults(task).length > 0 ? `${task.status} (result refused)` : task.status,
    names.show(task.claimedBy ?? ''),
    task.title,
  ])
  return table(rows, ['task', 'channel', 'status', 'claimed by', 'title'])
}

/** A task that a worker is done with. It may be live again, for another attempt. */
export function finishedLine({ id, status, title, resultPayload, attempts }: Task): Text {
  const error = attempts?.findLast(({ outcome }) => outcome !== 'running')?.error
  const detail = resultPayload === undefined ? error : textOf(resultPayload)
  const state = styled(status === 'completed' ? 'green' : 'yellow', status)
  return joined([id, state, title, ...(detail ? [styled('dim', cut(detail, LINE_LENGTH))] : [])], '  ')
}

export function statsView(queues: QueueStats[]): Text[] {
  if (queues.length === 0) return ['There is no task.']
  const rows = queues.map((queue) => [
    styled('cyan', `#${queue.channel}`),
    ...COUNTED.map((status) => queue[status]),
  ])
  return table(rows, ['channel', ...COUNTED])
}
