// Gives the record to a member that asks for it: the blocks after its own, or a snapshot if those are no longer kept.
import { z } from 'zod'
import type { Frames, StreamProtocol } from '../../../core/network.js'
import { jsonIn } from '../../../protocol/json.js'
import { LIMITS } from '../../../protocol/limits.js'
import { countSchema, type Header } from '../../../protocol/record/block.js'
import { lastOf, type Run } from '../../../protocol/record/replica.js'
import { openingParts, type Part, partsOfRuns } from '../../../protocol/record/transfer.js'
import type { Copy } from './copy.js'

/** Each frame is one part of `protocol/record/transfer.ts`, and the last is `null`. */
export const RECORD_PROTOCOL: StreamProtocol = {
  id: '/rookery/team/record/1.0.0',
  frameBytes: LIMITS.teamFrameBytes,
}

/** An empty part is sent this often, so that the stream is not taken for dead. */
const KEEP_ALIVE_MS = 10_000

const askSchema = z.object({
  team: z.string(),
  /** What the member has: the hash of the block with which its epoch began, and its newest position. */
  has: z.object({ epoch: countSchema, origin: z.string(), position: z.int().min(-1) }).optional(),
  /** It wants new blocks too, as they are certified. */
  isLive: z.boolean(),
})

export type Ask = z.output<typeof askSchema>

/** The caller has checked that `member` is one. It is sent nothing from the run that removes it on. */
export async function serveRecord(
  frames: Frames,
  member: string,
  copy: Copy,
  signal: AbortSignal,
): Promise<void> {
  const { team, has, isLive } = askSchema.parse(jsonIn(await frames.read()))
  const { replica } = copy
  const isWelcome = (): boolean => copy.replica === replica && copy.rules.members.get(member) !== undefined
  const send = async (parts: Iterable<Part> | AsyncIterable<Part>): Promise<void> => {
    for await (const part of parts) await frames.write(JSON.stringify(part))
  }

  if (team === copy.team && (has?.epoch ?? 0) <= copy.head.epoch) {
    let position = has?.position ?? -1
    if (has?.origin !== copy.origin || !replica.runsFrom(position + 1)) {
      const snapshot = await snapshotOf(copy)
      await send(isWelcome() ? snapshot.parts : [])
      position = snapshot.head.position
    }
    for (
      let runs = replica.runsFrom(position + 1);
      runs && isWelcome();
      runs = replica.runsFrom(position + 1)
    ) {
      if (runs.length > 0) {
        position = lastOf(runs.at(-1) as Run).position
        await send(partsOfRuns(runs))
      }
      if (!isLive) break
      const hasNews = (): boolean => copy.head.position > position || !isWelcome()
      if (!(await copy.changes.until(hasNews, Boolean, { ms: KEEP_ALIVE_MS, signal }))) await send([{}])
    }
  }
  await frames.write('null')
}

/** The last snapshot and the blocks since, up to `head`, however the record moves on while they are read. */
export async function snapshotOf(
  copy: Copy,
): Promise<{ parts: AsyncGenerator<Part>; base: Header; head: Header }> {
  for (;;) {
    const { base } = copy.replica
    await copy.storage.flush()
    // Otherwise the rows on disk may be those of either snapshot.
    if (copy.replica.base !== base) continue
    const opening = [...openingParts(copy.replica)]
    const runs = copy.replica.runsFrom(base.position) as Run[]
    const { head } = copy
    const pages = copy.storage.rows()
    const first = await pages.next()
    async function* parts(): AsyncGenerator<Part> {
      try {
        yield* opening
        if (!first.done) yield { rows: first.value }
        for await (const rows of pages) yield { rows }
        yield* partsOfRuns(runs)
      } finally {
        await pages.return(undefined)
      }
    }
    return { parts: parts(), base, head }
  }
}
