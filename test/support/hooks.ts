import { text } from 'node:stream/consumers'
import { keyOf, signed } from './fixtures.js'
import { serve } from './http.js'

export const fromEve = (message, channel = 'general') =>
  signed(keyOf('eve'), { channel, payload: { message } })

/** It answers the challenge, and each other hint with what `statusOf` gives. With no status it never answers. */
export async function startReceiver(statusOf = () => 204) {
  const calls = []
  const origin = await serve(async (request, response) => {
    const body = await text(request)
    const hint = JSON.parse(body)
    calls.push({ hint, body, headers: request.headers })
    if (hint.kind === 'verify')
      return response.end(JSON.stringify({ nonce: hint.nonce, hookId: hint.hookId }))
    const status = statusOf(hint)
    if (status) response.writeHead(status).end()
  })
  return {
    url: `${origin}/wake`,
    calls,
    hints: () => calls.map(({ hint }) => hint).filter(({ kind }) => kind !== 'verify'),
  }
}
