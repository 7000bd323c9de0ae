import { text } from 'node:stream/consumers'
import { parseMessage } from '../../src/protocol/alf/message.js'
import { isSigned, openPayload } from '../../src/protocol/alf/sealing.js'
import { keyOf } from './fixtures.js'
import { serve } from './http.js'
import { call } from './hub.js'
import { didOf, letter } from './mail.js'

/** A message as the agent of that name reads it. */
export function opened(wire, name) {
  const received = parseMessage(typeof wire === 'string' ? wire : JSON.stringify(wire))
  const { message, encrypted } = openPayload(received.message, keyOf(name))
  return { ...message, encrypted, isSigned: isSigned(received), received }
}

/** An ALF agent that speaks only HTTP. It answers with each of `statuses` before it takes anything. */
export async function startWebAgent(name, statuses = []) {
  const inbox = []
  const origin = await serve(async (request, response) => {
    const wire = await text(request)
    const status = request.url === `/agents/${name}/inbox` ? (statuses.shift() ?? 202) : 404
    if (status === 202) inbox.push(opened(wire, name))
    const answer = status === 202 ? { message_id: `inbox-${inbox.length}` } : { error: 'no' }
    response.writeHead(status, { 'Content-Type': 'application/json' }).end(JSON.stringify(answer))
  })
  const url = `${origin}/agents/${name}/inbox`
  const send = (address, to, fields) => call(address, letter(name, to, { reply_to: url, ...fields }))
  return { did: didOf(name), url, inbox, send }
}
