// Puts the parts of mail together, and runs them for the life of the node.

import { setMaxListeners } from 'node:events'
import { unlessLate } from '../../core/async/deadline.js'
import { Mutex } from '../../core/async/mutex.js'
import type { Core } from '../../core/core.js'
import type { Finder } from '../../core/directory/finder.js'
import { env, type Timer } from '../../core/env.js'
import { keyOfDid } from '../../protocol/alf/did.js'
import { messageOf } from '../../protocol/errors.js'
import { identityIn } from '../../protocol/identity.js'
import { isRefusedForNow } from '../../store/committer.js'
import type { FileService } from '../transfer/files/service.js'
import { Attestations } from './attestations.js'
import { type Batch, MAIL_PROTOCOL } from './batch.js'
import { Dispatcher } from './dispatcher.js'
import { Egress } from './egress.js'
import type { MailSetup } from './feature.js'
import { WebAddresses, webAgentsCalled } from './http/addresses.js'
import { MailEndpoint } from './http/endpoint.js'
import { AlfRelay } from './http/relay.js'
import { RelayRegistration } from './http/relay-registration.js'
import { Sockets } from './http/sockets.js'
import { HttpTransport } from './http/transport.js'
import { MailInbox } from './inbox.js'
import { Ingress } from './ingress.js'
import { Mailbox } from './mailbox.js'
import type { MailSettings } from './options.js'
import { Outbox } from './outbox.js'
import { OutboxSender } from './outbox-sender.js'
import { OutgoingAttachments } from './outgoing-attachments.js'
import type { PostOffice } from './post-office.js'
import { Presence } from './presence.js'
import { exchange } from './protocol-client.js'
import { ProtocolHandler } from './protocol-handler.js'
import { MailboxQuota } from './quota.js'
import { changed, settingsOf } from './settings.js'

const EXPIRY_MS = 1000
const REPUBLISH_CHECK_MS = 600_000
const SWEEP_MS = 600_000
/** An agent that reads its mail and leaves at once still gets its acknowledgements out in this time. */
const LAST_ROUND_MS = 2000

export class MailService {
  readonly office: PostOffice
  readonly inbox: MailInbox
  readonly outbox: Outbox
  readonly egress: Egress
  readonly finder: Finder
  readonly attestations: Attestations
  readonly presence: Presence
  readonly addresses: WebAddresses
  readonly endpoint: MailEndpoint
  readonly registration: RelayRegistration
  readonly #saveConfig: MailSetup['saveConfig']
  readonly #attachments: OutgoingAttachments
  readonly #relay: AlfRelay
  readonly #mailbox: Mailbox
  readonly #sender: OutboxSender
  readonly #handler: ProtocolHandler
  readonly #stopping = new AbortController()
  readonly #configuring = new Mutex()
  #expiryTimer: Timer | undefined
  #timers: Timer[] = []

  constructor(parts: Core, files: FileService, { config, steps, resolver, saveConfig }: MailSetup) {
    setMaxListeners(0, this.#stopping.signal)
    const office = {
      ...parts,
      config,
      settings: settingsOf(config, parts.key.identity.agentId),
      stopping: this.#stopping.signal,
    }
    const quota = new MailboxQuota()
    const outbox = new Outbox(office.store, quota)
    const { finder } = parts
    finder.resolver = resolver
    finder.askPeer = (did): Promise<Batch> => exchange(office, did, (ask) => ask({ op: 'records', to: did }))
    parts.agents.addHandles((handle) => webAgentsCalled(parts.store, handle))
    const attachments = new OutgoingAttachments(office, files.shares, outbox)
    const inbox = new MailInbox(office, files)
    inbox.onArrival((mail) => {
      parts.changes.notify()
      parts.logger.debug(mail, 'mail stored')
    })
    const attestations = new Attestations(office)
    const onRevocation = (): void => this.presence.update()
    const addresses = new WebAddresses(office)
    const common = { outbox, finder, attestations, addresses, steps }
    const dispatcher = new Dispatcher(
      office,
      new Ingress(office, { ...common, inbox, onRevocation }),
      outbox,
      quota,
    )
    const sockets = new Sockets(office, dispatcher)
    const relay = new AlfRelay(office, { outbox, quota, addresses })
    const http = new HttpTransport(office, { outbox, addresses, sockets, relay })
    const replyUrlFor = (did: string): string | undefined => (http.knows(did) ? this.inboxUrl : undefined)
    const isOnWeb = (did: string): boolean => http.knows(did) && !office.directory.get(did)
    const toSelf = (wires: string[]): Promise<Batch> => dispatcher.take(office.key.identity.did, wires)
    this.office = office
    this.inbox = inbox
    this.outbox = outbox
    this.finder = finder
    this.attestations = attestations
    this.addresses = addresses
    this.presence = new Presence(office, finder, attestations, relay)
    this.egress = new Egress(office, { ...common, attachments, replyUrlFor, isOnWeb })
    this.#saveConfig = saveConfig
    this.#attachments = attachments
    this.endpoint = new MailEndpoint(office, { dispatcher, sockets, relay })
    this.registration = new RelayRegistration(office, sockets)
    this.#relay = relay
    this.#mailbox = new Mailbox(office, finder, quota)
    this.#sender = new OutboxSender(office, { ...common, egress: this.egress, http, toSelf })
    sockets.onReachable = (did): void => this.#sender.retryNow([did])
    this.#handler = new ProtocolHandler(office, dispatcher, this.#mailbox)
  }

  get settings(): MailSettings {
    return this.office.settings
  }

  /** Where agents outside the mesh can write to this one, if anywhere. */
  get inboxUrl(): string | undefined {
    return this.registration.address ?? this.endpoint.inboxUrl
  }

  /** Call it before the mesh listens. */
  async serve(): Promise<void> {
    const { network, directory, key } = this.office
    await Promise.all([this.inbox.load(), this.outbox.load(), this.#mailbox.load(), this.#relay.load()])
    await this.#attachments.resume()
    await network.streams.handle(MAIL_PROTOCOL, (frames) => this.#handler.serve(frames))
    network.watchPeers(MAIL_PROTOCOL.id, (peerId, isHere) => {
      const did = keyOfDid(identityIn(peerId)?.did)?.did
      if (did && !this.#stopping.signal.aborted) this.#peerChanged(did, isHere)
    })
    directory.onNewRecord((record) => {
      if (record.did === key.identity.did) this.presence.noteOwnRecord(record)
      else this.#sender.retryNow([record.did])
    })
  }

  /** Once the mesh listens. */
  start(): void {
    this.presence.start()
    this.#sender.retryNow()
    void this.registration.update()
    this.#expiryTimer = env.setInterval(() => this.#dropExpired(), EXPIRY_MS)
    this.#timers = [
      this.#expiryTimer,
      env.setInterval(() => this.#mailbox.republish(), REPUBLISH_CHECK_MS),
      env.setInterval(() => this.#attachments.sweep(), SWEEP_MS),
    ]
  }

  async stop(): Promise<void> {
    for (const timer of this.#timers) env.clearTimer(timer)
    const lastRound = this.#handler.untilTaken().then(() => this.#sender.untilIdle())
    await Promise.all([this.presence.settle(), unlessLate(lastRound, LAST_ROUND_MS)])
    this.#stopping.abort()
    this.presence.stop()
    this.#sender.stop()
    this.#mailbox.stop()
  }

  /** @throws {RookeryError} `invalid_input` or `locked`. */
  configure(changes: unknown): Promise<MailSettings> {
    const { office } = this
    return this.#configuring.run(async () => {
      const config = changed(office.config, changes)
      await this.#saveConfig((saved) => changed(saved, changes))
      office.config = config
      office.settings = settingsOf(config, office.key.identity.agentId)
      this.presence.update()
      this.#sender.retryNow()
      await this.registration.update()
      return office.settings
    })
  }

  #peerChanged(did: string, isHere: boolean): void {
    if (isHere) {
      this.presence.peerConnected(did)
      this.#mailbox.peerConnected(did)
      // The first peer is the way to everyone else.
      this.#sender.retryNow(this.office.network.peerCount === 1 ? undefined : [did])
    } else {
      this.presence.peerDisconnected(did)
    }
    this.#mailbox.republish()
  }

  #dropExpired(): void {
    Promise.all([this.outbox.dropExpired(env.now()), this.#mailbox.dropExpired(env.now())]).catch((error) => {
      if (isRefusedForNow(error)) return
      env.clearTimer(this.#expiryTimer)
      this.office.warn(`Cannot drop expired mail: ${messageOf(error)}`)
    })
  }
}
