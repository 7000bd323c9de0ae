import { html } from 'hono/html'
import { textOf } from '../../prose/posts.js'
import { taskStatusInWords } from '../../prose/tasks.js'
import { TASK_STATUSES, type Task } from '../../protocol/tasks/reports.js'
import { type Html, numberIn, type Page, type Visit } from '../visit.js'
import {
  agent,
  badge,
  byline,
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
const USUAL_STATUSES = ['open', 'claimed', 'completed']

export async function boardPage(visit: Visit): Promise<Page> {
  const limit = numberIn(visit, 'limit') ?? TASKS_A_COLUMN
  const columns = TASK_STATUSES.map(async (status) => {
    const tasks = await visit.link.call('tasks.list', { status, limit: limit + 1 })
    if (tasks.length === 0 && !USUAL_STATUSES.includes(status)) return false
    return card(
      html`<span class="capital">${status}</span>`,
      list(
        tasks.slice(0, limit).map((task) => taskSummary(visit, task)),
        'None.',
      ),
      onward(tasks.length > limit && href('tasks', { limit: limit + TASKS_A_COLUMN }), 'More'),
    )
  })
  return {
    title: 'Tasks',
    section: 'Tasks',
    body: live('board', html`<div class="board">${await Promise.all(columns)}</div>`),
  }
}

export function taskSummary(
  visit: Visit,
  { id, title, channel, creatorId, claimedBy, requiredCapabilities }: Task,
): Html {
  return html`<b><a href="${href('task', { id })}">${words(title)}</a></b>
    ${byline(channelLink(channel), ...requiredCapabilities.map((name) => badge(name)))}
    ${byline(html`from ${agent(visit, creatorId)}`, claimedBy && html`to ${agent(visit, claimedBy)}`)}`
}

export async function taskPage(visit: Visit): Promise<Page> {
  const task = await visit.link.call('tasks.show', { task: visit.query.id ?? '' })
  const { title, claimedBy, reward, resultPayload, pending, faults } = task
  const body = live(
    'task',
    card(
      false,
      byline(agent(visit, task.creatorId), channelLink(task.channel), time(task.createdAt)),
      html`<p class="text">${words(task.description)}</p>`,
      faults.map(({ message }) => html`<p>${badge('The ledger lied', 'bad')} ${message}</p>`),
      facts([
        ['Status', taskStatusInWords(task, visit.names)],
        ['Needs', task.requiredCapabilities.join(', ')],
        ['Reward', reward !== null && words(reward)],
        ['Unanswered', pending.length],
        ['Id', html`<code>${task.id}</code>`],
      ]),
    ),
    claimedBy &&
      resultPayload !== undefined &&
      card(
        'Result',
        byline(agent(visit, claimedBy)),
        html`<p class="text">${words(textOf(resultPayload))}</p>`,
      ),
  )
  return { title, section: 'Tasks', body }
}
