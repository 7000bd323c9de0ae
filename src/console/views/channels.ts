import { html } from 'hono/html'
import type { Link } from '../../control/link.js'
import { hasEarlier } from '../../core/channels/library.js'
import type { ChannelStatus } from '../../core/reports.js'
import { gistOf, isTalk, newestOf } from '../../prose/posts.js'
import { talkAmong } from '../../prose/talk.js'
import { counted } from '../../prose/text.js'
import { RookeryError } from '../../protocol/errors.js'
import { isGroupChannel } from '../../protocol/groups/names.js'
import { adviceOnPrivate } from '../../protocol/plain-text.js'
import type { Entry } from '../../protocol/swarmrelay/envelope.js'
import { channelAmong, messageKey } from '../../protocol/swarmrelay/names.js'
import { parentOf } from '../../protocol/swarmrelay/references.js'
import { type Content, type Html, type Outcome, type Page, type Section, textIn } from '../section.js'
import { numberIn, textInQuery, type Visit } from '../visit.js'
import { entriesAfter, entriesUpTo, POSTS_A_PAGE } from './channel-window.js'
import { composer, form } from './forms.js'
import {
  badge,
  byline,
  capped,
  card,
  channelLink,
  handleOf,
  href,
  list,
  MOST_COUNTED,
  words,
} from './parts.js'
import { post } from './posts.js'

/** An open page takes new posts until it has this many. After that it only says how many more there are. */
const MOST_SHOWN = 4 * POSTS_A_PAGE
const QUOTE_LENGTH = 50

export const channelsSection: Section = {
  pages: { channels: channelsPage, channel: channelPage },
  actions: {
    async join(link, field): Promise<string> {
      const { name } = await link.call('channels.join', { channel: field('channel') })
      return href('channel', { name })
    },

    async post(link, field): Promise<Outcome> {
      const channel = await demandJoined(link, field('channel'))
      const { storedSeq } = await link.call('channels.post', { channel, payload: { message: textIn(field) } })
      return href('channel', { name: channel, at: storedSeq })
    },

    async retract(link, field): Promise<Outcome> {
      const channel = await demandJoined(link, field('channel'))
      await link.call('channels.retract', { channel, id: `#${field('at')}` })
      return href('channel', { name: channel, at: field('at') })
    },
  },
}

export function channelRows(channels: ChannelStatus[]): Html {
  const rows = channels.map(
    ({ name, count, peers, joined }) =>
      html`<div class="split"><b>${isGroupChannel(name) ? html`<a href="groups" title="${name}">A group's encrypted channel</a>` : channelLink(name)}</b>${byline(counted(count, 'entry', 'entries'), joined ? counted(peers, 'peer') : badge('left'))}</div>`,
  )
  return list(rows, 'No channel is joined.')
}

async function channelsPage({ link }: Visit): Promise<Page> {
  const joining = form(
    'join',
    {},
    html`<label>Join a channel<input name="channel" placeholder="general" required></label><button>Join</button>`,
  )
  const channels = await link.call('channels.list', { all: true })
  return {
    title: 'Channels',
    section: 'Channels',
    body: [card(false, channelRows(channels)), card(false, joining)],
  }
}

/** The channel that a page's query names. The console's own links spell it exactly, so a refresh seldom has to look it up. */
export async function channelMeant(visit: Visit): Promise<string> {
  const typed = textInQuery(visit, 'name')
  return isJoined(visit, typed) ? typed : (await lookUp(visit.link, typed)).channel
}

function isJoined({ status }: Visit, channel: string): boolean {
  return status.channels.some(({ name }) => name === channel)
}

/** The channel that the owner means, and whether it was joined once and then left. */
async function lookUp(link: Link, typed: string): Promise<{ channel: string; isLeft: boolean }> {
  const known = await link.call('channels.list', { all: true })
  const channel = channelAmong(
    known.map(({ name }) => name),
    typed,
  )
  return { channel, isLeft: known.some(({ name, joined }) => name === channel && !joined) }
}

/** A post would join the channel again, which the owner should choose to do. */
export async function demandJoined(link: Link, typed: string): Promise<string> {
  const { channel, isLeft } = await lookUp(link, typed)
  if (!isLeft) return channel
  throw new RookeryError(
    'invalid_input',
    `This agent has left #${channel}. Join it again before you write there.`,
  )
}

/** Gives `box`, or says why nothing can be written. In a private channel, what is typed would go out unencrypted. */
export function writingBox(visit: Visit, channel: string, box: Html): Html {
  const advice = adviceOnPrivate(channel)
  if (advice) return list([], `Nothing can be posted from here: ${advice}.`)
  if (isJoined(visit, channel)) return box
  return form(
    'join',
    { channel },
    html`<div class="split"><span>This agent has left the channel, and gets nothing new from it.</span><button>Join again</button></div>`,
  )
}

/** By default it opens at the newest post. The query's `at` is a post to open at, and `after` or `before` begins or ends the page. */
async function channelPage(visit: Visit): Promise<Page> {
  const { link } = visit
  const channel = await channelMeant(visit)
  const [at, after, before] = ['at', 'after', 'before'].map((name) => numberIn(visit, name))
  const tip = await link.call('channels.tip', { channel })
  const last = Math.min(tip, (before ?? Infinity) - 1)
  const isPinned = visit.query.pinned !== undefined
  const start = Math.min(after ?? at ?? last, last)
  const entries = [
    ...(after === undefined ? await entriesUpTo(link, channel, start, POSTS_A_PAGE / (at ? 2 : 1)) : []),
    ...(await entriesAfter(link, channel, start, last, isPinned ? MOST_SHOWN : POSTS_A_PAGE / (at ? 2 : 1))),
  ]
  const [first, end] = [entries[0]?.storedSeq ?? start + 1, entries.at(-1)?.storedSeq ?? last]
  const here = (query: Parameters<typeof href>[1] = {}): string =>
    href('channel', { name: channel, ...query })
  const hasLater =
    end < tip && (await link.call('channels.cursorBefore', { channel, last: tip, limit: 1 })) >= end
  const earlier =
    (await hasEarlier(link, channel, first)) &&
    html`<p class="pager"><a href="${here({ after: 0 })}">First</a><a href="${here({ before: first })}">Earlier</a></p>`
  const later =
    hasLater &&
    html`<p class="pager"><a href="${here({ after: end })}">Later</a><a href="${here()}">Newest</a></p>`
  const opensAtEnd = after === undefined && at === undefined
  return {
    title: `#${channel}`,
    section: 'Channels',
    body: [
      earlier,
      html`<section class="card" id="posts">${await feed(visit, channel, entries, at)}</section>`,
      later,
      html`<div id="end" tabindex="-1" ${opensAtEnd && 'autofocus'}></div>`,
    ],
    footer: writingBox(
      visit,
      channel,
      form('post', { channel }, composer(html`Post as this agent, in #${words(channel)}`, 'Post')),
    ),
    pinnedUrl: here({ after: first - 1, before: hasLater ? end + 1 : undefined, at, pinned: 1 }),
    newer: hasLater && { text: `${counted(tip - end, 'newer entry', 'newer entries')} ↓`, url: here() },
  }
}

/** In the order of arrival, so that a new post never moves those before it. Ballots, claims and receipts are only counted. */
async function feed(
  visit: Visit,
  channel: string,
  entries: Entry[],
  at: number | undefined,
): Promise<Content> {
  const talk = new Set(talkAmong(entries))
  const posts = entries.filter((entry) => talk.has(entry) || entry.storedSeq === at)
  const storedSeqs = posts.map(({ storedSeq }) => storedSeq)
  const counts = await visit.link.call('channels.replyCounts', {
    channel,
    storedSeqs,
    limit: MOST_COUNTED + 1,
  })
  const byId = new Map(posts.toReversed().map((entry) => [messageKey(entry.envelope.id), entry]))
  const shown = posts.map((entry, index) => {
    const count = counts[index] ?? 0
    const parent = parentOf(entry.envelope)
    return post(visit, entry, {
      isChosen: entry.storedSeq === at,
      aside: parent !== undefined && quote(visit, byId.get(parent)),
      linkText: count > 0 ? `${capped(count)} ${count === 1 ? 'reply' : 'replies'}` : undefined,
    })
  })
  if (at !== undefined && !storedSeqs.includes(at)) {
    const gone = html`<p class="post chosen empty" id="gone" tabindex="-1" autofocus>This post has been retracted or deleted.</p>`
    shown.splice(storedSeqs.filter((each) => each < at).length, 0, gone)
  }
  const steps = entries.filter((entry) => !isTalk(entry) && entry.storedSeq !== at).length
  if (entries.length === 0) return list([], 'Nothing has been posted.')
  return [
    shown,
    steps > 0 &&
      list(
        [],
        `Not shown: ${counted(steps, 'ballot, task step or receipt', 'ballots, task steps and receipts')}.`,
      ),
  ]
}

function quote(visit: Visit, parent: Entry | undefined): Content {
  if (!parent) return 'answers an earlier post'
  const [line = ''] = gistOf(newestOf(parent)).trim().split('\n', 1)
  return html`answers ${words(handleOf(visit, parent.envelope.sender) ?? '')} <q>${words(line, QUOTE_LENGTH)}</q>`
}
