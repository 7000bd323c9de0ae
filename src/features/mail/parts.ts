import type { Core } from '../../core/core.js'
import type { FileService } from '../transfer/files/service.js'
import type { Attestations } from './attestations.js'
import type { Dispatcher } from './dispatcher.js'
import type { Egress } from './egress.js'
import type { WebAddresses } from './http/addresses.js'
import type { AlfRelay } from './http/relay.js'
import type { Sockets } from './http/sockets.js'
import type { HttpTransport } from './http/transport.js'
import type { MailInbox } from './inbox.js'
import type { Ingress } from './ingress.js'
import type { Mailbox } from './mailbox.js'
import type { MailStep } from './options.js'
import type { Outbox } from './outbox.js'
import type { OutgoingAttachments } from './outgoing-attachments.js'
import type { Prekeys } from './prekeys.js'
import type { Presence } from './presence.js'
import type { ProtocolClient } from './protocol-client.js'
import type { MailboxQuota } from './quota.js'
import type { SentTexts } from './sent-texts.js'
import type { LiveSettings } from './settings.js'

/** Names the components of mail, so that each class can `Pick` those that it uses. No object has all of them. */
export interface MailParts extends Core {
  /** Aborts when the node stops. */
  stopping: AbortSignal
  settings: LiveSettings
  steps: MailStep[]
  files: FileService
  client: ProtocolClient
  quota: MailboxQuota
  inbox: MailInbox
  outbox: Outbox
  attachments: OutgoingAttachments
  attestations: Attestations
  presence: Presence
  prekeys: Prekeys
  sentTexts: SentTexts
  ingress: Ingress
  egress: Egress
  dispatcher: Dispatcher
  mailbox: Mailbox
  addresses: WebAddresses
  sockets: Sockets
  relay: AlfRelay
  http: HttpTransport
}
