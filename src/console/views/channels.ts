import { html } from 'hono/html'
import type { Link } from '../../control/link.js'
import { hasEarlier, readPages } from '../../core/channels/library.js'
import { allOf } from '../../core/library/following.js'
import type { ChannelStatus } from '../../core/reports.js'
import { isTalk } from '../../prose/posts.js'
import { counted } from '../../prose/text.js'
import { adviceOnPrivate } from '../../protocol/plain-text.js'
import type { Entry } from '../../protocol/swarmrelay/envelope.js'
import { type Html, numberIn, type Page, type Visit } from '../visit.js'
import { badge, byline, card, channelLink, composer, form, href, list, live, onward } from './parts.js'
import { threads } from './posts.js'

const PAGE = 50
const MOST_READ = 1000

export function channelRows(channels: ChannelStatus[]): Html {
  const rows = channels.map(
    ({ name, count, peers, joined }) =>
      html`<div class="split"><b>${channelLink(name)}</b>${byline(counted(count, 'entry', 'entries'), joined ? counted(peers, 'peer') : badge('left'))}</div>`,
  )
  return list(rows, 'No channel is joined.')
}

export async function channelsPage({ link }: Visit): Promise<Page> {
  const joining = form(
    'join',
    {},
    html`<label>Join a channel<input name="channel" placeholder="general" required></label><button>Join</button>`,
  )
  const channels = await link.call('channels.list', { all: true })
  return {
    title: 'Channels',
    section: 'Channels',
    body: html`${live('channels', card(false, channelRows(channels)))}${card(false, joining)}`,
  }
}

/** A private channel has a note in place of the form, since what is typed there would go out unencrypted. */
function writingBox(channel: string, box: Html): Html {
  const advice = adviceOnPrivate(channel)
  return card(false, advice ? list([], `Nothing can be posted from here: ${advice}.`) : box)
}

/** Reads earlier pages for as long as it finds only ballots and receipts. */
async function entriesUpTo(link: Link, channel: string, last: number): Promise<Entry[]> {
  let entries: Entry[] = []
  while (entries.length < MOST_READ && entries.filter(isTalk).length < PAGE / 2) {
    const earlier = await allOf(readPages(link, channel, { limit: PAGE }, entries[0]?.storedSeq ?? last + 1))
    if (earlier.length === 0) break
    entries = [...earlier, ...entries]
  }
  return entries
}

export async function channelPage(visit: Visit): Promise<Page> {
  const { link } = visit
  const channel = visit.query.name ?? ''
  const tip = await link.call('channels.tip', { channel })
  const last = Math.min(tip, (numberIn(visit, 'before') ?? Infinity) - 1)
  const entries = await entriesUpTo(link, channel, last)
  const first = entries[0]?.storedSeq ?? 1
  const later =
    last < tip
      ? await link.call('channels.page', { channel, after: entries.at(-1)?.storedSeq ?? 0, limit: PAGE + 1 })
      : []
  const posts = live(
    'posts',
    onward(
      (await hasEarlier(link, channel, first)) && href('channel', { name: channel, before: first }),
      'Earlier',
    ),
    card(false, entries.length > 0 ? threads(visit, entries) : list([], 'Nothing has been posted.')),
    onward(later.length > 0 && href('channel', { name: channel, before: later[PAGE]?.storedSeq }), 'Later'),
  )
  const writing = writingBox(channel, form('post', { channel }, composer('Post as this agent', 'Post')))
  return {
    title: `#${channel}`,
    section: 'Channels',
    body: html`${onward(!adviceOnPrivate(channel) && '#write', 'Write a post')}${posts}${writing}`,
  }
}

export async function threadPage(visit: Visit): Promise<Page> {
  const { link } = visit
  const channel = visit.query.name ?? ''
  const at = numberIn(visit, 'at') ?? 0
  const { entries, more } = await link.call('channels.thread', { channel, storedSeq: at })
  const posts = live(
    'posts',
    card(
      channelLink(channel),
      threads(visit, entries, at),
      more && list([], 'The thread goes on. Choose a post to see what is nearest to it.'),
    ),
  )
  const writing = writingBox(
    channel,
    form('reply', { channel, at }, composer('Answer the marked post', 'Reply')),
  )
  return { title: 'Thread', section: 'Channels', body: html`${posts}${writing}` }
}
