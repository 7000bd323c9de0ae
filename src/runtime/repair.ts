// Rebuilds a home's store, and runs its node for long enough to fetch what was lost.
import { tryConnect } from '../control/client.js'
import { pathIn } from '../core/home/paths.js'
import { commandOn } from '../core/home/suggestion.js'
import type { ChannelStatus } from '../core/reports.js'
import { demandKey } from '../node/home/key-file.js'
import type { Repair } from '../node/reports.js'
import { RookeryError } from '../protocol/errors.js'
import { repairStore } from '../store/repair.js'
import { runNode } from './run.js'
import { warnOfLostSeat } from './seat-warning.js'

/** The wait for peers ends once nothing has come for this long. */
const IDLE_MS = 5000

/** @throws {RookeryError} `no_key`, `already_running`, or whatever stops the node from starting. */
export async function repairHome(home: string, onWarning?: (message: string) => void): Promise<Repair> {
  await demandKey(home)
  const running = await tryConnect(home)
  await running?.close()
  if (running)
    throw new RookeryError(
      'already_running',
      `The node is running. Stop it with ${commandOn(home, 'down')} first.`,
    )

  await warnOfLostSeat(home, onWarning)
  const { damagedCopy, damagedTables, channels } = await repairStore(pathIn(home, 'store'))
  const now = damagedCopy === null ? [] : await afterSyncing(home, onWarning)
  return {
    damagedCopy,
    damagedTables,
    channels: channels.map((channel) => {
      const status = now.find(({ name }) => name === channel.name)
      return { ...channel, fetched: status?.lastSync ? Math.max(0, status.count - channel.kept) : null }
    }),
  }
}

async function afterSyncing(home: string, onWarning?: (message: string) => void): Promise<ChannelStatus[]> {
  const link = await runNode(home, { onWarning })
  try {
    let [total, grewAt] = [0, Date.now()]
    for (let seen = 0; ; seen = await link.call('pulse', { seen, waitMs: IDLE_MS / 10 })) {
      const channels = await link.call('channels.list', {})
      const count = channels.reduce((sum, channel) => sum + channel.count, 0)
      if (count > total) [total, grewAt] = [count, Date.now()]
      if (channels.every(({ lastSync }) => lastSync) || Date.now() - grewAt > IDLE_MS) return channels
    }
  } finally {
    await link.close()
  }
}
