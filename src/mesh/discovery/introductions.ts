// A node asks a new peer for a few of its other peers, to have somewhere to turn if that one dies.
// The DHT finds them too, but only after some seconds, and only while a peer is left to ask.
import { z } from 'zod'
import type { Frames, StreamProtocol } from '../../core/network.js'
import { jsonIn } from '../../protocol/json.js'
import { dialableText } from '../addresses.js'
import type { PeerProtocols } from '../connections.js'
import type { Streams } from '../streams.js'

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
  readonly #streams: Streams
  readonly #protocols: PeerProtocols

  constructor(streams: Streams, protocols: PeerProtocols) {
    this.#streams = streams
    this.#protocols = protocols
  }

  /** `candidates` gives the peers that may be named, the best first. */
  serve(candidates: () => Introduction[]): Promise<void> {
    return this.#streams.handle(PROTOCOL, async (frames: Frames) => {
      // By then the asker is in the peer book, so if two nodes arrive together, one is told of the other.
      await this.#protocols.of(frames.peer, IDENTIFY_MS)
      const others = candidates().filter(({ peerId }) => peerId !== frames.peer)
      const answer = others.slice(0, MOST_PEERS).map(({ peerId, addresses }) => ({
        peerId,
        addresses: addresses.filter(({ length }) => length <= ADDRESS_LENGTH).slice(0, MOST_ADDRESSES),
      }))
      await frames.write(JSON.stringify(answer))
    })
  }

  /** The list is empty if the peer does not speak this protocol, or its answer is malformed. */
  async ask(peer: string): Promise<Introduction[]> {
    if (!(await this.#protocols.of(peer, IDENTIFY_MS))?.includes(PROTOCOL.id)) return []
    const answer = await this.#streams.open(peer, PROTOCOL, (frames) => frames.read()).catch(() => undefined)
    return (answerSchema.safeParse(answer && jsonIn(answer)).data ?? [])
      .map(({ peerId, addresses }) => ({
        peerId,
        addresses: addresses.flatMap((address) => dialableText(address, peerId) ?? []),
      }))
      .filter(({ addresses }) => addresses.length > 0)
  }
}
