// How far this agent has read each public channel, so that a reader who returns misses no post.
import type { Core } from '../../core/core.js'
import { isGroupChannel } from '../../protocol/groups/names.js'
import { isPrivateChannel } from '../../protocol/swarmrelay/names.js'

export interface ReadPositions {
  /** When the store was made, in epoch milliseconds. */
  bornAt: number
  /** The joined channels that have entries past their position. */
  channels: { channel: string; after: number }[]
}

export async function readPositions({ store }: Core): Promise<ReadPositions> {
  const channels: ReadPositions['channels'] = []
  for (const { log, joined } of store.logs()) {
    if (!joined || isPrivateChannel(log.name) || isGroupChannel(log.name)) continue
    const saved = store.records<number>('readPositions').get(log.name) ?? 0
    // A restore or a repair may have numbered the entries anew.
    const after = (await log.isCursor(saved)) ? saved : 0
    if (after < log.tip) channels.push({ channel: log.name, after })
  }
  return { bornAt: store.bornAt, channels }
}

export function markRead({ store, channels }: Core, channel: string, upTo: number): Promise<void> {
  return store.records<number>('readPositions').put(channels.log(channel).name, upTo)
}
