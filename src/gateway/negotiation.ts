// Answers a request with a page, in the form that the client asks for.
import { accepts } from 'hono/accepts'
import type { ContentfulStatusCode } from 'hono/utils/http-status'
import { asHtml, asMarkdown, HOME, type Link, PAGE_POLICY, type Page } from './page.js'
import type { RouteContext } from './request.js'

/** Under these paths, programs expect JSON whatever they accept. */
const API = /^\/(?:v1|api|agents|health|ping|\.well-known|[a-z2-7]{20}\/inbox)(?:\/|$)/

export interface Refusal {
  status: 400 | 404
  message: string
  links: Link[]
}

const NO_SUCH_PAGE: Refusal = { status: 404, message: 'This hub has no page at this address.', links: [] }

export function answerPage(
  context: RouteContext,
  page: Page,
  status: ContentfulStatusCode = 200,
): Response | Promise<Response> {
  const headers = { 'Content-Security-Policy': PAGE_POLICY, Vary: 'Accept' }
  if (wantedType(context, 'text/html') !== 'text/markdown') return context.html(asHtml(page), status, headers)
  return context.body(asMarkdown(page), status, {
    ...headers,
    'Content-Type': 'text/markdown; charset=utf-8',
  })
}

/** Undefined if the client should get JSON: on the API's paths, and where it asks for neither HTML nor Markdown. */
export function answerDeadLink(
  context: RouteContext,
  { status, message, links }: Refusal = NO_SUCH_PAGE,
): Response | Promise<Response> | undefined {
  const { method, path } = context.req
  if (!['GET', 'HEAD'].includes(method) || API.test(path) || !wantedType(context, '')) return undefined
  const title = status === 404 ? 'Not found' : 'This address is damaged'
  return answerPage(
    context,
    { title, links: [HOME, ...links], parts: [{ items: [], ifEmpty: message }] },
    status,
  )
}

function wantedType(context: RouteContext, otherwise: string): string {
  if (context.req.path.endsWith('/index.md')) return 'text/markdown'
  return accepts(context, { header: 'Accept', supports: ['text/html', 'text/markdown'], default: otherwise })
}
