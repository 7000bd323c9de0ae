// The program that `spawnNode` runs.
import { once } from 'node:events'
import { reportOf } from '../protocol/errors.js'
import { hostNode } from './host.js'
import { untilStopped } from './signals.js'
import type { DaemonNews, DaemonOrder } from './spawn.js'

/** Resolves once the news is sent, or cannot be because the parent has gone. */
function tell(news: DaemonNews): Promise<void> {
  return new Promise((resolve) => process.send?.(news, () => resolve()))
}

function onWarning(warning: string): void {
  process.stderr.write(`${JSON.stringify({ time: new Date().toISOString(), warning })}\n`)
  void tell({ warning })
}

const orphaned = once(process, 'disconnect')
const [{ home, options, detached }] = (await once(process, 'message')) as [DaemonOrder]
try {
  const link = await hostNode(home, { ...options, onWarning })
  const stopped = untilStopped(link.closed, ...(detached ? [] : [orphaned]))
  const { addresses } = await link.call('status', {})
  await tell({ addresses })
  await stopped
  await link.close()
  await link.closed
  process.exit(0)
} catch (error) {
  await tell({ error: reportOf(error) })
  process.exit(1)
}
