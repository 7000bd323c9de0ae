// Serves the mail protocol to other nodes.

import { env } from '../../core/env.js'
import type { Frames } from '../../core/network.js'
import { keyOfDid } from '../../protocol/alf/did.js'
import { identityIn } from '../../protocol/identity.js'
import { LIMITS } from '../../protocol/limits.js'
import { type Batch, type Header, readBatch, recordsOf, writeBatch } from './batch.js'
import type { MailParts } from './parts.js'

type Parts = Pick<MailParts, 'key' | 'directory' | 'dispatcher' | 'mailbox'>

export class ProtocolHandler {
  readonly #parts: Parts
  readonly #taking = new Set<Promise<unknown>>()
  #bufferedBytes = 0

  constructor(parts: Parts) {
    this.#parts = parts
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
      for (const text of request.header.records ?? []) this.#parts.directory.offer(text)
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
    const taking = this.#parts.dispatcher.take(peer, messages).finally(() => this.#taking.delete(taking))
    this.#taking.add(taking)
    return taking
  }

  async #answer(
    peer: string,
    request: Batch,
    askFor: (wanted: number[]) => Promise<string[]>,
  ): Promise<Batch> {
    const { key, directory, mailbox } = this.#parts
    const { op, to = '', version = Infinity, digests = [] } = request.header
    const only = (header: Header): Batch => ({ header, messages: [] })
    const records = recordsOf(directory, [to])
    const isStale = version < (directory.get(to)?.record.version ?? 0)
    if (op === 'records')
      return only({ records: isStale || version === Infinity ? records : [], now: env.now() })
    if (op === 'lodge') {
      // The peer needs our record for its addresses. If its home was rebuilt, we may also have a newer one of its own.
      const both = recordsOf(directory, [key.identity.did, peer])
      return only({ records: both, refusal: mailbox.refusalFor(peer) })
    }
    if (isStale) return only({ stale: true, records })
    if (op === 'deliver') return this.#take(peer, request.messages)
    if (op !== 'hold') throw new Error('no such request')

    const refusal = mailbox.refusalFor(to)
    if (refusal) return only({ refusal })
    const wires = await askFor(
      [...digests.keys()].filter((index) => !mailbox.holds(to, digests[index] as string)),
    )
    return only({ results: await Promise.all(wires.map((wire) => mailbox.hold(to, wire, peer))) })
  }
}
