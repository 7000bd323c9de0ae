import type { NodeParts } from '../../core/parts.js'
import { demandKeyOf } from '../../protocol/alf/did.js'
import { type Batch, type Header, type Line, MAIL_PROTOCOL, readBatch, writeBatch } from './batch.js'

export type Ask = (header: Header, messages?: Line[]) => Promise<Batch>

type Parts = Pick<NodeParts, 'network' | 'directory'>

/** Makes requests of the mail protocol to connected agents. The connection has proved that each holds its DID's key. */
export class ProtocolClient {
  readonly #parts: Parts

  constructor(parts: Parts) {
    this.#parts = parts
  }

  /** Makes one request. Resolves to undefined if the stream fails. */
  ask(did: string, header: Header, messages?: Line[]): Promise<Batch | undefined> {
    return this.exchange(did, (ask) => ask(header, messages)).catch(() => undefined)
  }

  /** Makes several requests on one stream. Any records in the answers are offered to the directory. */
  exchange<Result>(did: string, talk: (ask: Ask) => Promise<Result>): Promise<Result> {
    const { network, directory } = this.#parts
    return network.streams.open(demandKeyOf(did).peerId, MAIL_PROTOCOL, (frames) =>
      talk(async (header, messages) => {
        await writeBatch(frames, header, messages)
        const answer = await readBatch(frames)
        for (const text of answer.header.records ?? []) directory.offer(text)
        return answer
      }),
    )
  }
}
