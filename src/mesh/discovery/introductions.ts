// A node asks a new peer for a few of its other peers, to have somewhere to turn if that one dies.
// The DHT finds them too, but only after some seconds, and only while a peer is left to ask.
import { once } from 'node:events'
import { z } from 'zod'
import type { Frames, StreamProtocol } from '../../core/network.js'
import { jsonIn } from '../../protocol/json.js'
import { dialableText } from '../addresses.js'
import type { Host } from '../host.js'
import { Streams } from '../streams.js'

const PROTOCOL: StreamProtocol = { id: '/rookery/introductions/1.0.0', frameBytes: 16_384 }
const MOST_PEERS = 4
const MOST_ADDRESSES = 4
const ADDRESS_LENGTH = 512
const IDENTIFY_MS = 10_000

const answerSchema = z
  .array(z.object({ peerId: z.string(), addresses: z.array(z.string()).max(MOST_ADDRESSES) }))
  .max(MOST_PEERS)

export interface Introduction {
  peerId: string
  addresses: string[]
}

export class Introductions {
  readonly #host: Host
  readonly #streams: Streams
  /** For each connected peer that has identified itself, whether it speaks this protocol. */
  readonly #speaks = new Map<string, boolean>()

  constructor(host: Host) {
    this.#host = host
    this.#streams = new Streams(host)
    host.addEventListener('peer:identify', ({ detail: { peerId, protocols } }) =>
      this.#speaks.set(peerId.toString(), protocols.includes(PROTOCOL.id)),
    )
    host.addEventListener('peer:disconnect', ({ detail }) => this.#speaks.delete(detail.toString()))
  }

  /** `candidates` gives the peers that may be named, the best first. */
  serve(candidates: () => Introduction[]): Promise<void> {
    return this.#streams.handle(PROTOCOL, async (frames: Frames) => {
      // So that of two nodes which arrive together, one is told of the other.
      await this.#untilIdentified(frames.peer)
      const others = candidates().filter(({ peerId }) => peerId !== frames.peer)
      const answer = others.slice(0, MOST_PEERS).map(({ peerId, addresses }) => ({
        peerId,
        addresses: addresses.filter(({ length }) => length <= ADDRESS_LENGTH).slice(0, MOST_ADDRESSES),
      }))
      await frames.write(JSON.stringify(answer))
    })
  }

  /** None from a stock peer, or from one that does not answer as it should. */
  async ask(peer: string): Promise<Introduction[]> {
    await this.#untilIdentified(peer)
    if (!this.#speaks.get(peer)) return []
    const answer = await this.#streams.open(peer, PROTOCOL, (frames) => frames.read()).catch(() => undefined)
    return (answerSchema.safeParse(answer && jsonIn(answer)).data ?? [])
      .map(({ peerId, addresses }) => ({
        peerId,
        addresses: addresses.flatMap((address) => dialableText(address, peerId) ?? []),
      }))
      .filter(({ addresses }) => addresses.length > 0)
  }

  async #untilIdentified(peer: string): Promise<void> {
    const signal = AbortSignal.timeout(IDENTIFY_MS)
    while (!this.#speaks.has(peer) && !signal.aborted)
      await once(this.#host, 'peer:identify', { signal }).catch(() => {})
  }
}
