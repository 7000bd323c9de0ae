// What the owner asks of mail, where that takes more than one of its parts.
import { once } from 'node:events'
import { within } from '../../core/async/deadline.js'
import { env } from '../../core/env.js'
import { openPayload } from '../../protocol/alf/sealing.js'
import type { AlfMessage } from '../../protocol/alf/types.js'
import { asContent, unwrap } from '../../protocol/alf/wrappers.js'
import { isRefusal, RookeryError } from '../../protocol/errors.js'
import type { Json } from '../../protocol/json.js'
import { LIMITS } from '../../protocol/limits.js'
import type { Letter } from './egress.js'
import type { Mail, Resolution, SentMail } from './reports.js'
import type { MailService } from './service.js'

const PROGRESS = ['queued', 'held', 'delivered', 'failed']

/**
 * With `isFetched`, the agent's card has just come from its URL.
 * @throws {RookeryError} `not_found`.
 */
export async function resolveAgent(
  service: MailService,
  did: string,
  isFetched = false,
): Promise<Resolution> {
  const { office, finder, attestations } = service
  const source = isFetched && !office.directory.get(did) ? 'url' : await finder.refresh(did)
  const record = office.directory.get(did)?.record
  const onWeb = record ? undefined : await resolveOnWeb(service, did, isFetched)
  if (onWeb) return onWeb
  if (!record) {
    const cause =
      office.network.peerCount === 0
        ? 'This node has no peers.'
        : 'That agent may never have joined this network.'
    throw new RookeryError('not_found', `No record of ${did} was found. ${cause}`)
  }
  office.directory.markContact(did)
  const { card, addresses, mailboxes } = record
  return {
    did,
    card,
    addresses,
    mailboxes: mailboxes.map((mailbox) => mailbox.did),
    attestations: attestations.onCard(card),
    source,
    record,
  }
}

async function resolveOnWeb(
  { addresses, attestations }: MailService,
  did: string,
  isFetched: boolean,
): Promise<Resolution | undefined> {
  const isFresh = isFetched || (await addresses.refreshCard(did, env.now()))
  const card = addresses.cardOf(did)
  if (!card) return undefined
  return {
    did,
    card,
    addresses: addresses.targetsOf(did).map(({ url }) => url.href),
    mailboxes: [],
    attestations: attestations.onCard(card),
    source: isFresh ? 'url' : 'cache',
    record: { did, version: 0, card, addresses: [], mailboxes: [], signature: '' },
  }
}

/** The mail once it has come as far as `state`, or as it stands when the time is up. */
export async function untilState(
  { outbox }: MailService,
  id: string,
  state: SentMail['state'],
  waitMs: number,
  signal: AbortSignal,
): Promise<SentMail> {
  return within(waitMs, signal, async (over) => {
    for (;;) {
      signal.throwIfAborted()
      const sent = outbox.get(id) as SentMail
      if (over.aborted || PROGRESS.indexOf(sent.state) >= PROGRESS.indexOf(state)) return sent
      await once(outbox.changes, id, { signal: over }).catch(() => {})
    }
  })
}

/** @throws {RookeryError} if anyone could have written the name in `from`. */
export function replyTo({
  id,
  from,
  threadId,
  subject,
  verified,
}: Mail): Pick<Letter, 'to' | 'parent' | 'subject'> {
  if (!verified)
    throw new RookeryError(
      'signature_required',
      `That mail is not signed, so it may not be from ${from}. Send a new one instead.`,
    )
  return { to: from, parent: { id, threadId }, subject: subject?.replace(/^(?:re: )?/i, 'Re: ') }
}

/** A mail as the content of a wrapper. Its payload goes in the clear, with its author's signature. */
export function wrapperFor(
  { inbox, office }: MailService,
  mail: Mail,
  wrapper: string,
): Pick<Letter, 'content' | 'meta' | 'subject'> {
  const opened = openPayload(JSON.parse(inbox.originalOf(mail)), office.key)
  if (isRefusal(opened)) throw new RookeryError(opened.reason, opened.message)
  if (wrapper === 'error' && mail.wrapped[0]?.wrapper === 'error') {
    throw new RookeryError('invalid_input', 'An error is never answered with another.')
  }
  if (unwrap(opened.message.payload).length === LIMITS.mailWrappers) {
    throw new RookeryError(
      'too_deep',
      `A reader unwraps only ${LIMITS.mailWrappers} levels, and this mail has as many.`,
    )
  }
  return { content: asContent(opened.message), meta: { wrapper }, subject: mail.subject ?? undefined }
}

/** Honours a revocation here, and mails it to its subject and to `others`. */
export async function spreadRevocation(
  service: MailService,
  revocation: Json,
  others: string[],
): Promise<SentMail[]> {
  const { office, attestations, presence, egress } = service
  const revoked = attestations.revocationOf(revocation)
  await office.store.commit([attestations.revoking(revoked)])
  presence.update()
  const recipients = [...new Set([revoked.subject, ...others])].filter(
    (did) => did !== office.key.identity.did,
  )
  const letter = {
    content: asContent(revocation as AlfMessage),
    meta: { wrapper: 'forward' },
    subject: 'An attestation is revoked',
    isRevocation: true,
  }
  return Promise.all(recipients.map((to) => egress.send({ ...letter, to })))
}
