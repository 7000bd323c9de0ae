import { z } from 'zod'
import { textOf } from '../../../prose/posts.js'
import { LIMITS } from '../../../protocol/limits.js'
import { didYouMean } from '../../../protocol/near-names.js'
import type { QueueStats, Task } from '../../../protocol/tasks/reports.js'
import { ENDED_STATUSES, LIVE_STATUSES } from '../../../protocol/team/tasks/rows.js'
import { fitting, PIECE_BYTES } from '../../fitting.js'
import { body, GLIMPSE, outcomeLine, quoted, word } from '../lines.js'
import { keyOf } from '../news.js'
import { joinLines, type TeamCall, teamTool } from '../tool.js'

const DEFAULT_QUEUE = 'tasks'
const STATUSES = [...LIVE_STATUSES, ...ENDED_STATUSES] as const
const PAGE = 40

const id = z.string().trim().min(1)

export function countsLine(stats: QueueStats[]): string {
  const counts = STATUSES.flatMap((status) => {
    const count = stats.reduce((sum, queue) => sum + queue[status], 0)
    return count > 0 ? `${count} ${status}` : []
  })
  return `Tasks: ${counts.join(', ') || 'none'}`
}

/** Empty if the queue has tasks, or none is named. */
async function noteOnQueue(queue: string | undefined, { link }: TeamCall): Promise<string> {
  const queues = (await link.call('tasks.stats', {})).map(({ channel }) => channel)
  if (queue === undefined || queues.length === 0 || queues.includes(queue)) return ''
  return ` The queue ${word(queue)} has had no task so far.${didYouMean(queue, queues)}`
}

/** All that a worker needs. `offset` is into the result, or into the description and input while there is none. */
export async function taskInFull(task: Task, { link, news, signal }: TeamCall, offset = 0): Promise<string> {
  const { id, description, input = null, after = [], attempts = [] } = task
  const [isEnded, extent] = [
    task.resultPayload !== undefined || task.error !== undefined,
    { offset, bytes: PIECE_BYTES },
  ]
  const brief = [description, input === null ? '' : `input: ${textOf(input)}`].filter(Boolean).join('\n')
  const dependencies = await Promise.allSettled(
    after.slice(0, PAGE).map((each) => link.call('tasks.show', { task: each })),
  )
  const earlier = attempts.findLast(({ outcome }) => outcome !== 'running' && outcome !== 'completed')
  news.show([keyOf.task(task)], signal)
  return joinLines([
    outcomeLine(task, extent),
    ...(brief ? [`Description ${isEnded ? quoted(brief) : body(brief, id, extent)}`] : []),
    ...(earlier && !isEnded
      ? [
          `An attempt by @${earlier.worker} has ended as ${earlier.outcome}, and may have left changes${earlier.error ? `, ${quoted(earlier.error)}` : '.'}`,
        ]
      : []),
    ...dependencies.flatMap((each) =>
      each.status === 'fulfilled' ? `After ${outcomeLine(each.value)}` : [],
    ),
  ])
}

async function takeNext(queue: string | undefined, { link, holds, signal }: TeamCall): Promise<Task | null> {
  for (const { channel, open } of await link.call('tasks.stats', { channel: queue })) {
    const task =
      open > 0 &&
      (await holds.claim((terms) => link.call('tasks.next', { channel, ...terms }, signal), signal))
    if (task) return task
  }
  return null
}

type Outcome = 'done' | 'failed' | 'give_back' | 'cancel' | 'retry'

function endTask(
  task: string,
  outcome: Outcome,
  result: string | undefined,
  { link, holds }: TeamCall,
): Promise<Task> {
  if (outcome === 'retry') return link.call('tasks.retry', { task })
  return holds.finish(task, (claim) => {
    if (outcome === 'done') return link.call('tasks.submit', { ...claim, result: result ?? null })
    if (outcome === 'failed')
      return link.call('tasks.fail', { ...claim, error: result ?? 'No reason was given.', retry: false })
    return outcome === 'cancel' ? link.call('tasks.cancel', { task }) : link.call('tasks.release', claim)
  })
}

export const taskTools = {
  team_add_task: teamTool({
    description:
      "Adds a task to the team's shared list, for anyone to take. To hand it to one agent, mail its id. Its result comes to you as news.",
    effect: 'works',
    input: {
      title: z.string().min(1).max(LIMITS.taskTitleLength),
      description: z.string().optional().describe('All that a teammate needs to do it'),
      after: z.array(id).optional().describe('Ids of tasks that must be done first'),
      priority: z.int().optional().describe('Higher goes first'),
      queue: z.string().optional().describe('Only to keep kinds of work apart'),
    },
    async run({ queue, ...draft }, call) {
      const { link, news, signal } = call
      const note = await noteOnQueue(queue, call)
      // It is repeatable, so that it passes on when its worker dies.
      const task = await link.call('tasks.create', {
        ...draft,
        channel: queue ?? DEFAULT_QUEUE,
        repeatable: true,
      })
      news.show([keyOf.task(task)], signal)
      return `Added ${task.id}, which is ${task.status}.${note}`
    },
  }),

  team_take_task: teamTool({
    description:
      'Takes the next ready task, or the one with this id, and gives its details. It is yours alone until team_finish_task, or until you exit.',
    effect: 'works',
    input: { id: id.optional(), queue: z.string().optional().describe('Any by default') },
    async run({ id, queue }, call) {
      const { link, holds, signal } = call
      await link.call('team.catchUp', {})
      const task = await (id === undefined
        ? takeNext(queue, call)
        : holds.claim((terms) => link.call('tasks.claim', { task: id, ...terms }, signal), signal))
      if (task) return `${await taskInFull(task, call)}\nIt is yours. End it with team_finish_task.`
      const stats = await link.call('tasks.stats', { channel: queue })
      const advice = stats.some(({ waiting }) => waiting > 0)
        ? ' team_wait_for_news tells you when one is.'
        : ''
      return `No task is ready for you.${advice}${await noteOnQueue(queue, call)}\n${countsLine(stats)}`
    },
  }),

  team_finish_task: teamTool({
    description: 'Ends your work on a task that you took. It can also cancel or retry one that you added.',
    effect: 'works',
    input: {
      id,
      result: z.string().optional().describe('What you did, or why it failed'),
      outcome: z.enum(['done', 'failed', 'give_back', 'cancel', 'retry']).default('done'),
    },
    async run({ id, result, outcome }, call) {
      const { link, holds, news, signal } = call
      const task = await endTask((await link.call('tasks.show', { task: id })).id, outcome, result, call)
      news.show([keyOf.task(task)], signal)
      const project = holds.paths.length > 0 && (await call.project())
      const paths = project ? holds.paths.slice(0, 10).map((lock) => project.show(lock)) : []
      return `${task.id} is ${task.status}.${project ? ` You still reserve ${paths.join(', ')}: call team_release_paths if you are done there.` : ''}`
    },
  }),

  team_list_tasks: teamTool({
    description: "Lists the team's tasks, with who holds each and what it waits for.",
    effect: 'reads',
    input: {
      status: z.enum(STATUSES).optional(),
      queue: z.string().optional(),
      offset: z.int().min(0).optional(),
    },
    async run({ status, queue: channel, offset = 0 }, call) {
      const { link, news, signal } = call
      await link.call('team.catchUp', {})
      const limit = Math.min(offset + PAGE + 1, LIMITS.listResults)
      const lists = await Promise.all(
        (status ? [status] : STATUSES).map((each) =>
          link.call('tasks.list', { channel, status: each, limit }),
        ),
      )
      // What is unfinished comes first, so that finished tasks never push it off the page.
      const tasks = lists.flat().slice(offset)
      const stats = await link.call('tasks.stats', { channel })
      const queueOf = (task: Task): string => (stats.length > 1 ? `, in the queue ${word(task.channel)}` : '')
      const lines = fitting(tasks.slice(0, PAGE).map((task) => outcomeLine(task, GLIMPSE) + queueOf(task)))
      news.show(
        tasks.slice(0, lines.length).flatMap((task) => (task.status === 'open' ? keyOf.task(task) : [])),
        signal,
      )
      const more =
        tasks.length > lines.length ? [`More: team_list_tasks offset ${offset + lines.length}`] : []
      return [`${countsLine(stats)}.${await noteOnQueue(channel, call)}`, ...lines, ...more].join('\n')
    },
  }),
}
