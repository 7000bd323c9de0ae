// Lets a team's admins retract any member's post.
import type { Amendments } from '../../core/channels/amendments/applier.js'
import type { Membership } from './membership.js'

export function moderate(amendments: Amendments, { copy, writer, signal }: Membership): void {
  amendments.moderation = {
    hasRetracted: (identity): boolean => copy.rules.retractions.table.get(identity) !== undefined,
    retract: async (identity): Promise<void> => void (await writer.write({ op: 'retract', identity })),
  }
  signal.addEventListener('abort', () => {
    amendments.moderation = undefined
  })
  // The retraction may have come by gossip before the block that allows it.
  let reviewed = 0
  const review = (): void => {
    const { size } = copy.rules.retractions.table
    if (size !== reviewed) amendments.review()
    reviewed = size
  }
  review()
  copy.listen({ onRun: review })
}
