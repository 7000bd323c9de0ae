import { messageOf } from '../protocol/errors.js'
import { Waiter } from './async/waiter.js'
import { Boundary } from './boundary.js'
import { Amendments } from './channels/amendments/applier.js'
import { Channels } from './channels/channels.js'
import { RetentionPolicy } from './channels/retention/policy.js'
import { Agents } from './directory/agents.js'
import { Finder } from './directory/finder.js'
import type { NodeParts } from './parts.js'

/** What every feature stands on. With no feature at all, it is a node that has channels. */
export interface Core extends NodeParts {
  channels: Channels
  retention: RetentionPolicy
  amendments: Amendments
  agents: Agents
  finder: Finder
  boundary: Boundary
  /** Counts the moments at which anything that the node shows may have changed. */
  changes: Waiter
}

export function createCore(parts: NodeParts): Core {
  const { store, network, logger } = parts
  const agents = new Agents(parts)
  const changes = new Waiter()
  const channels = new Channels({ ...parts, changes })
  store.onFlush(() => changes.notify())
  store.onError((error) => logger.warn({ cause: messageOf(error) }, 'work after a write failed'))
  // No text of a post is ever logged.
  store.onStored(({ name, count }, { length }) =>
    logger.debug({ channel: name, added: length, count }, 'entries stored'),
  )
  network.onPeer((peerId, isHere) => {
    changes.notify()
    logger.info({ peerId }, isHere ? 'peer connected' : 'peer disconnected')
  })
  const retention = new RetentionPolicy(parts, channels, agents)
  return {
    ...parts,
    channels,
    retention,
    amendments: new Amendments(parts, retention.pruner),
    agents,
    finder: new Finder(parts),
    boundary: new Boundary(),
    changes,
  }
}
