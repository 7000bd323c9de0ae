import { once } from 'node:events'
import { createServer } from 'node:http'
import { EventRepository } from '@nostr-relay/common'
import { NostrRelay } from '@nostr-relay/core'
import { Validator } from '@nostr-relay/validator'
import { onTestFinished } from 'vitest'
import { WebSocketServer } from 'ws'

/** Fewer than a bridge asks for, so that it has to page. */
const PAGE = 60

class Memory extends EventRepository {
  events = new Map()
  isSearchSupported = () => false
  destroy = async () => {}

  upsert(event) {
    const isDuplicate = this.events.has(event.id)
    this.events.set(event.id, event)
    return { isDuplicate }
  }

  find({ kinds, since = 0, until = Infinity, limit = PAGE, ids, ...tags }) {
    const hasTags = (event) =>
      Object.entries(tags).every(([name, values]) =>
        event.tags.some(([tag, value]) => `#${tag}` === name && values.includes(value)),
      )
    return [...this.events.values()]
      .filter((event) => (ids ? ids.includes(event.id) : kinds.includes(event.kind)) && hasTags(event))
      .filter(({ created_at }) => created_at >= since && created_at <= until)
      .sort((a, b) => b.created_at - a.created_at)
      .slice(0, Math.min(limit, PAGE))
  }
}

/**
 * The `@nostr-relay` relay, with its validator. It keeps a client's last 20 subscriptions.
 * `judge` may give a reason to refuse an event. `limitation` is stated by NIP-11. Like strfry, it hangs up
 * on a message of more than `frameBytes`. With `members`, it takes the `guarded` messages only from those
 * keys, once they authenticate.
 */
export async function startNostrRelay(
  judge = () => undefined,
  { limitation = undefined, frameBytes = Infinity, members = undefined, guarded = ['EVENT', 'REQ'] } = {},
) {
  const memory = new Memory()
  const options = {
    filterResultCacheTtl: 0,
    eventHandlingResultCacheTtl: 0,
    hostname: members && '127.0.0.1',
  }
  const relay = new NostrRelay(memory, options).register({
    beforeHandleEvent(event) {
      const message = judge(event)
      return { canHandle: !message, message }
    },
    handleMessage(context, [type, subject], next) {
      if (!members || members.includes(context.pubkey) || !guarded.includes(type)) return next()
      const said = context.pubkey ? 'restricted: members only' : 'auth-required: who are you?'
      context.sendMessage(type === 'REQ' ? ['CLOSED', subject, said] : ['OK', subject.id, false, said])
    },
  })
  const validator = new Validator({ maxContentLength: 1_000_000 })
  const seen = { connections: 0 }
  const web = createServer((request, response) => {
    const hasInfo = limitation && request.headers.accept === 'application/nostr+json'
    response.end(hasInfo ? JSON.stringify({ limitation }) : '<html>')
  })
  const server = new WebSocketServer({ server: web }).on('connection', (socket) => {
    seen.connections++
    relay.handleConnection(socket)
    socket.on('error', () => {}).on('close', () => relay.handleDisconnect(socket))
    socket.on('message', (data) =>
      data.length > frameBytes
        ? socket.terminate()
        : validator.validateIncomingMessage(data).then(
            (message) => relay.handleMessage(socket, message),
            (error) => socket.send(JSON.stringify(['NOTICE', error.message])),
          ),
    )
  })
  const hangUp = () => {
    for (const socket of server.clients) socket.terminate()
  }
  onTestFinished(() => {
    hangUp()
    web.close().closeAllConnections()
  })
  await once(web.listen(0, '127.0.0.1'), 'listening')
  const url = `ws://127.0.0.1:${web.address().port}`
  return { url, events: memory.events, seen, web, hangUp, publish: (event) => relay.handleEvent(event) }
}

export const payloadsOn = ({ events }) =>
  [...events.values()].map(({ content }) => JSON.parse(content).envelope.payload)
