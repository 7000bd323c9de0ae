// The form that adds a task.
import { html } from 'hono/html'
import type { Link } from '../../control/link.js'
import { RookeryError } from '../../protocol/errors.js'
import { LIMITS } from '../../protocol/limits.js'
import { capabilitySchema } from '../../protocol/team/tasks/rows.js'
import type { Content, Field } from '../section.js'
import type { Visit } from '../visit.js'
import { demandJoined } from './channels.js'
import { folded, form } from './forms.js'
import { href } from './parts.js'
import { jsonIn, wholeNumberIn } from './typed.js'

/** Outside a team, a task is posted in a channel that is joined. */
export function taskForm({ team, status }: Visit, queue: string | undefined, queues: string[]): Content {
  const channels = status.channels.filter(({ joined }) => joined).map(({ name }) => name)
  if (!team && channels.length === 0) return html`<p class="empty">Join a channel to add a task there.</p>`
  const place = team
    ? html`<label>Queue<input name="channel" value="${queue ?? (queues.length > 1 ? '' : (queues[0] ?? 'tasks'))}" list="queues" required></label><datalist id="queues">${queues.map((name) => html`<option value="${name}">`)}</datalist>`
    : html`<label>Channel<select name="channel">${channels.map((name) => html`<option value="${name}" ${name === queue && 'selected'}>${name}</option>`)}</select></label>`
  const ofTeam = html`<label>Input, as JSON<textarea name="input" rows="2" spellcheck="false"></textarea></label>
    <div class="fields">
      <label>After the tasks with these ids<input name="after"></label>
      <label>Priority<input type="number" name="priority" placeholder="0"></label>
      <label>Most attempts<input type="number" name="attempts" min="1" max="${LIMITS.taskAttempts}" placeholder="1"></label>
    </div>`
  const adding = form(
    'add-task',
    {},
    html`<div class="fields"><label>Title<input name="title" required></label>${place}<label>Capabilities that it needs<input name="capabilities"></label></div>
      <label>Description<textarea name="text" rows="3"></textarea></label>${team && ofTeam}<button>Add</button>`,
  )
  return folded('Add a task', adding)
}

export async function addTask(link: Link, field: Field): Promise<string> {
  const { team } = await link.call('status', {})
  const [title, description] = [field('title').trim(), field('text').trim()]
  demand(title !== '', 'A task needs a title.')
  demand(field('channel').trim() !== '', 'A task needs a queue.')
  demand(title.length <= LIMITS.taskTitleLength, `A title can have ${LIMITS.taskTitleLength} characters.`)
  demand(
    description.length <= LIMITS.taskDescriptionLength,
    `A description can have ${LIMITS.taskDescriptionLength} characters.`,
  )
  const requiredCapabilities = wordsIn(field('capabilities'))
  demand(
    (requiredCapabilities?.length ?? 0) <= LIMITS.taskCapabilities &&
      (requiredCapabilities ?? []).every((name) => capabilitySchema.safeParse(name).success),
    `A task can need ${LIMITS.taskCapabilities} capabilities, each of up to 64 letters, digits and _.:+-`,
  )
  const { id } = await link.call('tasks.create', {
    channel: team ? field('channel').trim() : await demandJoined(link, field('channel')),
    title,
    description: description || undefined,
    requiredCapabilities,
    input: field('input').trim() === '' ? undefined : jsonIn(field('input'), 'The input'),
    after: wordsIn(field('after')),
    priority: wholeNumberIn(field('priority'), 'The priority'),
    maxAttempts: wholeNumberIn(field('attempts'), 'The number of attempts', [1, LIMITS.taskAttempts]),
  })
  return href('task', { id })
}

function wordsIn(text: string): string[] | undefined {
  return text.match(/[^\s,]+/g) ?? undefined
}

function demand(holds: boolean, message: string): void {
  if (!holds) throw new RookeryError('invalid_input', message)
}
