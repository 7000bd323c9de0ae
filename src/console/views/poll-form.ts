// The form that opens a poll.
import { html } from 'hono/html'
import type { Link } from '../../control/link.js'
import { RookeryError } from '../../protocol/errors.js'
import { isGroupChannel } from '../../protocol/groups/names.js'
import { identityIn } from '../../protocol/identity.js'
import { LIMITS } from '../../protocol/limits.js'
import { cleanText } from '../../protocol/polls/payloads.js'
import { channelAmong, isPrivateChannel } from '../../protocol/swarmrelay/names.js'
import type { Field, Html } from '../section.js'
import type { Visit } from '../visit.js'
import { folded, form } from './forms.js'
import { href } from './parts.js'

const MS_OF_UNIT: Record<string, number> = { s: 1000, m: 60_000, h: 3_600_000, d: 86_400_000 }
const DURATION = /^(\d{1,4}(?:\.\d+)?) *(s|sec(?:ond)?s?|m|min(?:ute)?s?|h|hours?|d|days?)$/

/** The options are in the field `text` and the description in `subject`, which an error page gives back. */
export function pollForm({ status, team }: Visit): Html {
  const channels = status.channels
    .map(({ name }) => name)
    .filter((name) => !isPrivateChannel(name) && !isGroupChannel(name))
  const usual = channels.includes('general') ? 'general' : channels[0]
  const terms = html`<div class="poll-terms">
<div class="poll-fields">
<label>Rule: plurality, majority, or a fraction<input name="rule" value="plurality" list="poll-rules"></label>
<label>Quorum: the fewest voters<input name="quorum" type="number" min="1" placeholder="None"></label>
</div>
${suggestions('poll-rules', ['plurality', 'majority', '2/3'])}
<label>Voters, by name or id, one a line<textarea name="voters" rows="3" placeholder="${team ? 'Every member' : 'Any key, so the result is advisory'}"></textarea></label>
<label><input type="checkbox" name="revote">A voter may change its vote</label>
<label><input type="checkbox" name="creatorClose" checked>I may close it early</label>
</div>`
  const fields = html`<label>Question<input name="title" maxlength="${LIMITS.pollTextLength}" required></label>
<label>Options, one a line<textarea name="text" rows="3" required></textarea></label>
<label>Description, if it needs one<input name="subject" maxlength="${LIMITS.pollDescriptionLength}"></label>
<div class="poll-fields">
<label>Channel<input name="channel" value="${usual}" list="poll-channels" required></label>
<label>Closes after, such as 10m, 2h or 7d<input name="closes" value="24h"></label>
</div>
${suggestions('poll-channels', channels)}
${folded('Rule, quorum and voters', terms)}
<button>Open the poll</button>`
  return folded('Open a poll', form('open-poll', {}, fields))
}

function suggestions(id: string, values: string[]): Html {
  return html`<datalist id="${id}">${values.map((value) => html`<option value="${value}"></option>`)}</datalist>`
}

export async function openPoll(link: Link, field: Field): Promise<string> {
  const { pollId } = await link.call('polls.open', {
    ...questionIn(field),
    channel: await channelIn(link, field('channel')),
    closesInMs: durationIn(field('closes')),
    rule: ruleIn(field('rule')),
    quorum: quorumIn(field('quorum')),
    voters: votersIn(field('voters')),
    revote: field('revote') ? 'latest' : 'first',
    creatorClose: field('creatorClose') !== '',
  })
  return href('poll', { id: pollId })
}

function demand(condition: unknown, message: string): asserts condition {
  if (!condition) throw new RookeryError('invalid_input', message)
}

function questionIn(field: Field): { title: string; options: string[]; description: string | undefined } {
  const { pollTextLength: longest, pollDescriptionLength, pollOptions } = LIMITS
  const [title, description] = [cleanText(field('title')), cleanText(field('subject'))]
  const options = field('text')
    .split(/[\r\n]/)
    .map(cleanText)
    .filter(Boolean)
  demand(title !== '' && title.length <= longest, `Give a question, of up to ${longest} characters.`)
  demand(
    description.length <= pollDescriptionLength,
    `A description can have ${pollDescriptionLength} characters.`,
  )
  demand(
    options.length >= 2 && options.length <= pollOptions,
    `Give 2 to ${pollOptions} options, one a line.`,
  )
  for (const [index, option] of options.entries()) {
    demand(
      option.length <= longest,
      `An option can have ${longest} characters, and number ${index + 1} has more.`,
    )
    demand(options.indexOf(option) === index, `The option "${option}" is there twice.`)
  }
  return { title, options, description: description || undefined }
}

/** Outside a team, opening a poll would join its channel without a word. */
async function channelIn(link: Link, typed: string): Promise<string> {
  demand(typed.trim(), 'Give a channel.')
  const { channels, team } = await link.call('status', {})
  const joined = channels.map(({ name }) => name)
  const name = channelAmong(joined, typed)
  demand(
    team || joined.includes(name),
    `This agent is not in #${name}. Join it first, or choose another channel.`,
  )
  return name
}

function durationIn(typed: string): number | undefined {
  if (typed.trim() === '') return undefined
  const [, amount, unit = ''] = DURATION.exec(typed.trim().toLowerCase()) ?? []
  const ms = Math.round(Number(amount) * (MS_OF_UNIT[unit.charAt(0)] ?? 0))
  demand(ms > 0, 'Say how long the poll stays open, such as 10m, 2h or 7d.')
  return ms
}

function ruleIn(typed: string): string | undefined {
  const [, numerator, denominator] = /^\s*(\d+) *\/ *(\d+)\s*$/.exec(typed)?.map(Number) ?? []
  const isShare = numerator === undefined || (numerator > 0 && numerator <= Number(denominator))
  demand(isShare, 'A fraction must be above 0 and at most 1, such as 2/3.')
  return typed.trim() || undefined
}

function quorumIn(typed: string): number | undefined {
  if (typed.trim() === '') return undefined
  demand(
    /^\d{1,9}$/.test(typed.trim()) && Number(typed) > 0,
    'The quorum is a whole number of voters, from 1.',
  )
  return Number(typed)
}

function votersIn(typed: string): string[] | undefined {
  const voters = [...new Set(typed.split(/[\s,;]+/).filter(Boolean))]
  if (voters.length === 0) return undefined
  // One agent has several spellings.
  const agents = new Set(
    voters.map((voter) => identityIn(voter)?.agentId ?? voter.toLowerCase().replace(/^@/, '')),
  )
  demand(
    agents.size >= 2 && voters.length <= LIMITS.pollVoters,
    `Name 2 to ${LIMITS.pollVoters} voters, or none.`,
  )
  return voters
}
