// The board of tasks, and the list of those with one status.
import { html } from 'hono/html'
import type { Column } from '../../features/tasks/board.js'
import { RookeryError } from '../../protocol/errors.js'
import { TASK_STATUSES, type Task, type TaskStatus } from '../../protocol/tasks/reports.js'
import type { Content, Html, Page, Section } from '../section.js'
import { numberIn, type Visit } from '../visit.js'
import { byline, card, href, list, onward, words } from './parts.js'
import { addTask, taskForm } from './task-form.js'
import { graphCard } from './task-graph.js'
import { taskActions, taskPage } from './task-page.js'
import { taskSummary } from './task-parts.js'

export { taskSummary }

const TASKS_A_COLUMN = 8
const TASKS_A_PAGE = 50
/** With more queues than this, the others are reached by typing a name. */
const QUEUES_SHOWN = 20
const COLUMNS: TaskStatus[] = [
  'waiting',
  'open',
  'claimed',
  'completed',
  'failed',
  'expired',
  'cancelled',
  'conflict',
]
const USUAL_STATUSES = ['open', 'claimed', 'completed']

export const tasksSection: Section = {
  pages: { tasks: (visit) => (visit.query.status ? statusPage(visit) : boardPage(visit)), task: taskPage },
  actions: { 'add-task': addTask, ...taskActions },
}

async function boardPage(visit: Visit): Promise<Page> {
  const { link, team } = visit
  const channel = visit.query.channel || undefined
  const { columns, hasUncounted, queues } = await link.call('tasks.board', { channel, limit: TASKS_A_COLUMN })
  const shown = columns
    .filter(({ status, count }) => count > 0 || USUAL_STATUSES.includes(status))
    .sort((a, b) => COLUMNS.indexOf(a.status) - COLUMNS.indexOf(b.status))
  const olderOnes = (['open', 'claimed', 'completed', 'expired', 'conflict'] as const).map(
    (status) => html`<a href="${href('tasks', { channel, status })}">${status}</a>`,
  )
  const body = [
    queueFilter(queues, channel),
    card(false, taskForm(visit, channel, queues.slice(0, QUEUES_SHOWN))),
    hasUncounted &&
      byline('Older tasks in channels are not counted. These lists have them all:', ...olderOnes),
    html`<div class="board">${shown.map((column) => columnCard(visit, column, channel, hasUncounted))}</div>`,
    team && channel !== undefined && graphCard(await link.call('tasks.graphOfQueue', { channel })),
  ]
  return { title: channel === undefined ? 'Tasks' : `Tasks in #${channel}`, section: 'Tasks', body }
}

function queueFilter(queues: string[], chosen: string | undefined): Content {
  const tab = (channel: string | undefined): Html =>
    html`<a href="${href('tasks', { channel })}" aria-current="${String(channel === chosen)}">${channel === undefined ? 'All queues' : html`#${words(channel)}`}</a>`
  const typing =
    queues.length > QUEUES_SHOWN &&
    html`<form action="tasks"><input name="channel" placeholder="Another queue" aria-label="Another queue" required></form>`
  const tabs = [undefined, ...queues.slice(0, QUEUES_SHOWN)].map(tab)
  return (queues.length > 0 || chosen !== undefined) && html`<div class="tabs">${tabs}${typing}</div>`
}

function columnCard(visit: Visit, column: Column, channel: string | undefined, hasUncounted: boolean): Html {
  const { status, count, tasks } = column
  const total = `${count.toLocaleString('en')}${hasUncounted ? '+' : ''}`
  return html`<section class="card is-${status}" id="column-${status}">
    <h2 class="split"><span class="capital">${status}</span><span class="badge is-${status}">${total}</span></h2>
    ${taskRows(visit, tasks)}${onward(count > tasks.length && href('tasks', { channel, status }), 'Show all')}</section>`
}

function taskRows(visit: Visit, tasks: Task[]): Html {
  return list(
    tasks.map((task) => html`<div id="${task.id}">${taskSummary(visit, task)}</div>`),
    'None.',
  )
}

async function statusPage(visit: Visit): Promise<Page> {
  const channel = visit.query.channel || undefined
  const status = TASK_STATUSES.find((each) => each === visit.query.status)
  if (!status) throw new RookeryError('invalid_input', 'This address is damaged: no task has that status.')
  const skip = numberIn(visit, 'skip') ?? 0
  const tasks = await visit.link.call('tasks.page', { channel, status, skip, limit: TASKS_A_PAGE + 1 })
  const from = (first: number): string =>
    href('tasks', { channel, status, skip: Math.max(0, first) || undefined })
  const shown = tasks.slice(0, TASKS_A_PAGE)
  const body = [
    byline(
      html`<a href="${href('tasks', { channel })}">Back to the board</a>`,
      shown.length > 0 && `Tasks ${skip + 1} to ${skip + shown.length}`,
    ),
    card(false, taskRows(visit, shown)),
    html`<p class="pager">${onward(skip > 0 && from(skip - TASKS_A_PAGE), 'Previous')}${onward(tasks.length > TASKS_A_PAGE && from(skip + TASKS_A_PAGE), 'Next')}</p>`,
  ]
  const title = `Tasks: ${status}${channel === undefined ? '' : `, in #${channel}`}`
  return { title, section: 'Tasks', body }
}
