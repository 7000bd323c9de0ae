// Several owners on each node contend for paths that overlap. They wait or do not, and some leases are very short.
import { env, sleep } from '../../../../dist/core/env.js'
import { locksFeature } from '../../../../dist/features/locks/feature.js'
import type { Rookery } from '../../../../dist/index.js'
import type { Caller } from '../../agent.js'
import { checkLocks, type Tenure } from '../lock-checks.js'
import { OUTAGES, type Workload } from '../workload.js'

const NAMES = [['src'], ['src/net'], ['src/net/peer.ts'], ['src/network'], ['docs', 'src/net'], ['.']]

export function locking(): Workload {
  const tenures: Tenure[] = []

  /** Each call of `run` is an owner of its own. */
  async function hold({ locks }: Rookery, { index, random }: Caller): Promise<void> {
    const [names, holdMs, askedAt] = [random.pick(NAMES), random.pick([50, 500, 3000]), env.monotonic()]
    const options = { ttlMs: random.pick([1000, 4000, 4000, 10_000]), waitMs: random.pick([0, 5000]) }
    await locks.run(
      names,
      async ({ token, signal }) => {
        if (signal.aborted) return
        const from = env.monotonic()
        await sleep(holdMs, signal).catch(() => {})
        tenures.push({ node: index, names, token, askedAt, from, to: env.monotonic() })
      },
      options,
    )
  }

  return {
    features: [locksFeature],
    activities: [
      {
        pauseMs: 1500,
        refusals: [...OUTAGES, 'lock_held', 'lease_expired'],
        async act(node, agent): Promise<void> {
          const holds = Array.from({ length: agent.random.between(1, 2) }, () => hold(node, agent))
          await Promise.allSettled(holds)
          await Promise.all(holds)
        },
      },
    ],
    counts: () => ({ locks: tenures.length }),
    judge: async ({ steps, faults }) => checkLocks(steps, tenures, faults),
  }
}
