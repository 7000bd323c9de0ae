import { once } from 'node:events'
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

/** The `@nostr-relay` relay, with its validator. `judge` may give a reason to refuse an event. */
export async function startNostrRelay(judge = () => undefined) {
  const memory = new Memory()
  const relay = new NostrRelay(memory, { filterResultCacheTtl: 0, eventHandlingResultCacheTtl: 0 }).register({
    beforeHandleEvent(event) {
      const message = judge(event)
      return { canHandle: !message, message }
    },
  })
  const validator = new Validator()
  const server = new WebSocketServer({ host: '127.0.0.1', port: 0 }).on('connection', (socket) => {
    relay.handleConnection(socket)
    socket.on('error', () => {}).on('close', () => relay.handleDisconnect(socket))
    socket.on('message', (data) =>
      validator.validateIncomingMessage(data).then(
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
    server.close()
  })
  await once(server, 'listening')
  const url = `ws://127.0.0.1:${server.address().port}`
  return { url, events: memory.events, hangUp, publish: (event) => relay.handleEvent(event) }
}
