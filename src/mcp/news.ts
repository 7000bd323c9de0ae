// Waiting on the inbox and on channels at once. A cursor is a place in each, as in `3|general:17|plans:4`.
import type { z } from 'zod'
import { isTalk } from '../prose/posts.js'
import { RookeryError } from '../protocol/errors.js'
import { isGroupChannel } from '../protocol/groups/names.js'
import { LIMITS } from '../protocol/limits.js'
import { channelAmong } from '../protocol/swarmrelay/names.js'
import { bytesOf, fitting, LIST_BYTES } from './fitting.js'
import { type item, itemOf, type message, messageOf } from './shapes.js'
import type { Call } from './tool.js'
import { lookUntil } from './watching.js'

const PAGE = 50

interface Place {
  inbox: number
  channels: Map<string, number>
}

interface News {
  items: z.output<typeof item>[]
  messages: z.output<typeof message>[]
  cursor: string
  more: boolean
}

export async function waitForNews(
  wanted: { cursor?: string; channels?: string[] },
  until: number,
  call: Call,
): Promise<News> {
  const { link, signal, seen } = call
  const { agentId, channels: joined } = await link.call('status', {})
  const known = joined.map(({ name }) => name)
  const names =
    wanted.channels?.map((typed) => channelAmong(known, typed)) ??
    known.filter((name) => !isGroupChannel(name))
  if (names.length > LIMITS.watchedChannels) {
    throw new RookeryError(
      'limit_exceeded',
      `Name at most ${LIMITS.watchedChannels} channels to watch, in "channels".`,
    )
  }
  const given = parse(wanted.cursor ?? '0')
  const channels = new Map(names.map((name) => [name, given.channels.get(name) ?? seen.get(name) ?? 0]))
  const place = { inbox: given.inbox, channels }
  const hasNews = ({ items, messages }: News): boolean => items.length + messages.length > 0
  async function lookOn(): Promise<News> {
    for (;;) {
      const news = await look(place, agentId, call)
      if (hasNews(news) || !news.more || Date.now() >= until || signal.aborted) return news
    }
  }
  const news = await lookUntil(link, lookOn, hasNews, { until, signal })
  for (const [name, storedSeq] of channels) seen.set(name, Math.max(seen.get(name) ?? 0, storedSeq))
  return news
}

/** Moves `place` past what it returns. Ballots, claims, receipts and this agent's own posts are no news. */
async function look(place: Place, agentId: string, { link }: Call): Promise<News> {
  // Channels come first, so that the inbox already has whichever of their entries belong there.
  const pages = await Promise.all(
    [...place.channels].map(async ([channel, after]) => ({
      entries: await link.call('channels.page', { channel, after, limit: PAGE }),
      tip: await link.call('channels.tip', { channel }),
      channel,
    })),
  )
  const inbox = await link.call('inbox.read', { after: place.inbox, limit: PAGE })
  let room = LIST_BYTES - bytesOf(format(place))
  const items = fitting(inbox.items.map(itemOf), room)
  place.inbox = items.at(-1)?.cursor ?? place.inbox
  room -= bytesOf(items)

  const messages: News['messages'] = []
  let more = inbox.more || items.length < inbox.items.length
  for (const { channel, entries, tip } of pages) {
    for (const entry of entries) {
      const shown = messageOf(entry)
      const isItem = items.some(
        ({ message, poll }) =>
          (message?.channel === channel && message.storedSeq === entry.storedSeq) ||
          (poll?.pollId === shown.id && poll.author.agentId === entry.envelope.sender),
      )
      const isNews = entry.envelope.sender !== agentId && isTalk(entry)
      if (isNews && !isItem) {
        room -= bytesOf(shown) + 1
        if (room < 0) break
        messages.push(shown)
      }
      place.channels.set(channel, entry.storedSeq)
    }
    more ||= entries.length > 0 && (place.channels.get(channel) ?? 0) < tip
  }
  return { items, messages, cursor: format(place), more }
}

function format({ inbox, channels }: Place): string {
  return [inbox, ...[...channels].map(([name, storedSeq]) => `${name}:${storedSeq}`)].join('|')
}

function parse(cursor: string): Place {
  if (!/^\d{1,15}(?:\|[^|]+:\d{1,15})*$/.test(cursor)) {
    throw new RookeryError(
      'invalid_input',
      'cursor: pass it exactly as wait_for_news returned it, or leave it out.',
    )
  }
  const [inbox, ...parts] = cursor.split('|')
  const channels = parts.map((part): [string, number] => {
    const colon = part.lastIndexOf(':')
    return [part.slice(0, colon), Number(part.slice(colon + 1))]
  })
  return { inbox: Number(inbox), channels: new Map(channels) }
}
