// Who may use the console. The token is the first segment of every path: a cookie would also be sent to
// whatever else listens on this machine, and by pages that are not ours.
import { createHmac } from 'node:crypto'
import type { Handler, MiddlewareHandler } from 'hono'
import { secureHeaders } from 'hono/secure-headers'
import { timingSafeEqual } from 'hono/utils/buffer'

const SELF = ["'self'"]
const NONE = ["'none'"]

/** A page whose name was pointed at loopback still sends its own name as the host. */
export const loopbackOnly: MiddlewareHandler = async (context, next) =>
  /^(?:127(?:\.\d+){3}|localhost|\[::1\])(?::\d+)?$/i.test(context.req.header('host') ?? '')
    ? next()
    : context.text('This server answers only to localhost and loopback addresses.\n', 403)

/** A browser names the origin of every form that it posts. */
export const sameOrigin: MiddlewareHandler = async (context, next) => {
  const origin = context.req.header('origin')
  const isRead = context.req.method === 'GET' || context.req.method === 'HEAD'
  const isAllowed = origin === undefined ? isRead : origin === `http://${context.req.header('host')}`
  return isAllowed ? next() : context.text('Only the console’s own pages may do this.\n', 403)
}

export function behind(token: string): MiddlewareHandler {
  return async (context, next) => {
    context.header('Cache-Control', 'no-store')
    return (await timingSafeEqual(context.req.path.split('/')[1] ?? '', token))
      ? next()
      : context.text('This address lacks the token, or has an old one. Run "rookery console".\n', 401)
  }
}

/**
 * While the node is stopped, another program could take its port. So a page that has lost the node sends its token again
 * only to a server that shows that it knows it already.
 */
export function proofOf(token: string): Handler {
  return (context) =>
    context.text(
      createHmac('sha256', token)
        .update(context.req.query('challenge') ?? '')
        .digest('base64'),
    )
}

/** Even markup that got past escaping could run nothing and load nothing. */
export const lockedDown: MiddlewareHandler = secureHeaders({
  contentSecurityPolicy: {
    defaultSrc: NONE,
    scriptSrc: SELF,
    styleSrc: SELF,
    imgSrc: SELF,
    connectSrc: SELF,
    formAction: SELF,
    baseUri: NONE,
    frameAncestors: NONE,
  },
  // Under `no-referrer`, a browser posts forms with the origin `null`.
  referrerPolicy: 'same-origin',
  strictTransportSecurity: false,
})
