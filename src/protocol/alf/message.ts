// The form of an ALF message, and the texts that its two signatures cover.
import { z } from 'zod'
import { env } from '../../core/env.js'
import { isRefusal } from '../errors.js'
import { sha256Hex } from '../hash.js'
import { isJsonObject, type JsonObject } from '../json.js'
import { LIMITS } from '../limits.js'
import { explain } from '../schema.js'
import { canonicalAlf } from './canonical.js'
import { demandKeyOf } from './did.js'
import { type MailRefusal, refuse } from './refusal.js'
import { parseStrictJson } from './strict-json.js'
import type { AlfMessage, AlfPayload } from './types.js'

export const DEFAULT_NETWORK = 'devnet'
export const MESH_SCHEME = 'libp2p://'

const name = z
  .string()
  .min(1)
  .max(LIMITS.idLength)
  .refine((text) => text.isWellFormed(), 'holds a lone surrogate')
const optionalText = z.string().nullish()
const dictionary = z.object({}).nullish()

const payloadSchema = z.object({
  content: z.custom(Boolean, 'missing or empty'),
  sent_at: z.string(),
  content_type: optionalText,
  subject: optionalText,
  thread_id: optionalText,
  parent_id: optionalText,
  sender_alias: optionalText,
  meta: dictionary,
  signature: optionalText,
  attachments: z
    .array(
      z.object({
        filename: z.string(),
        content_type: z.string(),
        transfer: z.string(),
        data: optionalText,
        url: optionalText,
        digest: optionalText,
        size_bytes: z.int().min(0).nullish(),
      }),
    )
    .max(LIMITS.mailAttachments)
    .nullish(),
})

const messageSchema = z.object({
  version: z.string(),
  network: name,
  id: name,
  timestamp: z.iso.datetime({ offset: true }),
  from: name,
  to: name,
  reply_to: optionalText,
  meta: dictionary,
  payload: payloadSchema,
  signature: optionalText,
})

/** A message of the right form, exactly as it arrived. Nothing in it is verified. */
export interface Received {
  message: AlfMessage
  wire: string
  /** What the message signature covers. */
  signedText: string
  /** Names this very message, whatever was added to it in transit. */
  digest: string
}

export function parseMessage(wire: string): Received | MailRefusal {
  if (Buffer.byteLength(wire) > LIMITS.mailReceiveBytes) {
    return refuse('too_large', `a message can have ${LIMITS.mailReceiveBytes} bytes`)
  }
  const json = parseStrictJson(wire)
  if (isRefusal(json)) return json
  const refusal = checkForm(json.value)
  if (refusal) return refusal
  const message = json.value as AlfMessage
  const signedText = messageText(message)
  return { message, wire, signedText, digest: digestOf(signedText, message.signature) }
}

export function checkForm(value: unknown): MailRefusal | undefined {
  const parsed = messageSchema.safeParse(value)
  if (!parsed.success) return refuse('malformed', explain(parsed.error))
  return /^1(?:\.|$)/.test(parsed.data.version)
    ? undefined
    : refuse('unsupported_version', 'only version 1 is understood')
}

export function checkPayloadForm(value: unknown): MailRefusal | undefined {
  const { error } = payloadSchema.safeParse(value)
  return error && refuse('malformed', `payload: ${explain(error)}`)
}

/** The content as an object, or an empty one. A stock agent can send only text, so JSON in text counts. */
export function objectIn({ content }: AlfPayload): JsonObject {
  const json = typeof content === 'string' ? parseStrictJson(content) : { value: content }
  return !isRefusal(json) && isJsonObject(json.value) ? json.value : {}
}

export function messageText({ signature, transit, ...signed }: AlfMessage): string {
  return canonicalAlf(signed)
}

export function payloadText({ signature, ...signed }: AlfPayload): string {
  return canonicalAlf(signed)
}

export function digestOf(signedText: string | Buffer, signature: string | null | undefined): string {
  return sha256Hex(`${sha256Hex(signedText)}|${signature ?? ''}`)
}

/** It starts with a letter, so that it can be typed as an argument. */
export function newMessageId(): string {
  return `msg_${env.randomBytes(16).toString('base64url')}`
}

/** Unsigned. With no URL for replies, `reply_to` names the sender's peer id. */
export function newMessage(
  header: Pick<AlfMessage, 'network' | 'id' | 'from' | 'to' | 'meta' | 'reply_to'>,
  payload: Omit<AlfPayload, 'sent_at'>,
  now: number,
): AlfMessage {
  const timestamp = new Date(now).toISOString()
  const reply_to = header.reply_to ?? `${MESH_SCHEME}${demandKeyOf(header.from).peerId}`
  return { version: '1.0', ...header, timestamp, reply_to, payload: { ...payload, sent_at: timestamp } }
}

/** When nobody keeps or tries it any longer: after its `ttl`, or else a fixed time. */
export function expiryOf({ timestamp, meta }: AlfMessage, longestMs: number): number {
  const ttlMs = typeof meta?.ttl === 'number' && meta.ttl >= 0 ? meta.ttl * 1000 : Infinity
  return Date.parse(timestamp) + Math.min(ttlMs, longestMs)
}

/** Whether a message's date fits a time that the caller knows to be true. */
export function checkFreshness(message: AlfMessage, now: number): MailRefusal | undefined {
  if (Date.parse(message.timestamp) > now + LIMITS.mailAheadMs) {
    return refuse(
      'from_future',
      `it is dated ${message.timestamp}, and the time here is ${new Date(now).toISOString()}`,
    )
  }
  return checkExpiry(message, now)
}

/**
 * What a node asks of a message's date. It takes one that is dated ahead: its own clock may be the
 * wrong one, and since it forgets no id, such a message cannot be replayed to it.
 */
export function checkExpiry(message: AlfMessage, now: number): MailRefusal | undefined {
  return now > expiryOf(message, LIMITS.mailAgeMs)
    ? refuse('expired', `it is past its ttl, or too old, as the time here is ${new Date(now).toISOString()}`)
    : undefined
}
