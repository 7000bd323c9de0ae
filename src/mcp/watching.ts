// Looks at a node again whenever something in it has changed.
import { setTimeout as delay } from 'node:timers/promises'
import type { Link } from '../control/link.js'
import { LIMITS } from '../protocol/limits.js'
import type { Connection } from '../runtime/node-connection.js'

/** Between two looks, so that a busy node is not asked after every flush. */
const PAUSE_MS = 25
/** The same in the background. A call that waits for news gets it first, and a burst counts as one change. */
const WATCH_PAUSE_MS = 500

/** Resolves to the first sight that will do, or to the last one once `until` has passed, in epoch milliseconds. */
export async function lookUntil<Sight>(
  link: Link,
  look: () => Promise<Sight>,
  willDo: (sight: Sight) => boolean,
  { until, signal }: { until: number; signal: AbortSignal },
): Promise<Sight> {
  for (let seen = await link.call('pulse', {}); ; await delay(PAUSE_MS, undefined, { signal })) {
    const sight = await look()
    // The answer to a cancelled call is never sent.
    signal.throwIfAborted()
    if (willDo(sight) || Date.now() >= until) return sight
    seen = await link.call('pulse', { seen, waitMs: Math.ceil(Math.max(0, until - Date.now())) }, signal)
  }
}

/** Goes on across restarts of the node, until `signal` aborts. */
export async function watch(
  connection: Connection,
  look: (link: Link) => Promise<void>,
  signal: AbortSignal,
): Promise<void> {
  let link: Link | undefined
  while (!signal.aborted) {
    try {
      link = await connection.link()
      const seen = await link.call('pulse', {})
      await look(link)
      await link.call('pulse', { seen, waitMs: LIMITS.toolWaitMs }, signal)
    } catch {
      // The next call of a tool reports what is wrong.
      link = undefined
    }
    await delay(link ? WATCH_PAUSE_MS : 10 * WATCH_PAUSE_MS, undefined, { signal }).catch(() => {})
  }
}
