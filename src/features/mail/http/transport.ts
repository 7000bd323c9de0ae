// Takes the outbox's mail to agents that are reached by HTTP or WebSocket. There ALF has no signed
// acknowledgement: a mail is delivered when the other end takes it.

import type { Core } from '../../../core/core.js'
import { env } from '../../../core/env.js'
import { membersOf, troubleOf } from '../../../core/http/outbound.js'
import { refusalSchema } from '../../../protocol/alf/acknowledgement.js'
import { isAboutTime, isPassing, type MailRefusal } from '../../../protocol/alf/refusal.js'
import { sealNew } from '../../../protocol/alf/sealing.js'
import { LIMITS } from '../../../protocol/limits.js'
import type { Outgoing } from '../outbox.js'
import type { MailParts } from '../parts.js'
import { call, type Target } from './call.js'
import type { MailSocket } from './socket.js'

interface Loaded {
  item: Outgoing
  wire: string
  isOurs: boolean
}

type Parts = Pick<Core, 'key' | 'directory' | 'alfNetwork'> &
  Pick<MailParts, 'stopping' | 'settings' | 'outbox' | 'addresses' | 'sockets' | 'relay'>

export class HttpTransport {
  readonly #parts: Parts

  constructor(parts: Parts) {
    this.#parts = parts
  }

  knows(did: string): boolean {
    return this.#parts.sockets.of(did).length + this.#parts.addresses.targetsOf(did).length > 0
  }

  /** Tries each trusted socket, then each URL, then the other sockets. False if no way was open. */
  async send(stop: string, items: Outgoing[]): Promise<boolean> {
    const { outbox, addresses, sockets } = this.#parts
    const left = (): Outgoing[] => items.filter(({ key }) => outbox.queue.get(key))
    const attempt = (where: string, work: (messages: Loaded[]) => Promise<void>): Promise<boolean> =>
      this.#load(left())
        .then(work)
        .then(
          () => true,
          (error) => {
            const message = `Cannot reach ${where}: ${troubleOf(error)}.`
            outbox.noteObstacle(left(), 'unreachable', message)
            return false
          },
        )
    const overSocket = (socket: MailSocket): Promise<boolean> =>
      attempt(stop, (messages) => this.#push(socket, stop, messages))

    for (const socket of sockets.of(stop))
      if (this.#isTrusted(socket, stop) && (await overSocket(socket))) return true
    const targets = addresses.targetsOf(stop)
    for (const target of targets) {
      const isLast = target === targets.at(-1) && !this.#hasOtherWay(stop)
      const sending = async (messages: Loaded[]): Promise<void> =>
        target.url.protocol.startsWith('ws')
          ? this.#push(await sockets.dial(target.url, stop), stop, messages)
          : this.#post(target, stop, messages, isLast)
      if (await attempt(target.url.href, sending)) return true
    }
    // A trusted socket that has opened meanwhile has asked for a round of its own.
    const others = sockets.of(stop).filter((socket) => !this.#isTrusted(socket, stop))
    const pushed = await Promise.all(others.map(overSocket))
    return others.some(({ isProven }, index) => isProven && pushed[index])
  }

  /**
   * Whether mail that this socket takes has reached its agent. A Rookery node answers a challenge by
   * itself, so one that is known as such gets a challenge whatever the setting says.
   */
  #isTrusted(socket: MailSocket, did: string): boolean {
    const { trustHandshake } = this.#parts.settings.current
    if (socket.isProven) return true
    const isAllowed = Array.isArray(trustHandshake) ? trustHandshake.includes(did) : trustHandshake
    return isAllowed && !this.#parts.directory.get(did) && !this.#parts.relay.isRookeryNode(did)
  }

  /** Whether an agent is on the mesh, has a socket open, or is likely to open one again. */
  #hasOtherWay(did: string): boolean {
    const { directory, sockets, addresses } = this.#parts
    return Boolean(directory.get(did)) || sockets.of(did).length > 0 || addresses.wroteOnSocket(did)
  }

  /** Reads the items to send. Acknowledgements travel only on the mesh, and nothing is relayed twice. */
  async #load(items: Outgoing[]): Promise<Loaded[]> {
    const { outbox, addresses } = this.#parts
    const messages: Loaded[] = []
    for (const { item, wire } of await outbox.queue.withWires(items)) {
      if (item.own) messages.push({ item, wire, isOurs: true })
      else if (addresses.nameFor(item.stop, item.digest)) await outbox.taken(item)
      else if (item.depositor) messages.push({ item, wire, isOurs: item.isNotice === true })
    }
    return messages
  }

  /** With `isLast` there is no other way to try, so even "no such inbox" is final. */
  async #post(target: Target, stop: string, messages: Loaded[], isLast: boolean): Promise<void> {
    const { outbox, addresses, relay } = this.#parts
    for (const { item, wire, isOurs } of messages) {
      const { status, body } = await call(target, wire, this.#parts.stopping)
      const { message_id: name, error, reason } = membersOf(body)
      if (status >= 200 && status < 300) {
        await this.#taken(item, stop, 'http', name)
        continue
      }
      const message = typeof error === 'string' ? `${status}, ${error}` : String(status)
      const refusal: MailRefusal = refusalSchema.parse({ reason, status, message })
      // A stock agent names an inbox in `reply_to` even if that is closed to this node, and then answers 403.
      const isClosed = status === 404 || (status === 403 && target.mayDial && reason === undefined)
      if (isPassing(refusal) || (isClosed && !isLast)) throw new Error(`it answered ${refusal.message}`)
      const isFinal = !isAboutTime(refusal)
      if (isFinal && status === 404) await addresses.withdraw(stop, target.url)
      if (isFinal && !isOurs)
        await relay.bounce(wire, `${stop} refused it: ${refusal.message}`, { address: item.senderAddress })
      await outbox.refused(item, target.url.href, refusal)
    }
  }

  /** A socket that is not trusted may be anyone's. It is shown only ciphertext, and the mail is kept. */
  async #push(socket: MailSocket, stop: string, messages: Loaded[]): Promise<void> {
    if (messages.length === 0) return
    if (!this.#isTrusted(socket, stop)) await socket.challenge()
    const isTrusted = this.#isTrusted(socket, stop)
    const { takesRelayed, shown } = socket
    const due = messages.filter(
      ({ item, isOurs }) => !shown.has(item.digest) && (isTrusted || !isOurs || item.level >= 2),
    )
    await socket.send(
      due.map(({ wire, isOurs }) => (isOurs || takesRelayed ? wire : this.#wrapped(wire, stop))),
    )
    if (isTrusted) {
      const taken = messages.filter(({ item }) => !this.#parts.outbox.deferred.delete(item))
      await Promise.all(taken.map(({ item }) => this.#taken(item, stop, 'websocket')))
      return
    }
    for (const { item } of due) shown.add(item.digest)
    const message = `${stop} has a socket open, and has not answered its challenge. For a stock ALF agent, see the setting trustHandshake.`
    const items = messages.map(({ item }) => item)
    this.#parts.outbox.noteObstacle(items, 'unreachable', message)
  }

  /** A stock client hangs up on a message that is not from the server. */
  #wrapped(wire: string, to: string): string {
    const { key, alfNetwork: network } = this.#parts
    const payload = { content: JSON.parse(wire), meta: { wrapper: 'forward' } }
    return sealNew({ network, to }, payload, 2, key, env.now()).wire
  }

  #taken(item: Outgoing, stop: string, transport: 'http' | 'websocket', name?: unknown): Promise<void> {
    const { outbox, addresses } = this.#parts
    const alias = item.own ? name : item.digest
    const isNew =
      typeof alias === 'string' && alias.length <= LIMITS.idLength && (!item.own || alias !== item.key)
    return outbox.handedOver(item, transport, isNew ? [addresses.naming(stop, alias, item.key)] : [])
  }
}
