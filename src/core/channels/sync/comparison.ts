// The comparison protocol: two nodes find in one exchange which of many channels need a pull. It is only a shortcut, and
// whatever it does not settle is left to the sync protocol.
import { z } from 'zod'
import { sha256Hex } from '../../../protocol/hash.js'
import { LIMITS } from '../../../protocol/limits.js'
import { hexSchema } from '../../../protocol/schema.js'
import type { ChannelLog } from '../../../store/channel-log.js'
import type { StreamProtocol } from '../../network.js'
import { readFrame, type SyncFrames } from './protocol.js'

export const COMPARE_PROTOCOL: StreamProtocol = {
  id: '/rookery/compare/1.0.0',
  frameBytes: LIMITS.syncFrameBytes,
}

/** A channel with no more entries than this is sent whole, to a node that has none of it. */
const FEW_ENTRIES = 16
const LOGS_AT_ONCE = 16

const openingSchema = z.object({ fingerprint: hexSchema(64) })
const verdictSchema = z.object({ same: z.boolean() })
const listSchema = z.object({
  channels: z.array(z.tuple([z.string(), hexSchema(32), z.boolean()])).max(LIMITS.joinedChannels),
})
const differencesSchema = z.object({
  differences: z
    .array(
      z.object({
        at: z.int().min(0),
        digest: hexSchema(32).nullable(),
        entries: z.array(z.unknown()).max(FEW_ENTRIES),
      }),
    )
    .max(LIMITS.joinedChannels),
})

export type Listed = z.infer<typeof listSchema>['channels'][number]
/** `at` is the channel's place in the list. `digest` is null from a node that is not in it. */
export type Difference = z.infer<typeof differencesSchema>['differences'][number]

function fingerprintOf(logs: ChannelLog[]): string {
  return sha256Hex(JSON.stringify(logs.map(({ name, digest }) => `${digest} ${name}`).sort()))
}

/** `shared` are all the channels that both are in. `listed` has a channel's name, its digest, and whether it wants all its entries. */
export async function compare(
  frames: SyncFrames,
  shared: ChannelLog[],
  listed: Listed[],
): Promise<Difference[]> {
  await frames.write(JSON.stringify({ fingerprint: fingerprintOf(shared) }))
  if ((await readFrame(frames, verdictSchema)).same) return []
  await frames.write(JSON.stringify({ channels: listed }))
  return (await readFrame(frames, differencesSchema)).differences
}

export interface Served {
  shared(): ChannelLog[]
  /** Undefined unless the channel may be served. */
  logOf(name: string): ChannelLog | undefined
  /** Hears that the peer has what this log has now. */
  onSame(log: ChannelLog): void
}

export async function serveComparison(frames: SyncFrames, { shared, logOf, onSame }: Served): Promise<void> {
  const { fingerprint } = await readFrame(frames, openingSchema)
  const logs = shared()
  const isSame = fingerprint === fingerprintOf(logs)
  if (isSame) logs.forEach(onSame)
  await frames.write(JSON.stringify({ same: isSame }))
  if (isSame) return

  const { channels } = await readFrame(frames, listSchema)
  const differing = channels.flatMap(([name, theirs, wantsAll], at) => {
    const log = logOf(name)
    if (log?.digest !== theirs) return { at, log, wantsAll }
    onSame(log)
    return []
  })
  const differences: string[] = []
  let bytesLeft: number = LIMITS.syncBatchBytes
  let readBytes = 0
  while (differing.length > 0) {
    const some = differing.splice(0, LOGS_AT_ONCE).map(async ({ at, log, wantsAll }) => {
      const digest = JSON.stringify(log?.digest ?? null)
      const isSent = log && wantsAll && readBytes < LIMITS.pageBytes && log.count <= FEW_ENTRIES
      const entries = (isSent ? await log.rows(0, FEW_ENTRIES) : []).map(({ wire }) => wire).join(',')
      const bytes = Buffer.byteLength(entries)
      const fits = bytes <= bytesLeft
      if (fits) bytesLeft -= bytes
      readBytes += bytes
      return `{"at":${at},"digest":${digest},"entries":[${fits ? entries : ''}]}`
    })
    differences.push(...(await Promise.all(some)))
  }
  await frames.write(`{"differences":[${differences.join(',')}]}`)
}
