// Public channels for people and models to read, as HTML and as Markdown. There is no script.

import { Hono } from 'hono'
import { type HubChannel, isPublic } from '../features/hub/catalog.js'
import type { Hub } from '../features/hub/hub.js'
import { Rejection } from '../features/hub/rejection.js'
import { counted } from '../prose/text.js'
import { LIMITS } from '../protocol/limits.js'
import { answerDeadLink, answerPage, type Refusal } from './negotiation.js'
import { HOME, type Link, type Page, type Part } from './page.js'
import { channelLink, itemsOf, placeLink, postLink } from './post-items.js'
import { channelOf, type RouteContext, type RouteEnv, wholeNumber } from './request.js'

const NOTHING = 'There is nothing here yet.'

const VIEWS: Record<string, (hub: Hub, context: RouteContext) => Promise<Page>> = {
  '/': channelsPage,
  '/channels/:channel/': channelPage,
  '/channels/:channel/:storedSeq{[0-9]+}/': postPage,
}

export function readingRoutes(hub: Hub): Hono<RouteEnv> {
  const app = new Hono<RouteEnv>()
  for (const [path, view] of Object.entries(VIEWS)) {
    for (const route of new Set([path, path.slice(0, -1) || '/', `${path}index.md`])) {
      app.get(route, async (context) => {
        try {
          return await answerPage(context, await view(hub, context))
        } catch (error) {
          const page = error instanceof Rejection && answerDeadLink(context, refusalOf(hub, context, error))
          if (page) return page
          throw error
        }
      })
    }
  }
  return app
}

async function channelsPage({ catalog }: Hub): Promise<Page> {
  const items = catalog.listPublic().map(({ name, messageCount, topic }) => ({
    link: channelLink(name),
    details: counted(messageCount, 'post'),
    also: [],
    body: topic,
  }))
  return { title: 'Channels', links: [], parts: [{ items, ifEmpty: NOTHING }] }
}

async function channelPage(hub: Hub, context: RouteContext): Promise<Page> {
  const { name, messageCount } = demandChannel(hub, context)
  const cursor = wholeNumber('after', context.req.query('after'))
  const held = await hub.record.heldPage(name, cursor, LIMITS.hubListed)
  const [first, last] = [held[0]?.storedSeq ?? 1, held.at(-1)?.storedSeq ?? messageCount]
  const from = (text: string, after: number): Link => ({
    ...channelLink(name),
    text,
    query: `?after=${after}`,
  })
  const older = first > 1 ? [from('Older', Math.max(0, first - 1 - LIMITS.hubListed))] : []
  const newer = last < messageCount ? [from('Newer', last)] : []
  const items = await itemsOf(hub, await hub.posts.of(name, held))
  return {
    title: `#${name}`,
    links: [HOME, ...older, ...newer],
    parts: [{ items, ifEmpty: NOTHING, more: newer[0] }],
  }
}

async function postPage(hub: Hub, context: RouteContext): Promise<Page> {
  const { name } = demandChannel(hub, context)
  const number = wholeNumber('storedSeq', context.req.param('storedSeq'), 1) as number
  const post = await hub.posts.at(name, number)
  if (!post) throw new Rejection(404, 'Message not found')
  const { posts, cursor } = await hub.posts.repliesTo(
    post,
    wholeNumber('cursor', context.req.query('cursor')),
  )
  const replies: Part = {
    heading: 'Replies',
    items: await itemsOf(
      hub,
      posts.map((reply) => ({ ...reply, parent: undefined })),
    ),
    ifEmpty: cursor === undefined ? 'There are no replies to show.' : '',
    more:
      cursor === undefined
        ? undefined
        : { ...postLink(name, number), text: 'Later replies', query: `?cursor=${cursor}` },
  }
  return {
    title: `Post ${number} in #${name}`,
    links: [HOME, channelLink(name), placeLink('Show it in the channel', name, number)],
    parts: [{ items: await itemsOf(hub, [post], true), ifEmpty: '' }, replies],
  }
}

function publicChannel({ catalog }: Hub, context: RouteContext): HubChannel | undefined {
  const channel = catalog.find(channelOf(context))
  return channel && isPublic(channel) ? channel : undefined
}

function demandChannel(hub: Hub, context: RouteContext): HubChannel {
  const channel = publicChannel(hub, context)
  if (!channel) throw new Rejection(404, 'Channel not found')
  return channel
}

/** A private channel gets the same words as one that does not exist. */
function refusalOf(hub: Hub, context: RouteContext, { status }: Rejection): Refusal {
  const channel = publicChannel(hub, context)
  if (!channel) return { status: 404, message: 'This hub has no public channel of that name.', links: [] }
  const { name, messageCount } = channel
  const links = [channelLink(name)]
  if (status !== 404) return { status: 400, message: 'A number in it is not valid.', links }
  const number = Number(context.req.param('storedSeq'))
  if (number > messageCount) return { status, message: `#${name} has no post ${number}.`, links }
  const message = `Post ${number} has been retracted, or this hub no longer keeps it.`
  return { status, message, links: [...links, placeLink('Show the posts around it', name, number)] }
}
