import { isUtf8 } from 'node:buffer'
import { readFile } from 'node:fs/promises'
import { z } from 'zod'
import { searchPage } from '../../../core/channels/library.js'
import { allOf } from '../../../core/library/following.js'
import type { Mail } from '../../../features/mail/reports.js'
import { talkAmong, talkPages } from '../../../prose/talk.js'
import { RookeryError } from '../../../protocol/errors.js'
import { LIMITS } from '../../../protocol/limits.js'
import { MAIN_CHANNEL } from '../../../runtime/local-team/owner.js'
import { fitting, PIECE_BYTES } from '../../fitting.js'
import { isMailId, mailAt, pollIdIn, postAt } from '../ids.js'
import { body, type Extent, mailId, mailLine, pollLine, postId, postLine, word } from '../lines.js'
import { keyOf } from '../news.js'
import { type TeamCall, teamTool } from '../tool.js'
import { readNote } from './notes.js'
import { taskInFull } from './tasks.js'

const PAGE = 20

/** The lines of as many of the newest as fit, oldest first. They are no longer news. */
function newestOf<Thing>(
  newestFirst: Thing[],
  show: { line(thing: Thing): string; key(thing: Thing): string },
  { news, signal }: TeamCall,
): { lines: string[]; earliest: Thing | undefined; hasMore: boolean } {
  const lines = fitting(newestFirst.slice(0, PAGE).map((thing) => show.line(thing)))
  const shown = newestFirst.slice(0, lines.length)
  news.show(shown.map(show.key), signal)
  return { lines: lines.reverse(), earliest: shown.at(-1), hasMore: shown.length < newestFirst.length }
}

const POSTS = { line: postLine, key: keyOf.post }

async function readChannel(
  channel: string | undefined,
  before: string | undefined,
  call: TeamCall,
): Promise<string> {
  const end = before === undefined ? undefined : await postAt(call.link, before, channel)
  const name = end?.envelope.channel ?? channel ?? MAIN_CHANNEL
  const entries = await allOf(talkPages(call.link, name, { limit: PAGE + 1 }, end?.storedSeq))
  const { lines, earliest, hasMore } = newestOf(entries.reverse(), POSTS, call)
  if (!earliest) return `There is no ${end ? 'earlier ' : ''}post in ${word(name)}.`
  return [...(hasMore ? [`Earlier posts: team_read before ${postId(earliest)}`] : []), ...lines].join('\n')
}

async function searchPosts(text: string, channel: string | undefined, call: TeamCall): Promise<string> {
  const found = await searchPage(call.link, { text, channel, limit: LIMITS.toolPageItems })
  const { lines, hasMore } = newestOf(talkAmong(found.entries), POSTS, call)
  if (lines.length === 0)
    return 'No post holds all of those words. Try fewer, or end a word with * to match its start.'
  return [
    ...(hasMore || found.hasMore ? ['Older posts match too. Add a word to find them.'] : []),
    ...lines,
  ].join('\n')
}

async function listMail(before: string | undefined, call: TeamCall): Promise<string> {
  const end = before === undefined ? undefined : (await mailAt(call.link, before)).mail.cursor
  const mails = await call.link.call('mail.newest', { before: end, limit: PAGE + 1 })
  const { lines, earliest, hasMore } = newestOf<Mail>(mails, { line: mailLine, key: keyOf.mail }, call)
  if (!earliest) return 'There is no mail.'
  return [...(hasMore ? [`Earlier mail: team_read id mail before ${mailId(earliest)}`] : []), ...lines].join(
    '\n',
  )
}

async function readMail(id: string, extent: Extent, { link, news, signal }: TeamCall): Promise<string> {
  const { mail, attachment: number } = await mailAt(link, id)
  if (number === undefined) {
    news.show([keyOf.mail(mail)], signal)
    return mailLine(mail, extent)
  }
  const { path, size } = mail.attachments[number - 1] ?? {}
  if (path === undefined) throw new RookeryError('not_found', `${mailId(mail)} has no attachment ${number}.`)
  const name = `${mailId(mail)}.${number}`
  if (path === null)
    return `${name} is too large to have come with the mail. Your user can fetch it with "rookery mail fetch".`
  const bytes = (size ?? 0) <= LIMITS.mailSendBytes ? await readFile(path) : undefined
  const text =
    bytes && isUtf8(bytes) ? body(bytes.toString(), name, extent) : 'and is not shown, as it is no text'
  return `${name} has been on disk since it came, at ${JSON.stringify(path)}, ${text}`
}

async function readWhole(
  id: string,
  extent: Extent,
  channel: string | undefined,
  call: TeamCall,
): Promise<string> {
  const { link, news, signal } = call
  if (isMailId(id)) return readMail(id, extent, call)
  if (/^note:/i.test(id)) return readNote(id.slice('note:'.length), extent, call)
  if (/^task_\w+$/i.test(id))
    return taskInFull(await link.call('tasks.show', { task: id }), call, extent.offset)
  if (/^poll_[\w-]+$/i.test(id)) {
    const { tally } = await link.call('polls.show', { poll: pollIdIn(id) })
    news.show([keyOf.poll(tally)], signal)
    return pollLine(tally)
  }
  const entry = await postAt(link, id, channel)
  news.show([keyOf.post(entry)], signal)
  return postLine(entry, extent)
}

export const readingTools = {
  team_read: teamTool({
    description:
      'Reads the latest posts of a channel, searches posts, or gives the whole of one post, mail, attachment, task or poll. What it shows counts as read. For all that is new, use team_wait_for_news.',
    effect: 'reads',
    input: {
      channel: z.string().optional().describe('"general" by default'),
      search: z.string().optional().describe('Words that a post must hold'),
      id: z.string().trim().optional().describe('An id from another result, or "mail" for your latest mail'),
      before: z.string().trim().optional().describe('An id, to page back'),
      offset: z.int().min(0).optional().describe('To go on in a long text'),
    },
    async run({ channel, search, id, before, offset = 0 }, call) {
      if (id?.toLowerCase() === 'mail' || isMailId(before ?? '')) return listMail(before, call)
      if (id !== undefined) return readWhole(id, { offset, bytes: PIECE_BYTES }, channel, call)
      return search === undefined ? readChannel(channel, before, call) : searchPosts(search, channel, call)
    },
  }),
}
