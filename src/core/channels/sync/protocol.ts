// The sync protocol: one side pulls what it lacks of one channel. Every frame is JSON, and the
// puller has only a few answers in hand that it has not stored, so it sets the pace.
import { z } from 'zod'
import { messageOf } from '../../../protocol/errors.js'
import { decodeText } from '../../../protocol/json.js'
import { LIMITS } from '../../../protocol/limits.js'
import { above, type KeySet } from '../../../protocol/reconcile/keys.js'
import {
  type Description,
  describedSchema,
  fetchedSchema,
  type Gap,
  helloSchema,
  requestSchema,
  welcomeSchema,
} from '../../../protocol/reconcile/messages.js'
import { Reconciler } from '../../../protocol/reconcile/reconciler.js'
import { cutBatch, describe, keysIn } from '../../../protocol/reconcile/responder.js'
import type { ChannelLog } from '../../../store/channel-log.js'
import type { Frames, StreamProtocol } from '../../network.js'

export const SYNC_PROTOCOL: StreamProtocol = { id: '/rookery/sync/1.0.0', frameBytes: LIMITS.syncFrameBytes }

/** Enough that the peer can read one batch while the one before is verified, and the one before that is written. */
const BATCHES_IN_HAND = 3

/** What sync needs of a stream, and of a channel's log. */
export type SyncFrames = Pick<Frames, 'read' | 'write' | 'abort'>
export type SyncedLog = Pick<ChannelLog, 'name' | 'digest' | 'rowsAt'> & {
  order: KeySet & Pick<ChannelLog['order'], 'locate'>
}

export type Hello = z.infer<typeof helloSchema>

export async function readFrame<Schema extends z.ZodType>(
  frames: SyncFrames,
  schema: Schema,
): Promise<z.output<Schema>> {
  return schema.parse(JSON.parse(decodeText(await frames.read())))
}

/** Why a sync failed. A parser's own message would quote the peer, at any length. */
export function causeOf(error: unknown): string {
  const isMalformed = error instanceof z.ZodError || error instanceof SyntaxError
  return isMalformed ? 'the peer sent a malformed frame' : messageOf(error)
}

/** Hands `take` each batch of entries, unchecked. Resolves to the peer's digest, or null if it is not in the channel. */
export async function pull(
  frames: SyncFrames,
  log: SyncedLog,
  { returning, floor }: { returning: boolean; floor: number },
  take: (entries: unknown[]) => Promise<void>,
): Promise<string | null> {
  const hello: Hello = { channel: log.name, digest: log.digest, returning, floor: floor || undefined }
  await frames.write(JSON.stringify(hello))
  const { digest, description, floor: theirs = 0 } = await readFrame(frames, welcomeSchema)
  if (digest === null || digest === hello.digest) return digest

  const reconciler = await Reconciler.start(log.order, description, above(Math.max(floor, theirs)))
  const inHand: Promise<void>[] = []
  try {
    for (let request = reconciler.next(); request; request = reconciler.next()) {
      await frames.write(JSON.stringify(request))
      if ('describe' in request) {
        await reconciler.described((await readFrame(frames, describedSchema)).descriptions)
        continue
      }
      const { entries, resume } = await readFrame(frames, fetchedSchema)
      const taking = take(entries)
      taking.catch(frames.abort)
      if (inHand.push(taking) === BATCHES_IN_HAND) await inHand.shift()
      reconciler.fetched(resume)
    }
    await frames.write('null')
    await Promise.all(inHand)
    return digest
  } finally {
    await Promise.allSettled(inHand)
  }
}

/** Answers one pull. `greet` gives the log that was asked for and our floor, if we are in that channel. */
export async function servePull(
  frames: SyncFrames,
  greet: (hello: Hello) => { log: SyncedLog; floor: number } | undefined,
): Promise<void> {
  const hello = await readFrame(frames, helloSchema)
  const { log, floor = 0 } = greet(hello) ?? {}
  const digest = log?.digest ?? null
  if (!log || digest === hello.digest) return frames.write(JSON.stringify({ digest }))
  const description = await describe(log.order, above(Math.max(floor, hello.floor ?? 0)))
  await frames.write(JSON.stringify({ digest, floor: floor || undefined, description }))

  for (;;) {
    const request = await readFrame(frames, requestSchema)
    if (request === null) return
    if ('fetch' in request) {
      await frames.write(await batchFor(log, request.fetch))
    } else {
      const descriptions: Description[] = []
      for (const range of request.describe) descriptions.push(await describe(log.order, range))
      await frames.write(JSON.stringify({ descriptions }))
    }
  }
}

async function batchFor(log: SyncedLog, gaps: Gap[]): Promise<string> {
  const keys = await keysIn(log.order, gaps, LIMITS.syncBatchEntries + 1)
  const locations = await log.order.locate(keys.slice(0, LIMITS.syncBatchEntries))
  let bytes = 0
  const fitting = locations.filter((location) => {
    bytes += location?.bytes ?? 0
    return bytes <= LIMITS.syncBatchBytes
  })
  const { batch, resume } = cutBatch(keys, fitting.length)
  // In our order of arrival, which keeps an author's posts of one millisecond in sequence.
  const storedSeqs = fitting.slice(0, batch.length).flatMap((location) => location?.storedSeq ?? [])
  const rows = await log.rowsAt(storedSeqs.sort((a, b) => a - b))
  return `{"entries":[${rows.map(({ wire }) => wire).join(',')}],"resume":${JSON.stringify(resume)}}`
}
