// What a caller says about mail. These types are public.
import type { Resolver } from '../../core/reports.js'
import type { AlfMessage, Level } from '../../protocol/alf/types.js'
import type { Json, JsonObject } from '../../protocol/json.js'
import type { Mail } from './reports.js'

/** Remembered in the home's `config.json`, under `mail`. */
export interface MailSettings {
  /** A short name on the card: lower-case letters, digits and dashes. */
  handle: string
  description: string
  /** What is sent: 0 open, 1 signed, 2 signed and encrypted, at level 3 wherever the recipient offers that, or 3 and nothing less. */
  level: Level
  requireSignature: boolean
  requireEncryption: boolean
  /** Mail that arrived or was sent longer ago than this is deleted, read or not. With null, it is kept. */
  keepMs: number | null
  /** The Hashcash that senders must mint. 0 asks for none. */
  powBits: number
  /** The most mails taken from one sender in a minute. Others wait in its outbox. */
  ratePerMinute: number
  /** DIDs. If there are any, only they can send, and `block` is not consulted. */
  allow: string[]
  block: string[]
  /** DIDs. If there are any, a sender needs a live attestation that one of them owns it. */
  owners: string[]
  /** The DIDs of the nodes that hold this agent's mail while it is away. With null, it picks among its peers. */
  mailboxes: string[] | null
  /** Whether this node holds and relays mail for others. */
  carry: boolean
  /** Whether it gives aliases to any agent that asks over HTTP, and holds their mail. */
  alfRelay: boolean
  /** The origin of a node that is to be this agent's relay. */
  relayUrl: string | null
  /** Whether a URL from a peer may lead into this machine or a private network. */
  allowPrivateUrls: boolean
  /**
   * The agents whose WebSocket gets their mail on its handshake alone, with no challenge: a list of DIDs,
   * or true for all. Whoever replays such an agent's handshake can take its mail.
   */
  trustHandshake: boolean | string[]
}

/** Nothing lets the message pass as it is. A `status` of 408, 429 or 5xx has the sender try again. */
export type StepResult = undefined | { message: AlfMessage } | { refuse: string; status?: number }

/** What is known of an incoming message when a step sees it. */
export type Findings = Pick<Mail, 'verified' | 'encrypted' | 'owner' | 'hops'>

/**
 * Middleware. It sees messages in the clear. One that throws refuses the message. A step with the
 * name of a standard one (`lists`, `hashcash`, `rate`, `owner`) takes its place.
 */
export interface MailStep {
  name: string
  /** May run more than once for a message that it refused, or across a crash. */
  incoming?(message: AlfMessage, findings: Findings): StepResult | void | Promise<StepResult> | Promise<void>
  outgoing?(message: AlfMessage): StepResult | void | Promise<StepResult> | Promise<void>
}

export interface MailOptions extends Partial<MailSettings> {
  /** They run after those in `config.json`, and are not remembered. */
  steps?: MailStep[]
  /** What it gives is verified, and never replaces a newer record. */
  resolver?: Resolver
}

/** A `path` or `data` that does not fit in the mail is copied, shared with the recipient, and sent as a reference. */
export type AttachmentDraft = { contentType?: string } & (
  | { path: string; filename?: string }
  | { filename: string; data: Uint8Array }
  | { filename: string; url: string; digest: string; size?: number }
)

/** A mail must match all that is given. */
export interface MailQuery {
  /** An agent. Unsigned mail that only claims to be from it matches too. */
  from?: string
  /** A thread's id, or the id of any mail in it. */
  thread?: string
  /** Words of its subject, its text or the names of its files, as for `channels.search`. */
  search?: string
  /** It arrived, or was sent, longer ago than this. */
  olderThanMs?: number
}

export interface MailDraft {
  /** Text, or a JSON object or array. */
  content: Json
  /** By default `text/plain` for text, and else `application/json`. */
  contentType?: string
  subject?: string
  attachments?: AttachmentDraft[]
  /** For applications. It is encrypted with the content. */
  meta?: JsonObject
  /** It is raised if the recipient's card asks for more. With 3, the mail fails unless it can have forward secrecy. */
  level?: Level
  /** How long it is tried and kept: at most 7 days, which is the default. */
  ttlMs?: number
  /** The agents that are to relay it, in order. */
  route?: string[]
  /** The recipient's inbox, as an http(s) or ws(s) URL, or with `route` the first relay's. It is remembered. */
  url?: string
}
