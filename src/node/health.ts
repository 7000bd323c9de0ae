import { teamFeature } from '../features/team/feature.js'
import { RookeryError } from '../protocol/errors.js'
import type { Node } from './node.js'

/**
 * Resolves if the node serves. It asks nothing of other nodes, since restarting this one would not bring them back.
 * @throws {RookeryError} with the reason why it does not.
 */
export async function checkHealth(node: Node): Promise<void> {
  const team = node.serviceOf(teamFeature)
  if (team.marker && !team.membership) throw new RookeryError('not_member', team.describeExclusion())
  if (team.setup.startsClosed && !team.marker)
    throw new RookeryError('needs_team', 'The node is still waiting to join its team.')
  // Even an empty commit is written and flushed, so it shows a disk that fails or hangs.
  await node.core.store.commit([])
}
