// Serves the mail protocol to other nodes.

import { env } from '../../core/env.js'
import type { Frames } from '../../core/network.js'
import { keyOfDid } from '../../protocol/alf/did.js'
import { identityIn } from '../../protocol/identity.js'
import { LIMITS } from '../../protocol/limits.js'
import { type Batch, type Header, readBatch, writeBatch } from './batch.js'
import type { Dispatcher } from './dispatcher.js'
import type { Mailbox } from './mailbox.js'
import type { PostOffice } from './post-office.js'
import { recordsOf } from './protocol-client.js'

export class ProtocolHandler {
  readonly #office: PostOffice
  readonly #dispatcher: Dispatcher
  readonly #mailbox: Mailbox
  readonly #taking = new Set<Promise<unknown>>()
  #bufferedBytes = 0

  constructor(office: PostOffice, dispatcher: Dispatcher, mailbox: Mailbox) {
    this.#office = office
    this.#dispatcher = dispatcher
    this.#mailbox = mailbox
  }

  async serve(frames: Frames): Promise<void> {
    const peer = keyOfDid(identityIn(frames.peer)?.did)?.did
    if (!peer) throw new Error('mail needs an Ed25519 key')
    let bytes = 0
    const read = (): Promise<Batch> =>
      readBatch(frames, (more) => {
        bytes += more
        this.#bufferedBytes += more
        if (this.#bufferedBytes > LIMITS.inboundMailBytes)
          throw new Error('too much mail is arriving at once')
      })
    try {
      const request = await read()
      for (const text of request.header.records ?? []) this.#office.directory.offer(text)
      const { header, messages } = await this.#answer(peer, request, async (wanted) => {
        await writeBatch(frames, { wanted })
        return (await read()).messages
      })
      await writeBatch(frames, header, messages)
    } finally {
      this.#bufferedBytes -= bytes
    }
  }

  /** Resolves once the mail that is being taken now is stored, and its acknowledgements are queued. */
  async untilTaken(): Promise<void> {
    await Promise.allSettled(this.#taking)
  }

  #take(peer: string, messages: string[]): Promise<Batch> {
    const taking = this.#dispatcher.take(peer, messages).finally(() => this.#taking.delete(taking))
    this.#taking.add(taking)
    return taking
  }

  async #answer(
    peer: string,
    request: Batch,
    askFor: (wanted: number[]) => Promise<string[]>,
  ): Promise<Batch> {
    const { op, to = '', version = Infinity, digests = [] } = request.header
    const only = (header: Header): Batch => ({ header, messages: [] })
    const records = recordsOf(this.#office, [to])
    if (op === 'records') return only({ records, now: env.now() })
    if (op === 'lodge') {
      // Ours has our addresses. The peer's is newer than it knows, if its home was rebuilt.
      const both = recordsOf(this.#office, [this.#office.key.identity.did, peer])
      return only({ records: both, refusal: this.#mailbox.refusalFor(peer) })
    }
    if (version < (this.#office.directory.get(to)?.record.version ?? 0)) return only({ stale: true, records })
    if (op === 'deliver') return this.#take(peer, request.messages)
    if (op !== 'hold') throw new Error('no such request')

    const refusal = this.#mailbox.refusalFor(to)
    if (refusal) return only({ refusal })
    const wires = await askFor(
      [...digests.keys()].filter((index) => !this.#mailbox.holds(to, digests[index] as string)),
    )
    return only({ results: await Promise.all(wires.map((wire) => this.#mailbox.hold(to, wire, peer))) })
  }
}
