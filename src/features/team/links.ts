// A link to each other member: one stream on which this node sends, and one on which that member does.
// A message is lost if its link is down, so whatever matters is sent again.
import { Backoff } from '../../core/async/retry.js'
import { Waiter } from '../../core/async/waiter.js'
import type { Frames, Network, StreamProtocol } from '../../core/network.js'
import { identityOf } from '../../protocol/identity.js'
import { jsonIn } from '../../protocol/json.js'
import { LIMITS } from '../../protocol/limits.js'
import { type Message, messageSchema } from './messages.js'

/** The side that did not open it writes one frame, to say that the other is a member. Then each frame is an array of messages. */
export const LINK_PROTOCOL: StreamProtocol = {
  id: '/rookery/team/link/1.0.0',
  frameBytes: LIMITS.teamFrameBytes,
}

export interface LinkListener {
  addressesOf(key: string): string[]
  /** This node can now send to that member. */
  onUp(key: string): void
  /** That member's own stream has ended. */
  onDown(key: string): void
  onMessage(key: string, message: Message): void
  /** The member is connected, but treats this node as a stranger. */
  onRefused(key: string): Promise<void>
}

interface Link {
  key: string
  peerId: string
  ended: AbortController
  /** Undefined while the link is down. */
  unsent: string[] | undefined
  unsentLength: number
  /** Counts the reasons to try it again at once. */
  chances: number
  outbound?: Frames
  inbound?: Frames
}

export class Links {
  readonly #network: Network
  readonly #listener: LinkListener
  readonly #links = new Map<string, Link>()
  readonly #changes = new Waiter()

  constructor(network: Network, listener: LinkListener) {
    this.#network = network
    this.#listener = listener
  }

  /** Keeps a link to each of these members, and to no other. */
  keepTo(keys: string[]): void {
    for (const link of this.#links.values()) {
      if (keys.includes(link.key)) continue
      this.#links.delete(link.key)
      link.ended.abort()
      link.inbound?.abort(new Error('the link is closed'))
    }
    for (const key of keys.filter((each) => !this.#links.has(each))) {
      const { peerId } = identityOf(key)
      const link = {
        key,
        peerId,
        ended: new AbortController(),
        unsent: undefined,
        unsentLength: 0,
        chances: 0,
      }
      this.#links.set(key, link)
      // It rejects only once the link is closed.
      this.#keep(link).catch(() => {})
    }
  }

  isUp(key: string): boolean {
    return this.#links.get(key)?.unsent !== undefined
  }

  send(key: string, message: Message): void {
    const link = this.#links.get(key)
    if (!link?.unsent) return
    const text = JSON.stringify(message)
    link.unsentLength += text.length
    link.unsent.push(text)
    if (link.unsentLength > LIMITS.teamUnsentBytes) this.#break(link)
    this.#changes.notify(key)
  }

  sendToAll(message: Message): void {
    for (const key of this.#links.keys()) this.send(key, message)
  }

  /** The member has connected or left, or has new addresses. */
  retry(key: string): void {
    const link = this.#links.get(key)
    if (!link) return
    link.chances++
    if (!this.#network.isConnected(link.peerId)) this.#break(link)
    this.#changes.notify(key)
  }

  /** Reads a member's stream until it ends. */
  async serve(frames: Frames, key: string): Promise<void> {
    const link = this.#links.get(key)
    if (!link) return
    link.inbound?.abort(new Error('a newer stream has come'))
    link.inbound = frames
    this.retry(key)
    try {
      await frames.write('{}')
      for (;;) {
        const messages = jsonIn(await frames.read())
        for (const each of Array.isArray(messages) ? messages : []) {
          const message = messageSchema.safeParse(each).data
          if (message && !link.ended.signal.aborted) this.#listener.onMessage(key, message)
        }
      }
    } finally {
      if (link.inbound === frames) {
        link.inbound = undefined
        this.#listener.onDown(key)
      }
    }
  }

  async #keep(link: Link): Promise<never> {
    const { key, peerId, ended } = link
    const backoff = new Backoff(100, 20_000)
    for (;;) {
      const { chances } = link
      if (!this.#network.isConnected(peerId)) void this.#network.dial(peerId, this.#listener.addressesOf(key))
      else if (await this.#talk(link)) backoff.reset()
      else if (!ended.signal.aborted) await this.#listener.onRefused(key)
      const wait = { ms: backoff.nextMs(), key, signal: ended.signal }
      await this.#changes.until(() => link.chances !== chances, Boolean, wait)
    }
  }

  /** Sends until the stream fails. Resolves to whether the member took it. */
  async #talk(link: Link): Promise<boolean> {
    const { key, peerId, ended } = link
    let wasTaken = false
    const talk = async (frames: Frames): Promise<void> => {
      link.outbound = frames
      await frames.read()
      wasTaken = true
      const unsent: string[] = []
      Object.assign(link, { unsent, unsentLength: 0 })
      this.#listener.onUp(key)
      while (link.unsent === unsent) {
        if (unsent.length > 0) await frames.write(`[${this.#takeFrame(link, unsent).join()}]`)
        else
          await this.#changes.until(() => link.unsent?.length !== 0, Boolean, { key, signal: ended.signal })
      }
    }
    await this.#network.streams.open(peerId, LINK_PROTOCOL, talk, ended.signal).catch(() => {})
    link.unsent = link.outbound = undefined
    return wasTaken
  }

  #takeFrame(link: Link, unsent: string[]): string[] {
    let length = 0
    const last = unsent.findIndex((text) => {
      length += text.length
      return length > LIMITS.blockBytes
    })
    link.unsentLength -= length
    return unsent.splice(0, last === -1 ? unsent.length : last + 1)
  }

  #break(link: Link): void {
    link.unsent = undefined
    link.outbound?.abort(new Error('the link is broken'))
  }
}
