// An acknowledgement is a level 2 message that answers many others. It is never itself acknowledged.
import { z } from 'zod'
import type { SigningKey } from '../ed25519.js'
import { isRefusal } from '../errors.js'
import { LIMITS } from '../limits.js'
import type { Received } from './message.js'
import { MAIL_REFUSAL_REASONS, type MailRefusal, type MailRefusalReason } from './refusal.js'
import { isSigned, openPayload, sealNew } from './sealing.js'
import type { AlfMessage } from './types.js'

/** With the digest, the refusal of a copy that someone spoiled says nothing of the true message. */
export type Answer = { id: string; digest: string; refusal?: MailRefusal }

export const refusalSchema: z.ZodType<MailRefusal> = z.object({
  // A later release may know more reasons.
  reason: z.enum(MAIL_REFUSAL_REASONS).catch('rejected' as MailRefusalReason),
  status: z.int(),
  message: z.string().transform((text) => text.slice(0, LIMITS.refusalLength)),
})

const contentSchema = z.object({
  answers: z
    .array(
      z.object({
        id: z.string().max(LIMITS.idLength),
        digest: z.string(),
        refusal: refusalSchema.optional(),
      }),
    )
    .max(LIMITS.mailBatchMessages),
})

export function isAcknowledgement({ meta }: AlfMessage): boolean {
  return meta?.rookery === 'ack'
}

export function acknowledge(
  answers: Answer[],
  to: string,
  network: string,
  key: SigningKey,
  now: number,
): ReturnType<typeof sealNew> {
  const payload = { content: { answers }, content_type: 'application/json' }
  return sealNew({ network, to, meta: { rookery: 'ack' } }, payload, 2, key, now)
}

/** None unless it is signed by its `from`, for this key. The network is not asked, as that may be the complaint. */
export function answersIn(received: Received, key: SigningKey): Answer[] {
  if (!isSigned(received) || received.message.to !== key.identity.did) return []
  const opened = openPayload(received.message, key)
  return isRefusal(opened)
    ? []
    : (contentSchema.safeParse(opened.message.payload.content).data?.answers ?? [])
}
