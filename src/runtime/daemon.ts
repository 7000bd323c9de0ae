// The program behind a `NodeProcess`.
import { reportOf } from '../protocol/errors.js'
import { runNode } from './run.js'
import { untilStopped } from './signals.js'
import type { News, Order } from './spawn.js'

/** Each resolves when its node has stopped. */
const running = new Set<Promise<void>>()
let isDetached = false

const orphaned = new Promise<void>((resolve) => process.on('disconnect', () => isDetached || resolve()))
const stopping = untilStopped(orphaned)

/** Resolves once the news is sent, or cannot be because the parent has gone. */
function tell(news: News): Promise<void> {
  return new Promise((resolve) => process.send?.(news, () => resolve()))
}

async function run({ home, options }: Exclude<Order, 'detach'>): Promise<void> {
  const onWarning = (warning: string): void => void tell({ home, warning })
  const link = await runNode(home, { ...options, onWarning }).catch((error) =>
    tell({ home, error: reportOf(error) }),
  )
  if (!link) return
  await tell({ home, addresses: (await link.call('status', {})).addresses })
  await Promise.race([stopping, link.closed])
  await link.close()
  await link.closed
}

process.on('message', async (order: Order) => {
  if (order === 'detach') {
    isDetached = true
    return
  }
  const life = run(order)
  running.add(life)
  await life
  running.delete(life)
  if (running.size === 0) process.exit()
})

await stopping
await Promise.all(running)
process.exit()
