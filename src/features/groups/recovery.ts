// Finds a shared-key group again for a key that was restored onto an empty home.
import { RookeryError } from '../../protocol/errors.js'
import { isOwner } from '../../protocol/groups/invitation.js'
import { GROUP_ENTRY, groupChannel } from '../../protocol/groups/names.js'
import { keyIn, nameIn, rosterSchema } from '../../protocol/groups/roster.js'
import { identityOf } from '../../protocol/identity.js'
import type { GroupRecord } from './group-store.js'
import type { GroupParts } from './mode.js'

/** @throws {RookeryError} `not_found` unless a roster in the group's channel has a key for this agent. */
export async function recoverGroup({ channels, key }: GroupParts, id: string): Promise<GroupRecord> {
  const channel = groupChannel(id)
  const wasJoined = channels.isJoined(channel)
  const log = await channels.caughtUp(channel)
  for await (const { envelope, senderPublicKey } of log.forwards(0)) {
    const roster =
      envelope.type === GROUP_ENTRY.roster ? rosterSchema.safeParse(envelope.payload).data : undefined
    if (roster?.group !== id) continue
    const { did: owner } = identityOf(senderPublicKey)
    const groupKey = isOwner(owner, id, roster.proof) ? keyIn(roster, key) : undefined
    const name = groupKey && nameIn(roster, groupKey)
    const { proof } = roster
    if (name) return { id, name, mode: 'shared-key', owner, proof, accepted: { version: 0 }, tickets: {} }
  }
  if (!wasJoined) await channels.leave(channel)
  throw new RookeryError(
    'not_found',
    `No invitation to ${id} has arrived, and no roster that this node could find lists this agent.`,
  )
}
