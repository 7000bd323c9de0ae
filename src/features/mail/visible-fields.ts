// What is shown of a message. The sender's claims to have been verified are dropped here.
import type { AlfMessage } from '../../protocol/alf/types.js'
import type { Wrapped } from '../../protocol/alf/wrappers.js'
import type { Json } from '../../protocol/json.js'
import type { Mail, WrappedMail } from './reports.js'

const RECEIVERS_FINDINGS = [
  'message_verified',
  'payload_verified',
  'identity_verified',
  'payload_encrypted',
  'ws_remote_did',
]
const RESERVED_ALIASES = ['owner', 'system', 'user']

type Text = 'subject' | 'content' | 'contentType' | 'senderAlias' | 'meta' | 'wrapped'
type VisibleFields = Pick<Mail, 'id' | 'from' | 'to' | 'parentId' | 'sentAt' | Text>

export function visibleFieldsOf({ id, from, to, payload }: AlfMessage, wrapped: Wrapped[]): VisibleFields {
  const alias = payload.sender_alias ?? null
  return {
    id,
    from,
    to,
    subject: payload.subject ?? null,
    content: withoutFiles(payload.content, wrapped.length),
    contentType: payload.content_type ?? 'text/plain',
    parentId: payload.parent_id ?? null,
    senderAlias: alias && RESERVED_ALIASES.includes(alias.trim().toLowerCase()) ? null : alias,
    meta: Object.fromEntries(
      Object.entries(payload.meta ?? {}).filter(([name]) => !RECEIVERS_FINDINGS.includes(name)),
    ),
    sentAt: payload.sent_at,
    wrapped: wrapped.map((inner, index) => wrappedOf(inner, index === wrapped.length - 1)),
  }
}

function wrappedOf(
  { hint, message, isAuthorVerified, isHeaderVerified }: Wrapped,
  isInnermost: boolean,
): WrappedMail {
  const { from, id, payload } = message
  return {
    wrapper: hint,
    from,
    verified: isAuthorVerified,
    headerVerified: isHeaderVerified,
    subject: payload.subject ?? null,
    threadId: payload.thread_id ?? payload.parent_id ?? (typeof id === 'string' ? id : null),
    content: isInnermost ? payload.content : null,
  }
}

/** A wrapped message's files are written out like any others. The original keeps their data. */
function withoutFiles(content: Json, wrappers: number): Json {
  if (wrappers === 0) return content
  const { payload, ...header } = content as AlfMessage
  const attachments = payload.attachments?.map(({ data, ...rest }) => rest)
  return {
    ...header,
    payload: {
      ...payload,
      content: withoutFiles(payload.content, wrappers - 1),
      ...(attachments && { attachments }),
    },
  }
}
