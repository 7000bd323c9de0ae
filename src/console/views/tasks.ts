import { html } from 'hono/html'
import { textOf } from '../../prose/posts.js'
import { attemptInWords, taskStatusInWords } from '../../prose/tasks.js'
import { TASK_STATUSES, type Task, type TaskAttempt, type TaskStatus } from '../../protocol/tasks/reports.js'
import { type Html, numberIn, type Page, type Visit } from '../visit.js'
import {
  agent,
  badge,
  byline,
  type Content,
  card,
  channelLink,
  facts,
  href,
  list,
  live,
  onward,
  time,
  words,
} from './parts.js'

const TASKS_A_COLUMN = 30
const COLUMNS: TaskStatus[] = ['waiting', ...TASK_STATUSES.filter((status) => status !== 'waiting')]
const USUAL_STATUSES = ['open', 'claimed', 'completed']

export async function boardPage(visit: Visit): Promise<Page> {
  const limit = numberIn(visit, 'limit') ?? TASKS_A_COLUMN
  const { channel } = visit.query
  const columns = COLUMNS.map(async (status) => {
    const tasks = await visit.link.call('tasks.list', { channel, status, limit: limit + 1 })
    if (tasks.length === 0 && !USUAL_STATUSES.includes(status)) return false
    return card(
      html`<span class="capital">${status}</span>`,
      list(
        tasks.slice(0, limit).map((task) => taskSummary(visit, task)),
        'None.',
      ),
      onward(tasks.length > limit && href('tasks', { channel, limit: limit + TASKS_A_COLUMN }), 'More'),
    )
  })
  return {
    title: channel === undefined ? 'Tasks' : `Tasks in #${channel}`,
    section: 'Tasks',
    body: live('board', html`<div class="board">${await Promise.all(columns)}</div>`),
  }
}

/** A team's queue need not be a channel, so it leads to its own board. */
function placeOf({ channel, ledger }: Task): Html {
  if (!ledger.hub.startsWith('team:')) return channelLink(channel)
  return html`<a href="${href('tasks', { channel })}">#${words(channel)}</a>`
}

function textBlock(text: string | undefined): Content {
  return text && html`<p class="text">${words(text)}</p>`
}

function attemptRow(attempt: TaskAttempt): Html {
  return html`${byline(attemptInWords(attempt))}${textBlock(attempt.error)}`
}

export function taskSummary(visit: Visit, task: Task): Html {
  const { id, title, creatorId, claimedBy, requiredCapabilities } = task
  return html`<b><a href="${href('task', { id })}">${words(title)}</a></b>
    ${byline(placeOf(task), ...requiredCapabilities.map((name) => badge(name)))}
    ${byline(html`from ${agent(visit, creatorId)}`, claimedBy && html`to ${agent(visit, claimedBy)}`)}`
}

export async function taskPage(visit: Visit): Promise<Page> {
  const task = await visit.link.call('tasks.show', { task: visit.query.id ?? '' })
  const {
    title,
    claimedBy,
    reward,
    resultPayload,
    pending,
    faults,
    input = null,
    after = [],
    attempts = [],
    error,
    progress,
  } = task
  const body = live(
    'task',
    card(
      false,
      byline(agent(visit, task.creatorId), placeOf(task), time(task.createdAt)),
      textBlock(task.description),
      faults.map(({ message }) => html`<p>${badge('The ledger lied', 'bad')} ${message}</p>`),
      facts([
        ['Status', taskStatusInWords(task, visit.names)],
        ['Error', error && words(error)],
        ['Progress', progress !== undefined && words(textOf(progress))],
        [
          'After',
          after.length > 0 &&
            after.map((id) => html`<a href="${href('task', { id })}"><code>${id}</code></a> `),
        ],
        ['Priority', task.priority],
        ['Key', task.key && words(task.key)],
        ['Needs', task.requiredCapabilities.join(', ')],
        ['Reward', reward !== null && words(reward)],
        ['Unanswered', pending.length],
        ['Id', html`<code>${task.id}</code>`],
      ]),
    ),
    input !== null && card('Input', textBlock(textOf(input))),
    claimedBy &&
      resultPayload !== undefined &&
      card('Result', byline(agent(visit, claimedBy)), textBlock(textOf(resultPayload))),
    attempts.length > 0 && card('Attempts', list(attempts.map(attemptRow), '')),
  )
  return { title, section: 'Tasks', body }
}
