// One task: its terms, its attempts and its result, and what the owner can do about it.
import { html } from 'hono/html'
import { attemptInWords, refusedResults, taskStatusInWords } from '../../prose/tasks.js'
import { counted } from '../../prose/text.js'
import { codeOf } from '../../protocol/errors.js'
import { isJsonObject, type Json } from '../../protocol/json.js'
import { LEDGER_REFUSALS, type LedgerRefusal, type Unrecorded } from '../../protocol/ledger/reports.js'
import type { Task, TaskAttempt } from '../../protocol/tasks/reports.js'
import type { Action, Content, Html, Page } from '../section.js'
import { textInQuery, type Visit } from '../visit.js'
import { confirmed, form } from './forms.js'
import { agent, badge, byline, card, facts, href, list, time, words } from './parts.js'
import { preview, whole } from './rich-text.js'
import { graphCard } from './task-graph.js'
import { isInTeam, placeOf, progressOf, statusBadge, taskLink } from './task-parts.js'

/** Of the steps that a ledger has refused or has yet to answer, the page shows this many of each kind. */
const STEPS_SHOWN = 10
const STEP_NOUNS: Record<string, string> = { submit: 'result', reopen: 'reopening' }

export const taskActions: Record<string, Action> = {
  async 'cancel-task'(link, field): Promise<string> {
    return href('task', { id: (await link.call('tasks.cancel', { task: field('task') })).id })
  },
  /** In a team, reopening is retrying. */
  async 'retry-task'(link, field): Promise<string> {
    return href('task', { id: (await link.call('tasks.reopen', { task: field('task') })).id })
  },
}

/** With `show` in the query, the page has only that text, in full. */
export async function taskPage(visit: Visit): Promise<Page> {
  const { link, query } = visit
  const task = await link.call('tasks.show', { task: textInQuery(visit, 'id') })
  const { id, title, claimedBy, attempts = [] } = task
  const texts = await textsOf(visit, task)
  const chosen = texts.get(query.show ?? '')
  if (chosen !== undefined) {
    const body = [byline(html`Back to ${taskLink(task)}`), card(false, whole(visit, chosen, 'task'))]
    return { title, section: 'Tasks', body }
  }
  const start = (name: string): Content => {
    const text = texts.get(name)
    return text !== undefined && preview(text, href('task', { id, show: name }))
  }
  const refused = refusedResults(task).slice(-STEPS_SHOWN)
  const body = [
    card(
      false,
      html`<div class="split wraps">${byline(statusBadge(task.status), placeOf(task), html`from ${agent(visit, task.creatorId)}`, time(task.createdAt))}<div class="buttons">${buttons(visit, task)}</div></div>`,
      start('description'),
      task.faults.map(({ message }) => html`<p>${badge('The ledger lied', 'bad')} ${message}</p>`),
      terms(visit, task),
    ),
    claimedBy && texts.has('result') && card('Result', byline(agent(visit, claimedBy)), start('result')),
    refused.map((step) =>
      card(html`Result ${badge('refused', 'bad')}`, stepRow(visit, step), start(nameOf(step))),
    ),
    attempts.length > 0 && card(counted(attempts.length, 'attempt'), attemptRows(task, attempts)),
    isInTeam(task) && graphCard(await link.call('tasks.graphAround', { task: id }), id),
    texts.has('input') && card('Input', start('input')),
    otherSteps(visit, task),
  ]
  return { title, section: 'Tasks', body }
}

/** The name of a refused result's text. Its sender chose its id, which must not pass for the name of another text. */
function nameOf({ sender, id }: Unrecorded): string {
  return `${sender}/${id}`
}

/** By name. A refused result is read from its entry. */
async function textsOf({ link }: Visit, task: Task): Promise<Map<string, Json | undefined>> {
  const { channel, description, input, resultPayload } = task
  const texts = new Map<string, Json | undefined>()
  for (const step of refusedResults(task).slice(-STEPS_SHOWN)) {
    const { id, sender } = step
    const entry = await link.call('channels.find', { channel, id }).catch((error) => {
      if (codeOf(error) !== 'not_found' && codeOf(error) !== 'ambiguous_id') throw error
    })
    // Anyone can give an entry the id of another's.
    if (entry?.envelope.sender === sender) texts.set(nameOf(step), resultIn(entry.envelope.payload))
  }
  texts.set('description', description)
  if (input !== undefined && input !== null) texts.set('input', input)
  if (resultPayload !== undefined) texts.set('result', resultPayload)
  return texts
}

function resultIn(payload: Json): Json | undefined {
  return ['proof', 'payload', 'resultPayload'].reduce<Json | undefined>(
    (value, name) => (isJsonObject(value) ? value[name] : undefined),
    payload,
  )
}

function buttons({ status: self, isAdmin }: Visit, task: Task): Content {
  const { id, status, creatorId } = task
  if (creatorId !== self.agentId && !(isAdmin && isInTeam(task))) return false
  const twice = 'Its last worker may have done the work, which would then be done twice.'
  const cancelling = 'This stops its worker, if it has one, and fails the tasks that wait for it.'
  return [
    status === 'expired' && confirmed('retry-task', { task: id }, 'Retry', twice),
    ['failed', 'cancelled'].includes(status) &&
      form('retry-task', { task: id }, html`<button>Retry</button>`),
    isInTeam(task) &&
      ['waiting', 'open', 'claimed', 'expired'].includes(status) &&
      confirmed('cancel-task', { task: id }, 'Cancel the task', cancelling),
  ]
}

function terms({ names }: Visit, task: Task): Html {
  const { error, after = [], key, reward, maxAttempts = 1, attempts } = task
  return facts([
    ['Status', taskStatusInWords(task, names)],
    ['Error', error !== undefined && error !== attempts?.at(-1)?.error && words(error)],
    [
      'After',
      after.length > 0 && after.map((id) => html`<a href="${href('task', { id })}"><code>${id}</code></a> `),
    ],
    ['Priority', task.priority],
    ['Most attempts', maxAttempts > 1 && maxAttempts],
    ['Key', key && words(key)],
    ['Needs', task.requiredCapabilities.join(', ')],
    ['Reward', reward !== null && words(reward)],
    ['Id', html`<code>${task.id}</code>`],
  ])
}

/** Only the last attempt's progress is kept. */
function attemptRows({ progress }: Task, attempts: TaskAttempt[]): Html {
  const rows = attempts.map(
    (attempt) =>
      html`<div id="attempt-${attempt.generation}">${byline(statusBadge(attempt.outcome), attemptInWords(attempt))}
        ${attempt === attempts.at(-1) && progressOf(progress, Infinity)}
        ${attempt.error && html`<pre class="error">${words(attempt.error)}</pre>`}</div>`,
  )
  return list(rows, '')
}

function stepRow(visit: Visit, step: Unrecorded & { reason?: LedgerRefusal }): Html {
  const { action, sender, reason } = step
  const fate = reason
    ? `was refused: ${LEDGER_REFUSALS[reason]}`
    : "waits for an answer from the creator's node"
  return html`<p>The ${STEP_NOUNS[action] ?? words(action)} of ${agent(visit, sender)} ${fate}.</p>`
}

function otherSteps(visit: Visit, { pending, refused }: Task): Content {
  const kinds = [pending, refused.filter(({ action }) => action !== 'submit')]
  const shown = kinds.flatMap((steps) => steps.slice(-STEPS_SHOWN))
  const more = kinds.flat().length - shown.length
  return (
    shown.length > 0 &&
    card(
      'Not accepted',
      shown.map((step) => stepRow(visit, step)),
      more > 0 && byline(`And ${more} earlier ones.`),
    )
  )
}
