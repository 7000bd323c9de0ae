import { commandOn } from '../core/home/suggestion.js'
import { RookeryError } from '../protocol/errors.js'
import type { Link } from './link.js'

/** What is meant for a closed swarm must not go out through a node that is open, or in another. */
export async function refuseIfOutsideSwarm(link: Link, swarmKey: string): Promise<void> {
  const { fingerprintOf, readSwarmKey } = await import('../node/home/swarm-key.js')
  const { swarm, home } = await link.call('status', {})
  if (swarm === fingerprintOf(await readSwarmKey(swarmKey))) return
  throw new RookeryError(
    'wrong_swarm_key',
    `The node that runs in ${home} is not in the swarm of ${swarmKey}. Stop it with ${commandOn(home, 'down')} first.`,
  )
}
