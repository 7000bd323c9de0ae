// What seats say to each other. These are the thesis's RequestVote, AppendEntries and TimeoutNow, and their answers.
import { z } from 'zod'
import { hexSchema } from '../schema.js'
import { blockSchema, countSchema } from './block.js'
import { certificateSchema } from './certificate.js'

const term = countSchema
const place = z.object({ position: countSchema, hash: hexSchema(64) })

export const raftMessageSchema = z.discriminatedUnion('type', [
  z.object({
    type: z.literal('requestVote'),
    /** In a pre-vote, the term that the sender would begin. */
    term,
    /** `handOver` is a vote that the leader asked for, so it is given although that leader is alive. */
    kind: z.enum(['preVote', 'vote', 'handOver']),
    lastTerm: term,
    lastPosition: countSchema,
  }),
  z.object({ type: z.literal('vote'), term, isPreVote: z.boolean(), isGranted: z.boolean() }),
  z.object({
    type: z.literal('append'),
    term,
    /** Counts the leader's heartbeats. An answer repeats it, which shows that the sender still led at that time. */
    round: countSchema,
    /** The newest certified block. */
    head: place.extend({ certificate: certificateSchema }),
    /** The newest block that has been sent to this seat, which is `block` if there is one. */
    last: place,
    block: blockSchema.optional(),
  }),
  z.object({
    type: z.literal('appended'),
    term,
    round: countSchema,
    /** False if the seat lacks an earlier block. `position` is then that of its newest certified one. */
    isHeld: z.boolean(),
    position: countSchema,
    signature: hexSchema(128).optional(),
  }),
  z.object({ type: z.literal('timeoutNow'), term }),
])

export type RaftMessage = z.output<typeof raftMessageSchema>
export type MessageOf<Type extends RaftMessage['type']> = Extract<RaftMessage, { type: Type }>
