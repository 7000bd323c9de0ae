// What members say to each other over their links. One that a node does not know is passed over.
import { z } from 'zod'
import { LIMITS } from '../../protocol/limits.js'
import { countSchema } from '../../protocol/record/block.js'
import { raftMessageSchema } from '../../protocol/record/raft-messages.js'
import { hexSchema } from '../../protocol/schema.js'
import { keySchema } from '../../protocol/team/members.js'

const store = hexSchema(16)
const readId = z.string().max(64)
const profile = {
  text: z.string().max(LIMITS.statusTextLength),
  addresses: z.array(z.string().max(LIMITS.addressBytes)).max(LIMITS.addressesPerPeer),
}

export const messageSchema = z.discriminatedUnion('type', [
  /** Sent when a link opens, and when any of it changes. `rules` is the newest version that the sender knows. */
  z.object({ type: z.literal('about'), store, rules: countSchema, ...profile }),
  /** Sent every few seconds, and when the leader or the members change. */
  z.object({
    type: z.literal('status'),
    epoch: countSchema,
    origin: hexSchema(64),
    position: countSchema,
    hash: hexSchema(64),
    /** The sender, or a leader to which it has a link; and that leader's term and time. */
    leader: z.object({ key: keySchema, term: countSchema, time: countSchema }).optional(),
  }),
  /** Asks after members to which the sender has no link. */
  z.object({ type: z.literal('whereIs'), keys: z.array(keySchema).max(LIMITS.teamMembers) }),
  z.object({
    type: z.literal('seen'),
    members: z.array(z.object({ key: keySchema, agoMs: countSchema, ...profile })).max(LIMITS.teamMembers),
  }),
  z.object({ type: z.literal('raft'), store, epoch: countSchema, message: raftMessageSchema }),
  /** A member that is not the leader passes these two on, but only once. */
  z.object({ type: z.literal('request'), line: z.string(), isPassedOn: z.boolean() }),
  z.object({ type: z.literal('read'), id: readId, isPassedOn: z.boolean() }),
  z.object({ type: z.literal('position'), id: readId, epoch: countSchema, position: countSchema }),
])

export type Message = z.output<typeof messageSchema>
export type StatusMessage = Extract<Message, { type: 'status' }>
export type RaftEnvelope = Extract<Message, { type: 'raft' }>
