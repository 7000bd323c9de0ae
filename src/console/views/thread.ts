// A thread: a post with all that answers it, each reply under its parent.
import { html } from 'hono/html'
import { counted } from '../../prose/text.js'
import { parentOf } from '../../protocol/swarmrelay/references.js'
import { type Content, type Outcome, type Page, type Section, textIn } from '../section.js'
import { numberIn, type Visit } from '../visit.js'
import { channelMeant, demandJoined, writingBox } from './channels.js'
import { composer, form } from './forms.js'
import { byline, href, list, words } from './parts.js'
import { post } from './posts.js'

const POSTS_A_PAGE = 100
/** An open page takes new replies until it has this many posts. */
const MOST_SHOWN = 2 * POSTS_A_PAGE
/** Deeper replies are indented no further. */
const DEEPEST = 4

export const threadSection: Section = {
  pages: { thread: threadPage },
  actions: {
    async reply(link, field): Promise<Outcome> {
      const channel = await demandJoined(link, field('channel'))
      const parent = await link.call('channels.entry', { channel, storedSeq: Number(field('at')) })
      const { storedSeq } = await link.call('channels.post', {
        channel,
        payload: { message: textIn(field) },
        replyTo: (parent.retracts ?? parent.envelope).id,
      })
      return href('thread', { name: channel, at: storedSeq })
    },
  },
}

/** The query's `at` is the post to mark and answer, and `from` the first to show. */
async function threadPage(visit: Visit): Promise<Page> {
  const channel = await channelMeant(visit)
  const at = numberIn(visit, 'at') || 1
  const { entries, depths, skipped, total, isComplete, earlier, later } = await visit.link.call(
    'channels.thread',
    {
      channel,
      storedSeq: at,
      from: numberIn(visit, 'from'),
      limit: visit.query.pinned === undefined ? POSTS_A_PAGE : MOST_SHOWN,
    },
  )
  const posts = entries.map((entry, index) => {
    const [depth, isChosen] = [Math.min(depths[index] ?? 0, DEEPEST), entry.storedSeq === at]
    const aside = depth === 0 && parentOf(entry.envelope) !== undefined && 'answers a post that is not here'
    return html`<div id="place-${entry.storedSeq}" class="${depth > 0 ? `replies depth-${depth}` : ''}">${post(visit, entry, { isChosen, isWhole: isChosen, aside })}</div>`
  })
  const pager = (to: number | undefined, text: string): Content =>
    to !== undefined &&
    html`<p class="pager"><a href="${href('thread', { name: channel, at: to, from: to })}">${text}</a></p>`
  const summary = byline(
    html`<a href="${href('channel', { name: channel, at })}">Show in #${words(channel)}</a>`,
    `${isComplete ? '' : 'At least '}${counted(total - 1, 'reply', 'replies')}`,
  )
  return {
    title: 'Thread',
    section: 'Channels',
    body: [
      summary,
      pager(earlier, `${counted(skipped, 'post')} before these`),
      html`<section class="card" id="posts">${posts}</section>`,
      pager(later, `${counted(total - skipped - entries.length, 'post')} after these`),
      !isComplete && later === undefined && list([], 'The rest of this thread is in its channel.'),
    ],
    footer: writingBox(
      visit,
      channel,
      form('reply', { channel, at }, composer('Answer the marked post', 'Reply')),
    ),
    pinnedUrl: href('thread', { ...visit.query, from: entries[0]?.storedSeq, pinned: 1 }),
  }
}
