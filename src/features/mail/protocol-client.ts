import { demandKeyOf } from '../../protocol/alf/did.js'
import { LIMITS } from '../../protocol/limits.js'
import { type Batch, type Header, MAIL_PROTOCOL, readBatch, writeBatch } from './batch.js'
import type { PostOffice } from './post-office.js'

export type Ask = (header: Header, messages?: string[]) => Promise<Batch>

/** Talks to an agent that is connected. Noise has proved that it holds the DID's key. */
export function exchange<Result>(
  office: PostOffice,
  did: string,
  talk: (ask: Ask) => Promise<Result>,
): Promise<Result> {
  return office.network.streams.open(demandKeyOf(did).peerId, MAIL_PROTOCOL, (frames) =>
    talk(async (header, messages) => {
      await writeBatch(frames, header, messages)
      const answer = await readBatch(frames)
      for (const text of answer.header.records ?? []) office.directory.offer(text)
      return answer
    }),
  )
}

/** The records of these agents, as many as are known and fit in a batch. */
export function recordsOf({ directory }: PostOffice, dids: string[]): string[] {
  return [...new Set(dids)].flatMap((did) => directory.textOf(did) ?? []).slice(0, LIMITS.mailBatchRecords)
}
