// Public channels for people and models to read, as HTML and as Markdown. There is no script.

import { Hono } from 'hono'
import { accepts } from 'hono/accepts'
import { type HubChannel, isPublic } from '../features/hub/catalog.js'
import type { Hub } from '../features/hub/hub.js'
import type { HubEnvelope } from '../features/hub/record-index.js'
import { Rejection } from '../features/hub/rejection.js'
import { bodyOf, gistOf, isEdited, newestOf } from '../prose/posts.js'
import { counted } from '../prose/text.js'
import { LIMITS } from '../protocol/limits.js'
import { parentOf } from '../protocol/swarmrelay/references.js'
import { isCarried } from '../protocol/tasks/payloads.js'
import { asHtml, asMarkdown, type Item, type Link, PAGE_POLICY, type Page } from './page.js'
import { channelOf, type RouteContext, type RouteEnv, wholeNumber } from './request.js'

const MARKDOWN = 'text/markdown; charset=utf-8'
const HOME: Link = { text: 'All channels', path: '/' }

export function readingRoutes(hub: Hub): Hono<RouteEnv> {
  const { catalog, record, registry } = hub

  function publicChannel(context: RouteContext): HubChannel {
    const channel = catalog.find(channelOf(context))
    if (!channel || !isPublic(channel)) throw new Rejection(404, 'Channel not found')
    return channel
  }

  async function itemsOf(channel: string, posts: HubEnvelope[], textOf: typeof gistOf): Promise<Item[]> {
    const entries = posts.length > 0 ? await hub.amended(channel, posts) : []
    return entries.map((entry, index) => {
      const gone = entry.retracts && record.positionOf(entry.retracts.id)
      const retracted =
        entry.retracts && `retracts ${gone?.channel === channel ? `#${gone.storedSeq}` : 'a post'}`
      return itemOf(
        posts[index] as HubEnvelope,
        textOf(newestOf(entry)),
        retracted ?? (isEdited(entry) && 'edited'),
      )
    })
  }

  function itemOf(envelope: HubEnvelope, body: string, note: string | false): Item {
    const { channel, storedSeq, sender, timestamp, type } = envelope
    const agent = registry.get(sender)
    const parent = record.positionOf(parentOf(envelope) ?? '')
    const time = new Date(timestamp).toJSON() ?? `${timestamp} ms`
    const name = agent?.profileVerified && `"${agent.name}"`
    return {
      link: { text: `#${storedSeq}`, path: postPath(channel, storedSeq) },
      details: [sender, name, isCarried(envelope) && 'for a client', time, type, note]
        .filter(Boolean)
        .join(' · '),
      also:
        parent?.channel === channel
          ? { text: `reply to #${parent.storedSeq}`, path: postPath(channel, parent.storedSeq) }
          : undefined,
      body,
    }
  }

  const views: Record<string, (context: RouteContext) => Promise<Page>> = {
    '/': async () => ({
      title: 'Channels',
      items: catalog.listPublic().map(({ name, messageCount, topic }) => ({
        link: { text: `#${name}`, path: channelPath(name) },
        details: counted(messageCount, 'post'),
        body: topic,
      })),
      links: [],
    }),

    '/channels/:channel/': async (context) => {
      const { name, messageCount } = publicChannel(context)
      const cursor = wholeNumber('after', context.req.query('after'))
      const posts = await record.heldPage(name, cursor, LIMITS.hubListed)
      const [first, last] = [posts[0]?.storedSeq ?? 1, posts.at(-1)?.storedSeq ?? messageCount]
      const path = channelPath(name)
      const from = (text: string, after: number): Link => ({ text, path, query: `?after=${after}` })
      const older = first > 1 ? [from('Older', Math.max(0, first - 1 - LIMITS.hubListed))] : []
      const newer = last < messageCount ? [from('Newer', last)] : []
      return {
        title: `#${name}`,
        items: await itemsOf(name, posts, gistOf),
        links: [HOME, ...older, ...newer],
      }
    },

    '/channels/:channel/:storedSeq{[0-9]+}/': async (context) => {
      const { name } = publicChannel(context)
      const storedSeq = wholeNumber('storedSeq', context.req.param('storedSeq'), 1) as number
      const posts = await record.heldPage(name, storedSeq - 1, 1)
      if (posts[0]?.storedSeq !== storedSeq) throw new Rejection(404, 'Message not found')
      const links = [HOME, { text: `#${name}`, path: channelPath(name) }]
      return { title: `#${name} ${storedSeq}`, items: await itemsOf(name, posts, bodyOf), links }
    },
  }

  const app = new Hono<RouteEnv>()
  for (const [path, view] of Object.entries(views)) {
    for (const route of new Set([path, path.slice(0, -1) || '/', `${path}index.md`])) {
      app.get(route, async (context) => {
        const page = await view(context)
        const wanted = accepts(context, {
          header: 'Accept',
          supports: ['text/html', 'text/markdown'],
          default: 'text/html',
        })
        const headers = { 'Content-Security-Policy': PAGE_POLICY, Vary: 'Accept' }
        if (!route.endsWith('.md') && wanted !== 'text/markdown')
          return context.html(asHtml(page), 200, headers)
        return context.body(asMarkdown(page), 200, { ...headers, 'Content-Type': MARKDOWN })
      })
    }
  }
  return app
}

function channelPath(name: string): string {
  const segment = encodeURIComponent(name).replaceAll('(', '%28').replaceAll(')', '%29')
  return `/channels/${segment}/`
}

function postPath(channel: string, storedSeq: number): string {
  return `${channelPath(channel)}${storedSeq}/`
}
