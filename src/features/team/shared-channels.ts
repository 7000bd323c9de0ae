// A member can be told to join every channel that another member has joined. Then nobody has to announce a new channel.
import { messageOf } from '../../protocol/errors.js'
import { isGroupChannel } from '../../protocol/groups/names.js'
import { LIMITS } from '../../protocol/limits.js'
import { topicOf } from '../../protocol/swarmrelay/gossip.js'
import { isPrivateChannel, isSignableField, isTypable } from '../../protocol/swarmrelay/names.js'
import type { TeamService } from './team.js'

/** It holds for as long as this node is in its team. */
export async function followChannels(team: TeamService): Promise<void> {
  team.demandMembership()
  team.storage.setFact('followsChannels', true)
  await team.storage.flush()
  for (const topic of team.core.network.gossip.topics()) joinIfFollowing(team, topic)
}

/** A channel that this node has left stays so. */
export function joinIfFollowing({ core, membership, storage }: TeamService, topic: string): void {
  const prefix = topicOf('stock', '')
  if (!membership || !topic.startsWith(prefix) || !storage.fact('followsChannels')) return
  const name = topic.slice(prefix.length)
  const isPublic =
    isTypable(name) && isSignableField(name) && !isPrivateChannel(name) && !isGroupChannel(name)
  if (!isPublic || core.store.log(name) || core.channels.logs().length >= LIMITS.followedChannels) return
  core.channels
    .join(name)
    .catch((error) => core.logger.warn({ cause: messageOf(error) }, 'channel not joined'))
}
