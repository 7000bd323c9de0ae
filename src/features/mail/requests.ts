// Mail operations that involve several components, such as resolve, reply and forward.
import type { Core } from '../../core/core.js'
import { env } from '../../core/env.js'
import type { AgentRecord, AlfMessage } from '../../protocol/alf/types.js'
import { asContent, unwrap } from '../../protocol/alf/wrappers.js'
import { RookeryError } from '../../protocol/errors.js'
import type { Json } from '../../protocol/json.js'
import { LIMITS } from '../../protocol/limits.js'
import type { AddressedDraft } from './egress.js'
import type { Mail, Resolution, SentMail } from './reports.js'
import type { MailService } from './service.js'

/**
 * With `isFetched`, the agent's card has just come from its URL.
 * @throws {RookeryError} `not_found`.
 */
export async function resolveAgent(
  { directory, finder, network }: Core,
  mail: MailService,
  did: string,
  isFetched = false,
): Promise<Resolution> {
  const source = isFetched && !directory.get(did) ? 'url' : await finder.refresh(did)
  const record = directory.get(did)?.record
  if (record) {
    directory.markContact(did)
    return resolutionOf(mail, record, source)
  }
  const isFresh = isFetched || (await mail.addresses.refreshCard(did, env.now()))
  const card = mail.addresses.cardOf(did)
  if (!card) {
    const cause =
      network.peerCount === 0 ? 'This node has no peers.' : 'That agent may never have joined this network.'
    throw new RookeryError('not_found', `No record of ${did} was found. ${cause}`)
  }
  const unsigned = { did, version: 0, card, addresses: [], mailboxes: [], signature: '' }
  const addresses = mail.addresses.targetsOf(did).map(({ url }) => url.href)
  return { ...resolutionOf(mail, unsigned, isFresh ? 'url' : 'cache'), addresses }
}

function resolutionOf(mail: MailService, record: AgentRecord, source: Resolution['source']): Resolution {
  const { did, card, addresses } = record
  const mailboxes = record.mailboxes.map((mailbox) => mailbox.did)
  return { did, card, addresses, mailboxes, attestations: mail.attestations.onCard(card), source, record }
}

/**
 * With `toAuthor`, a wrapper is answered as if the message inside it had come by itself.
 * @throws {RookeryError} if anyone could have written the name in `from`.
 */
export function replyTo(mail: Mail, toAuthor = false): Pick<AddressedDraft, 'to' | 'parent' | 'subject'> {
  const inner = toAuthor ? mail.wrapped[0] : undefined
  const { from, subject, verified } = inner ?? mail
  const id = inner ? wrappedIdOf(mail) : mail.id
  const threadId = (inner ?? mail).threadId ?? id
  if (!verified)
    throw new RookeryError(
      'signature_required',
      `That mail is not signed, so it may not be from ${from}. Send a new one instead.`,
    )
  return { to: from, parent: { id, threadId }, subject: subject?.replace(/^(?:re: )?/i, 'Re: ') }
}

/** The id of the message inside a wrapper, or the wrapper's own if that has none. */
export function wrappedIdOf(wrapper: Mail): string {
  const { id } = wrapper.content as { id: Json }
  return typeof id === 'string' ? id : wrapper.id
}

/** A mail as the content of a wrapper. Its payload goes in the clear, with its author's signature. */
export function wrapperFor(
  { inbox }: MailService,
  mail: Mail,
  wrapper: string,
): Pick<AddressedDraft, 'content' | 'meta' | 'subject'> {
  const message = inbox.open(mail)
  if (wrapper === 'error' && mail.wrapped[0]?.wrapper === 'error') {
    throw new RookeryError('invalid_input', 'An error is never answered with another.')
  }
  if (unwrap(message.payload).length === LIMITS.mailWrappers) {
    throw new RookeryError(
      'too_deep',
      `A reader unwraps only ${LIMITS.mailWrappers} levels, and this mail has as many.`,
    )
  }
  return { content: asContent(message), meta: { wrapper }, subject: mail.subject ?? undefined }
}

/** Applies a revocation on this node, and mails it to its subject and to `others`. */
export async function spreadRevocation(
  { attestations, presence, egress }: MailService,
  revocation: Json,
  others: string[],
): Promise<SentMail[]> {
  const { subject } = await attestations.revoke(revocation)
  presence.update()
  const recipients = [...new Set([subject, ...others])].filter((did) => did !== presence.record.did)
  const draft = {
    content: asContent(revocation as AlfMessage),
    meta: { wrapper: 'forward' },
    subject: 'An attestation is revoked',
    isRevocation: true,
  }
  return Promise.all(recipients.map((to) => egress.send({ ...draft, to })))
}
