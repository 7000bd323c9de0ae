// Keeps plain text out of the channels of groups and vaults.
//
// This is checked wherever an entry is first published: in a post, an import, or a hub. It is not a rule
// of validity, as it is for `dm-` channels. Peers may hold such entries, and members must end with the same ones.
import { retractedBy } from './amendments.js'
import type { Refusal } from './errors.js'
import { consentSchema, leaveSchema } from './groups/invitation.js'
import { kidOf } from './groups/message.js'
import { GROUP_ENTRY, isGroupChannel } from './groups/names.js'
import { keptSchema, rosterSchema } from './groups/roster.js'
import { parseAnswers } from './ledger/receipt.js'
import type { Envelope } from './swarmrelay/envelope.js'
import { isPrivateChannel, RETRACTION } from './swarmrelay/names.js'

/** Why a channel takes no ordinary post, and what to use instead. Undefined for a public channel. */
export function adviceOnPrivate(channel: string): string | undefined {
  if (isGroupChannel(channel))
    return 'this channel belongs to a group, so write to it with "rookery group post"'
  if (!isPrivateChannel(channel)) return undefined
  return channel.startsWith('dm-')
    ? 'this channel holds direct messages, so write to it with "rookery dm send"'
    : 'this channel is a vault, so write to it with "rookery vault post"'
}

/** Refuses an envelope that would put readable text into a private channel. */
export function checkPlainText(envelope: Envelope): Refusal | undefined {
  const advice = envelope.encrypted ? undefined : adviceOnPrivate(envelope.channel)
  if (!advice || isProtocolEntry(envelope)) return undefined
  return { reason: 'encryption_required', message: `anyone could read it, and ${advice}` }
}

/** A group's own entries, and a ledger's receipts, are not marked as encrypted but hold no readable text. */
function isProtocolEntry(envelope: Envelope): boolean {
  const { channel, type, payload } = envelope
  if (type === 'receipt') return parseAnswers(payload) !== undefined
  if (!isGroupChannel(channel)) return false
  switch (type) {
    case GROUP_ENTRY.message:
      return kidOf(payload) !== undefined
    case GROUP_ENTRY.roster:
      return rosterSchema.safeParse(payload).success
    case GROUP_ENTRY.kept:
      return keptSchema.safeParse(payload).success
    case GROUP_ENTRY.consent:
      return consentSchema.safeParse(payload).success
    case GROUP_ENTRY.leave:
      return leaveSchema.safeParse(payload).success
    case RETRACTION:
      return retractedBy(envelope) !== undefined
    default:
      return false
  }
}
