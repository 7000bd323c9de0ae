// The hub's channels: their list, their messages, and those as a stream of events.
import { Hono } from 'hono'
import { streamSSE } from 'hono/streaming'
import type { Hub } from '../node/hub/hub.js'
import { Rejection } from '../node/hub/rejection.js'
import { within } from '../node/within.js'
import { LIMITS } from '../protocol/limits.js'
import { channelOf, type Env, posted, type Request, wholeNumber } from './request.js'

const PING_MS = 15_000
/** A stream ends after this long, and its client comes back with the last id that it saw. */
const ROTATE_MS = 50_000

export function channelRoutes(hub: Hub): Hono<Env> {
  const { catalog, record, gate } = hub

  /** False if the client has gone, as all do when the node stops. */
  async function waitBeyond(request: Request, after: number, ms: number): Promise<boolean> {
    await within(ms, request.req.raw.signal, (signal) =>
      record.untilBeyond(channelOf(request), after, signal),
    )
    return !request.env.incoming.socket.destroyed
  }

  return new Hono<Env>()
    .get('/', (request) => request.json({ channels: catalog.list() }))
    .post('/', (request) =>
      posted(request, async (body) => ({ success: true, channel: await catalog.create(body) })),
    )
    .get('/:channel', (request) => {
      const channel = catalog.find(channelOf(request))
      if (!channel) throw new Rejection(404, 'Channel not found')
      return request.json({ channel })
    })
    .get('/:channel/messages', async (request) => {
      const channel = channelOf(request)
      const after = wholeNumber('after', request.req.query('after'))
      const limit = wholeNumber('limit', request.req.query('limit'), 1, 200) ?? 50
      await hub.seek(channel)
      const waitMs = Math.min(Number(request.req.query('wait')) * 1000, LIMITS.hubWaitMs)
      if (after !== undefined && waitMs > 0 && !(await waitBeyond(request, after, waitMs)))
        return request.body(null)
      const messages = await record.page(channel, after, limit)
      return request.json({ channel, messages, count: messages.length })
    })
    .post('/:channel/messages', (request) =>
      posted(request, async (body) => ({ success: true, ...(await gate.post(channelOf(request), body)) })),
    )
    .get('/:channel/stream', async (request) => {
      const channel = channelOf(request)
      const given = request.req.query('after') ?? request.req.header('last-event-id')
      await hub.seek(channel)
      let after = wholeNumber('after', given) ?? record.tipOf(channel)
      const endsAt = Date.now() + ROTATE_MS

      return streamSSE(request, async (stream) => {
        await stream.write('retry: 2000\n\n')
        while (Date.now() < endsAt) {
          if (!(await waitBeyond(request, after, Math.min(PING_MS, endsAt - Date.now())))) return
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
