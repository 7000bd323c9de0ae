// The library's mail. An agent is named by its DID, or by its agent id or handle if the node knows it.
// A mail is named by its id, a unique prefix of that, or `#` and its cursor.
import type { MailDraft, MailSettings } from '../features/mail/options.js'
import type { Mail, Resolution, SentMail } from '../features/mail/reports.js'
import type { Inspected } from '../protocol/alf/attestation.js'
import type { AlfMessage, Attestation, Grant } from '../protocol/alf/types.js'
import type { ProgressOptions } from './transfer-interface.js'

/** When the time is up, the call does not reject: it resolves to how things stand. */
export interface WaitAtMost {
  waitMs?: number
  signal?: AbortSignal
}

export interface MailFilter {
  /** A cursor; 0 is the start. */
  after?: number
  unread?: boolean
}

export interface Mailer {
  /**
   * Resolves once the mail is in the outbox, on disk; with `waitMs`, once it is held, delivered or
   * failed. Text stands for `{ content: text }`.
   */
  send(to: string, mail: string | MailDraft, options?: WaitAtMost): Promise<SentMail>
  /** In the same thread, to the sender. */
  reply(id: string, mail: string | MailDraft, options?: WaitAtMost): Promise<SentMail>
  /** Passes a mail on in a wrapper, with its author's signature. */
  forward(
    id: string,
    to: string,
    options?: WaitAtMost &
      Pick<MailDraft, 'level' | 'ttlMs' | 'route' | 'url'> & { wrapper?: 'forward' | 'fanout' | 'error' },
  ): Promise<SentMail>
  /** With `waitMs`, waits for it to be delivered or to fail. */
  sent(id: string, options?: WaitAtMost): Promise<SentMail>
  /** All that this agent has sent, oldest first. */
  outbox(): Promise<SentMail[]>

  /** Oldest first. Reading marks nothing. */
  list(options?: MailFilter & { limit?: number }): Promise<Mail[]>
  /** Yields what `list` would, and then mail as it arrives. It ends as `channels.follow` does. */
  follow(options?: MailFilter & { signal?: AbortSignal }): AsyncIterableIterator<Mail>
  show(id: string): Promise<Mail>
  /** The message as it arrived, which still verifies. */
  original(id: string): Promise<AlfMessage>
  /** Marks a mail as read. */
  ack(id: string): Promise<Mail>
  /** Fetches its attachments by reference, or one of them, and checks their digests. One from the mesh resumes, and reports progress. */
  fetch(id: string, options?: { filename?: string; allowPrivate?: boolean } & ProgressOptions): Promise<Mail>

  /** An agent's card and addresses, by default this one's. It works while the agent is offline. */
  resolve(agent?: string): Promise<Resolution>
  /** The same, from the http(s) URL of a card. It must lead to a public address, unless `allowPrivate` is set. */
  resolve(url: string, options?: { allowPrivate?: boolean }): Promise<Resolution>
  /** The settings, after any changes. A change is remembered, and shows on the card at once. */
  settings(changes?: Partial<MailSettings>): Promise<MailSettings>
  readonly attestations: Attestations
}

/** What others say of this agent. `attest` and `revoke`, in `rookery/protocol`, do the signing. */
export interface Attestations {
  list(): Promise<Inspected[]>
  /** Puts it on the card. With an owner's grant, each message then carries the owner's proof. */
  add(grant: Grant | Attestation): Promise<Inspected>
  remove(id: string): Promise<Inspected>
  /** Honours a revocation for good, and mails it to the attestation's subject and to `notify`. */
  revoke(revocation: AlfMessage, options?: { notify?: string[] }): Promise<SentMail[]>
}
