// The console's routes. Pages are rendered here and link to each other by relative URLs, so none holds the token.

import { randomBytes } from 'node:crypto'
import { readFile } from 'node:fs/promises'
import { type Context, Hono } from 'hono'
import { bodyLimit } from 'hono/body-limit'
import { streamSSE } from 'hono/streaming'
import type { Link } from '../control/link.js'
import { RookeryError, reportOf } from '../protocol/errors.js'
import { decodeText } from '../protocol/json.js'
import { LIMITS } from '../protocol/limits.js'
import { ACTIONS } from './actions.js'
import { behind, lockedDown, loopbackOnly, sameOrigin } from './guard.js'
import { agentPage } from './views/agent.js'
import { channelPage, channelsPage, threadPage } from './views/channels.js'
import { devnetPage } from './views/devnet.js'
import { errorPage, frame } from './views/frame.js'
import { groupPage, groupsPage } from './views/groups.js'
import { inboxPage } from './views/inbox.js'
import { mailboxPage, mailPage } from './views/mail.js'
import { overviewPage } from './views/overview.js'
import { pollPage, pollsPage } from './views/polls.js'
import { boardPage, taskPage } from './views/tasks.js'
import { type View, visit } from './visit.js'

const HEARTBEAT_MS = 15_000
/** The least time between two events, so that a burst costs a few renderings. */
const PACE_MS = 250

const VIEWS: Record<string, View> = {
  '': overviewPage,
  inbox: inboxPage,
  channels: channelsPage,
  channel: channelPage,
  thread: threadPage,
  agent: agentPage,
  groups: groupsPage,
  group: groupPage,
  polls: pollsPage,
  poll: pollPage,
  tasks: boardPage,
  task: taskPage,
  mailbox: mailboxPage,
  mail: mailPage,
  devnet: devnetPage,
}

const ASSETS = { 'console.css': 'text/css', 'live.js': 'text/javascript', 'icon.svg': 'image/svg+xml' }

/** `URLSearchParams` would replace bytes that are not UTF-8, and the node would sign the replacement. */
function formIn(body: ArrayBuffer): URLSearchParams {
  try {
    const text = decodeText(new Uint8Array(body))
    decodeURIComponent(text)
    return new URLSearchParams(text)
  } catch {
    throw new RookeryError('malformed', 'The form is not URL-encoded UTF-8.')
  }
}

/** `path` leads to the first page, and holds a new token. */
export function consoleApp(link: Link): { app: Hono; path: string } {
  const token = randomBytes(24).toString('base64url')
  const path = `/${token}/`
  const app = new Hono().use(lockedDown, loopbackOnly, sameOrigin, behind(token))

  async function render(
    context: Context,
    view: View,
    status: 200 | 400 | 404 | 500 = 200,
  ): Promise<Response> {
    const here = await visit(link, context.req.query())
    return context.html(frame(here, await view(here)), status)
  }

  function fail(context: Context, error: unknown, typed?: string): Promise<Response> {
    const { code, message } = reportOf(error)
    const status = code === 'internal' ? 500 : code === 'not_found' || code === 'unknown_channel' ? 404 : 400
    return render(context, async () => errorPage(message, typed), status).catch(() =>
      context.text(message, 503),
    )
  }

  for (const [name, view] of Object.entries(VIEWS)) app.get(path + name, (context) => render(context, view))
  for (const [name, type] of Object.entries(ASSETS)) {
    app.get(path + name, async (context) =>
      context.body(await readFile(new URL(`browser/${name}`, import.meta.url), 'utf8'), 200, {
        'Content-Type': `${type}; charset=utf-8`,
      }),
    )
  }

  const onError = (context: Context): Response =>
    context.text(`A form can have ${LIMITS.formBytes} bytes.\n`, 413)
  for (const [name, act] of Object.entries(ACTIONS)) {
    app.post(path + name, bodyLimit({ maxSize: LIMITS.formBytes, onError }), async (context) => {
      const form = formIn(await context.req.arrayBuffer())
      // A browser sends every line break of a form as CRLF.
      const field = (name: string): string => form.get(name)?.replaceAll('\r\n', '\n') ?? ''
      return act(link, field).then(
        (next) => context.redirect(path + next, 303),
        (error) => fail(context, error, field('text')),
      )
    })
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
  return { app, path }
}
