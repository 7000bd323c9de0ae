/** Why mail is refused, with the HTTP status that ALF gives it. */
const STATUS_OF_REASON = {
  malformed: 400,
  too_deep: 400,
  too_large: 413,
  invalid_did: 400,
  unsupported_version: 400,
  unsupported_signature: 400,
  unsupported_encryption: 400,
  wrong_recipient: 403,
  wrong_network: 403,
  signature_required: 403,
  bad_signature: 403,
  bad_payload_signature: 403,
  encryption_required: 403,
  undecryptable: 403,
  unknown_prekey: 403,
  expired: 403,
  from_future: 403,
  pow_required: 403,
  pow_spent: 403,
  not_allowed: 403,
  owner_required: 403,
  route_refused: 403,
  policy_unmet: 403,
  rejected: 403,
  rate_limited: 429,
  busy: 503,
} as const

export type MailRefusalReason = keyof typeof STATUS_OF_REASON
export type MailRefusal = { reason: MailRefusalReason; status: number; message: string }

export const MAIL_REFUSAL_REASONS = Object.keys(STATUS_OF_REASON) as MailRefusalReason[]

export function refuse(reason: MailRefusalReason, message: string): MailRefusal {
  return { reason, status: STATUS_OF_REASON[reason], message }
}

/** Whether the same message may be taken later. */
export function isPassing({ status }: MailRefusal): boolean {
  return status === 408 || status === 429 || status >= 500
}

/** Whether it rests on the receiver's clock, which may be wrong. The sender tries again until its own clock ends the mail. */
export function isAboutTime({ reason }: MailRefusal): boolean {
  return reason === 'expired' || reason === 'from_future'
}

export type Invalid = { valid: false; reason: MailRefusalReason; message: string }

/** A refusal as a verifier gives it. */
export function invalid({ reason, message }: MailRefusal): Invalid {
  return { valid: false, reason, message }
}
