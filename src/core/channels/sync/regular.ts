// The regular sync. All channels take their turn together, so that one comparison with a peer can serve them all.
import { jittered } from '../../async/retry.js'
import { env, randomBelow, type Timer } from '../../env.js'
import type { Puller } from './puller.js'

const PAUSE_MS = 10_000
const RANKS = 2 ** 24

/** Returns a function that stops it. */
export function syncRegularly(pullers: () => Puller[]): () => void {
  let timer: Timer
  function plan(): void {
    timer = env.setTimeout(() => {
      // Each channel takes its first member in one random order. So each is as likely as any other, and few are taken in all.
      const ranks = new Map<string, number>()
      const rankOf = (peer: string): number =>
        ranks.get(peer) ?? (ranks.set(peer, randomBelow(RANKS)).get(peer) as number)
      for (const puller of pullers())
        puller.syncRegularly((members) =>
          members.reduce((first, each) => (rankOf(each) < rankOf(first) ? each : first)),
        )
      plan()
    }, jittered(PAUSE_MS))
  }
  plan()
  return () => env.clearTimer(timer)
}
