// The pieces with which pages show a task.
import { html } from 'hono/html'
import { textOf } from '../../prose/posts.js'
import { refusedResults } from '../../prose/tasks.js'
import { isJsonObject, type Json, type JsonObject } from '../../protocol/json.js'
import type { Task, TaskAttempt, TaskStatus } from '../../protocol/tasks/reports.js'
import type { Content, Html } from '../section.js'
import type { Visit } from '../visit.js'
import { agent, badge, byline, channelLink, href, words } from './parts.js'

const GLIMPSE_LENGTH = 120

export function statusBadge(status: TaskStatus | TaskAttempt['outcome']): Html {
  return html`<span class="badge is-${status}">${status}</span>`
}

export function isInTeam({ ledger }: Task): boolean {
  return ledger.hub.startsWith('team:')
}

export function taskLink({ id, title }: Pick<Task, 'id' | 'title'>): Html {
  return html`<a href="${href('task', { id })}">${words(title)}</a>`
}

export function queueLink(channel: string): Html {
  return html`<a href="${href('tasks', { channel })}">#${words(channel)}</a>`
}

/** A team's queue need not be a channel, so it leads to its own board. */
export function placeOf(task: Task): Html {
  return isInTeam(task) ? queueLink(task.channel) : channelLink(task.channel)
}

/** A bar for a fraction or for `{ done, total }`, and any other progress as text. */
export function progressOf(progress: Json | undefined, length = GLIMPSE_LENGTH): Content {
  if (progress === undefined) return false
  const bar = (fraction: number, label: Content): Html =>
    html`<span class="progress"><progress value="${fraction}" aria-label="Progress"></progress><span>${label}</span></span>`
  if (typeof progress === 'number' && progress > 0 && progress < 1)
    return bar(progress, `${Math.floor(100 * progress)}%`)
  const { done, total, ...rest } = isJsonObject(progress) ? progress : ({} as JsonObject)
  if (typeof done !== 'number' || typeof total !== 'number' || total <= 0)
    return html`<span class="progress">${words(textOf(progress), length)}</span>`
  const note = Object.keys(rest).length > 0 && html` ${words(textOf(rest), length)}`
  return bar(done / total, html`${done} of ${total}${note}`)
}

export function taskSummary(visit: Visit, task: Task): Html {
  const { status, creatorId, claimedBy, requiredCapabilities, error } = task
  const people = [html`from ${agent(visit, creatorId)}`, claimedBy && html`to ${agent(visit, claimedBy)}`]
  const badges = [
    ...requiredCapabilities.map((name) => badge(name)),
    refusedResults(task).length > 0 && badge('result refused', 'bad'),
  ]
  return html`<b>${taskLink(task)}</b>
    ${byline(placeOf(task), ...people, ...badges)}
    ${status === 'claimed' && progressOf(task.progress)}${error && byline(words(error, GLIMPSE_LENGTH))}`
}
