// What HTTP clients may ask of a node's mail: its card, and that it take a message.
import type { WebSocket } from 'ws'
import { parseMessage, type Received } from '../../../protocol/alf/message.js'
import { type MailRefusal, refuse } from '../../../protocol/alf/refusal.js'
import type { Card } from '../../../protocol/alf/types.js'
import { isRefusal } from '../../../protocol/errors.js'
import type { JsonObject } from '../../../protocol/json.js'
import type { MailParts } from '../parts.js'
import type { Caller } from './addresses.js'

export type Outcome = { accepted: JsonObject } | MailRefusal

/** `name` is what its deposits are counted under. */
export type Client = Caller & { name: string }

type Parts = Pick<MailParts, 'key' | 'directory' | 'settings' | 'dispatcher' | 'sockets' | 'relay'>

export class MailEndpoint {
  /** Set while the gateway is open. */
  origin: string | undefined
  readonly #parts: Parts

  constructor(parts: Parts) {
    this.#parts = parts
  }

  /** It names the DID, since a handle can change. */
  get inboxUrl(): string | undefined {
    return this.origin && `${this.origin}/agents/${this.#parts.key.identity.did}/inbox`
  }

  get offersRelay(): boolean {
    return this.#parts.relay.isOffered
  }

  answersTo(name: string): boolean {
    return name === this.#parts.key.identity.did || name.toLowerCase() === this.#parts.settings.current.handle
  }

  /** With the addresses for a client that dialled `origin`. They are not signed. */
  cardAt(origin: string): Card {
    const { directory, key } = this.#parts
    const card = directory.get(key.identity.did)?.record.card as Card
    const [inbox, health, self, ws] = ['inbox', 'health', 'card', 'ws'].map(
      (route) => `${origin}/agents/${card.handle}/${route}`,
    ) as [string, string, string, string]
    return {
      ...card,
      resolution: { ...card.resolution, endpoint: self },
      endpoints: { inbox, card: self, health, ws: ws.replace(/^http/, 'ws') },
    }
  }

  clientOf(alias: string): string | undefined {
    return this.#parts.relay.didOf(alias)
  }

  /** Resolves once it is on disk. With `heldFor`, it is for that client of the relay. */
  async take(wire: string, client: Client, heldFor?: string): Promise<Outcome> {
    const received = parseMessage(wire)
    if (isRefusal(received)) return received
    const { id, to } = received.message
    // Only the client can tell whether a name that is not a DID is its handle.
    if (heldFor && to !== heldFor && to.startsWith('did:'))
      return refuse('wrong_recipient', 'this alias is not that of its recipient')
    const { header } = await this.#parts.dispatcher.take(client.name, [received], { ...client, heldFor })
    return header.results?.[0] ?? { accepted: { message_id: id } }
  }

  async register(wire: string, client: Client, origin: string): Promise<Outcome> {
    const received = parseMessage(wire)
    if (isRefusal(received)) return received
    const result = await this.#parts.relay.register(received, origin, client)
    return isRefusal(result) ? result : { accepted: { message_id: received.message.id, ...result.grant } }
  }

  /** A stock agent that has a socket open sends everything on it, even what it addresses to `/api/register`. */
  accept(socket: WebSocket, { address }: Caller): void {
    const { sockets, relay } = this.#parts
    const register = async (received: Received): Promise<boolean> =>
      this.origin !== undefined &&
      relay.isOffered &&
      !isRefusal(await relay.register(received, this.origin, { address, isOnSocket: true }))
    sockets.accept(socket, { address, register })
  }
}
