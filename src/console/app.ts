// The console's routes. Pages are rendered here and link to each other by relative URLs, so none holds the token.

import { type Context, Hono } from 'hono'
import { bodyLimit } from 'hono/body-limit'
import { streamSSE } from 'hono/streaming'
import type { Link } from '../control/link.js'
import { RookeryError, reportOf } from '../protocol/errors.js'
import { LIMITS } from '../protocol/limits.js'
import { ASSETS } from './assets.js'
import { Colours } from './colours.js'
import { behind, lockedDown, loopbackOnly, proofOf, sameOrigin } from './guard.js'
import type { Action, View } from './section.js'
import { SECTIONS } from './sections.js'
import { fieldsOf, formIn, Submissions } from './submissions.js'
import { errorPage, sentenceOf } from './views/errors.js'
import { frame } from './views/frame.js'
import { type Visit, visit } from './visit.js'

const HEARTBEAT_MS = 5000
/** The least time between two events, so that a burst costs a few renderings. */
const PACE_MS = 250

type Status = 200 | 400 | 404 | 500

/** Every page's path begins with `token`. */
export function consoleApp(link: Link, token: string): Hono {
  const path = `/${token}/`
  const app = new Hono().use(lockedDown, loopbackOnly, sameOrigin)
  app.get('/proof', proofOf(token)).use(behind(token))
  const [colours, submissions] = [new Colours(), new Submissions()]
  const visitOf = (context: Context): Promise<Visit> => visit(link, context.req.query(), colours)

  async function render(context: Context, view: View, status: Status = 200): Promise<Response> {
    const here = await visitOf(context)
    return context.html(
      await frame(here, await view(here), await submissions.noticeOf(here.query.done)),
      status,
    )
  }

  /** The script posts forms itself, and gets JSON. So a page stays as it is when its form is refused. */
  async function fail(context: Context, error: unknown, form?: URLSearchParams): Promise<Response> {
    const { code, message } = reportOf(error)
    const status = code === 'internal' ? 500 : code === 'not_found' || code === 'unknown_channel' ? 404 : 400
    try {
      if (isFromScript(context))
        return context.json({ error: sentenceOf(await visitOf(context), message) }, status)
      return await render(context, async (here) => errorPage(here, message, form), status)
    } catch {
      return context.text(message, 503)
    }
  }

  async function submit(context: Context, name: string, act: Action): Promise<Response> {
    const form = formIn(await context.req.arrayBuffer())
    try {
      const next = path + (await submissions.submit(name, form, () => act(link, fieldsOf(form))))
      return isFromScript(context) ? context.json({ next }) : context.redirect(next, 303)
    } catch (error) {
      return fail(context, error, form)
    }
  }

  const onError = (context: Context): Response =>
    context.text(`A form can have ${LIMITS.formBytes} bytes.\n`, 413)
  const limited = bodyLimit({ maxSize: LIMITS.formBytes, onError })
  for (const { pages, actions = {}, downloads = {} } of SECTIONS) {
    for (const [name, view] of Object.entries(pages)) app.get(path + name, (context) => render(context, view))
    for (const [name, act] of Object.entries(actions))
      app.post(path + name, limited, (context) => submit(context, name, act))
    for (const [name, download] of Object.entries(downloads))
      app.get(path + name, async (context) => download(await visitOf(context)))
  }
  for (const [name, { type, read }] of Object.entries(ASSETS)) {
    app.get(path + name, async (context) =>
      context.body(await read(), 200, { 'Content-Type': `${type}; charset=utf-8` }),
    )
  }

  app.get(`${path}events`, (context) =>
    streamSSE(context, async (stream) => {
      const gone = new AbortController()
      stream.onAbort(() => gone.abort())
      try {
        for (let seen = await link.call('pulse', {}); ; await stream.sleep(PACE_MS)) {
          await stream.writeSSE({ data: String(seen) })
          seen = await link.call('pulse', { seen, waitMs: HEARTBEAT_MS }, gone.signal)
        }
      } catch {
        // The page has closed, or the node has stopped.
      }
    }),
  )

  app.get(`/${token}`, (context) => context.redirect(path))
  app.notFound((context) => fail(context, new RookeryError('not_found', 'There is no such page.')))
  app.onError((error, context) => fail(context, error))
  return app
}

function isFromScript(context: Context): boolean {
  return context.req.header('accept') === 'application/json'
}
