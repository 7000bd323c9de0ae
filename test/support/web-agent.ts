import { once } from 'node:events'
import { text } from 'node:stream/consumers'
import { signCard } from '../../src/protocol/alf/card.js'
import { authFrame } from '../../src/protocol/alf/handshake.js'
import { parseMessage } from '../../src/protocol/alf/message.js'
import { isSigned, openPayload } from '../../src/protocol/alf/sealing.js'
import { keyOf } from './fixtures.js'
import { serve } from './http.js'
import { call, socketTo } from './hub.js'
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

/**
 * Behaves as an agent of the ALF reference runtime 0.4.2 does. It stores every copy of a message, under
 * a row id of its own. It sends only text, at level 1, with `meta.card` and no owner's proof, and on its
 * socket if one is open. With `isClosed`, its inbox answers 403, though its mail still names that inbox.
 */
export async function startStockAgent(name, { attestations = [], isClosed = false } = {}) {
  const rows = []
  const requests = []
  const store = (wire) => rows.push({ ...opened(wire, name), rowId: `row-${rows.length}` })
  const origin = await serve(async (request, response) => {
    const answer = (status, body) => response.writeHead(status).end(JSON.stringify(body))
    requests.push(request.url)
    if (isClosed) return answer(403, { error: 'agent not accepting messages' })
    if (request.url === `/agents/${name}/card`) {
      const card = signCard({ handle: name, description: '', attestations, policies: [] }, keyOf(name), 0)
      return answer(200, { ...card, endpoints: { inbox: url, card: cardUrl } })
    }
    if (request.url !== `/agents/${name}/inbox`) return answer(404, { error: 'Agent not found' })
    store(await text(request))
    return answer(202, { message_id: rows.at(-1).rowId })
  })
  const [url, cardUrl] = ['inbox', 'card'].map((route) => `${origin}/agents/${name}/${route}`)
  let socket = null

  /** Resolves to the HTTP answer, unless it went on the socket. */
  async function send(address, to, content, payload = {}) {
    const fields = { to, level: 1, reply_to: url, meta: { card: cardUrl }, payload: { content, ...payload } }
    const wire = letter(name, name, fields)
    if (!socket) return call(address, wire)
    socket.send(wire)
    socket.ping()
    await once(socket, 'pong')
  }
  async function disconnect() {
    socket?.close()
    await socket?.closed
    socket = null
  }
  return {
    did: didOf(name),
    url,
    cardUrl,
    rows,
    requests,
    send,
    disconnect,
    contents: () => rows.map(({ payload }) => payload.content),
    reply: ({ from, reply_to, rowId, payload }, content) =>
      send(reply_to, from, content, { parent_id: rowId, thread_id: payload.thread_id ?? rowId }),
    async connect({ origin: hub, identity }) {
      await disconnect()
      socket = await socketTo(`${hub}/agents/${identity.did}/ws`)
      socket.on('message', (data) => JSON.parse(data).type === 'auth_result' || store(String(data)))
      socket.send(JSON.stringify(authFrame(keyOf(name), Date.now())))
      await once(socket, 'message')
    },
  }
}
