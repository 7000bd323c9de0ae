// The hub's channels: their list, their messages, and those as a stream of events.
import { Hono } from 'hono'
import { streamSSE } from 'hono/streaming'
import { takesPlaintext } from '../features/hub/catalog.js'
import type { Hub } from '../features/hub/hub.js'
import type { HubEnvelope } from '../features/hub/record-index.js'
import { Rejection } from '../features/hub/rejection.js'
import { LIMITS } from '../protocol/limits.js'
import { answerPost, channelOf, type RouteContext, type RouteEnv, wholeNumber } from './request.js'

const PING_MS = 15_000
/** A stream ends after this long, and its client comes back with the last id that it saw. */
const ROTATE_MS = 50_000

export function channelRoutes(hub: Hub): Hono<RouteEnv> {
  const { catalog, record, sequencer } = hub

  /** False if the client has gone, as all do when the node stops. */
  async function waitBeyond(context: RouteContext, after: number, ms: number): Promise<boolean> {
    await record.untilBeyond(channelOf(context), after, { ms, signal: context.req.raw.signal })
    return !context.env.incoming.socket.destroyed
  }

  /**
   * The SDK's vault reader refuses a whole page for one envelope that it cannot decrypt, so an encrypted
   * channel's pages leave placeholders out. A subscriber asks for one number at a time, and needs them.
   */
  function pageOf(channel: string, after: number | undefined, limit: number): Promise<HubEnvelope[]> {
    const found = catalog.find(channel)
    return found && !takesPlaintext(found) && limit > 1
      ? record.heldPage(channel, after, limit)
      : record.page(channel, after, limit)
  }

  return new Hono<RouteEnv>()
    .get('/', (context) => context.json({ channels: catalog.list() }))
    .post('/', (context) =>
      answerPost(context, async (body) => ({ success: true, channel: await catalog.create(body) })),
    )
    .get('/:channel', (context) => {
      const channel = catalog.find(channelOf(context))
      if (!channel) throw new Rejection(404, 'Channel not found')
      return context.json({ channel })
    })
    .get('/:channel/messages', async (context) => {
      const channel = channelOf(context)
      const after = wholeNumber('after', context.req.query('after'))
      const limit = wholeNumber('limit', context.req.query('limit'), 1, 200) ?? 50
      await hub.fetchIfPrivate(channel)
      const waitMs = Math.min(Number(context.req.query('wait')) * 1000, LIMITS.hubWaitMs)
      const tip = record.tipOf(channel)
      let messages = await pageOf(channel, after, limit)
      if (messages.length === 0 && after !== undefined && waitMs > 0) {
        if (!(await waitBeyond(context, Math.max(after, tip), waitMs))) return context.body(null)
        messages = await pageOf(channel, after, limit)
      }
      return context.json({ channel, messages, count: messages.length })
    })
    .post('/:channel/messages', (context) =>
      answerPost(context, async (body) => ({
        success: true,
        ...(await sequencer.post(channelOf(context), body)),
      })),
    )
    .get('/:channel/stream', async (context) => {
      const channel = channelOf(context)
      const given = context.req.query('after') ?? context.req.header('last-event-id')
      await hub.fetchIfPrivate(channel)
      let after = wholeNumber('after', given) ?? record.tipOf(channel)
      const endsAt = Date.now() + ROTATE_MS

      return streamSSE(context, async (stream) => {
        await stream.write('retry: 2000\n\n')
        while (Date.now() < endsAt) {
          if (!(await waitBeyond(context, after, Math.min(PING_MS, endsAt - Date.now())))) return
          const page = await record.page(channel, after, LIMITS.hubStreamEntries)
          if (page.length === 0) await stream.write(': ping\n\n')
          for (const envelope of page) {
            after = envelope.storedSeq
            await stream.write(`id: ${after}\nevent: envelope\ndata: ${JSON.stringify(envelope)}\n\n`)
          }
        }
        await stream.write('event: rotate\ndata: {"reconnect":true}\n\n')
      })
    })
}
