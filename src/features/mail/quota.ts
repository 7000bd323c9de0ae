import { type MailRefusal, refuse } from '../../protocol/alf/refusal.js'
import { LIMITS } from '../../protocol/limits.js'
import type { Quota } from '../../store/quota.js'

/** A message that this node carries for others. */
export interface Load {
  stop: string
  /** Who left it here: a peer's DID, or the name of an HTTP client. */
  depositor: string
  bytes: number
}

/** Limits what a node holds as a mailbox and as a relay. One depositor can fill only half of an agent's share. */
export class MailboxQuota {
  readonly #used = new Map<string, { messages: number; bytes: number }>()
  readonly #ofStore: Quota

  constructor(ofStore: Quota) {
    this.#ofStore = ofStore
  }

  count(load: Load, sign: 1 | -1): void {
    for (const { name } of sharesOf(load)) {
      const { messages, bytes } = this.#used.get(name) ?? { messages: 0, bytes: 0 }
      if (messages + sign === 0) this.#used.delete(name)
      else this.#used.set(name, { messages: messages + sign, bytes: bytes + sign * load.bytes })
    }
  }

  refusalOf(load: Load): MailRefusal | undefined {
    const isFull = sharesOf(load).some(({ name, messages, bytes }) => {
      const used = this.#used.get(name) ?? { messages: 0, bytes: 0 }
      return used.messages >= messages || used.bytes + load.bytes > bytes
    })
    const hasRoom = !isFull && this.#ofStore.hasRoomForStranger(load.bytes)
    return hasRoom ? undefined : refuse('busy', `it has no room for more mail to ${load.stop}`)
  }
}

function sharesOf({ stop, depositor }: Load): { name: string; messages: number; bytes: number }[] {
  const { carriedMessagesPerAgent: messages, carriedBytesPerAgent: bytes } = LIMITS
  return [
    { name: '', messages: LIMITS.carriedMessages, bytes: LIMITS.carriedBytes },
    { name: stop, messages, bytes },
    { name: `${stop} ${depositor}`, messages: messages / 2, bytes: bytes / 2 },
  ]
}
