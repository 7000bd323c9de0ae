// Puts the parts of mail together, and runs them for the life of the node.

import { setMaxListeners } from 'node:events'
import { unlessLate } from '../../core/async/deadline.js'
import { Mutex } from '../../core/async/mutex.js'
import { keepIndexed } from '../../core/channels/search.js'
import type { Core } from '../../core/core.js'
import { env, type Timer } from '../../core/env.js'
import { keyOfDid } from '../../protocol/alf/did.js'
import { messageOf } from '../../protocol/errors.js'
import { identityIn } from '../../protocol/identity.js'
import { isRefusedForNow } from '../../store/committer.js'
import type { FileService } from '../transfer/files/service.js'
import { MailArchive } from './archive.js'
import { Attestations } from './attestations.js'
import { MAIL_PROTOCOL } from './batch.js'
import { addMailConsequences } from './consequences.js'
import { Dispatcher } from './dispatcher.js'
import { Egress } from './egress.js'
import type { MailSetup } from './feature.js'
import { WebAddresses } from './http/addresses.js'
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
import { Prekeys } from './prekeys.js'
import { Presence } from './presence.js'
import { ProtocolClient } from './protocol-client.js'
import { ProtocolHandler } from './protocol-handler.js'
import { MailboxQuota } from './quota.js'
import { SentTexts } from './sent-texts.js'
import { changed, LiveSettings } from './settings.js'
import { WireFiles } from './wire-files.js'

const EXPIRY_MS = 1000
const REPUBLISH_CHECK_MS = 600_000
const SWEEP_MS = 600_000
const UPKEEP_MS = 60_000
/** How long a stopping node waits for its last acknowledgements to be sent. */
const LAST_ROUND_MS = 2000

export class MailService {
  readonly client: ProtocolClient
  readonly inbox: MailInbox
  readonly outbox: Outbox
  readonly sentTexts: SentTexts
  readonly archive: MailArchive
  readonly files: FileService
  readonly ingress: Ingress
  readonly egress: Egress
  readonly attestations: Attestations
  readonly presence: Presence
  readonly addresses: WebAddresses
  readonly endpoint: MailEndpoint
  readonly registration: RelayRegistration
  readonly #core: Pick<Core, 'key' | 'network' | 'directory' | 'warn'>
  readonly #settings: LiveSettings
  readonly #saveConfig: MailSetup['saveConfig']
  readonly #attachments: OutgoingAttachments
  readonly #prekeys: Prekeys
  readonly #relay: AlfRelay
  readonly #mailbox: Mailbox
  readonly #sender: OutboxSender
  readonly #handler: ProtocolHandler
  readonly #stopping = new AbortController()
  readonly #configuring = new Mutex()
  #expiryTimer: Timer | undefined
  #timers: Timer[] = []
  #stopIndexing: (() => void)[] = []

  constructor(core: Core, files: FileService, { config, steps, resolver, homeFiles, saveConfig }: MailSetup) {
    const { key, store, finder, agents, logger } = core
    const stopping = this.#stopping.signal
    setMaxListeners(0, stopping)
    const settings = new LiveSettings(config, key.identity.agentId)
    const client = new ProtocolClient(core)
    const quota = new MailboxQuota(store.quota)
    const base = { ...core, stopping, settings, steps, files, client, quota }

    // What mail keeps in the store.
    const inbox = new MailInbox(base)
    const outbox = new Outbox(
      store,
      quota,
      homeFiles.isOnDisk ? new WireFiles(core.home, store.quota) : undefined,
    )
    const attestations = new Attestations(core)
    const addresses = new WebAddresses(base)
    const sentTexts = new SentTexts(store, outbox)
    const prekeys = new Prekeys(core, homeFiles)
    const stored = { ...base, inbox, outbox, sentTexts, prekeys, attestations, addresses }
    this.#attachments = new OutgoingAttachments(stored)
    this.archive = new MailArchive({ ...stored, attachments: this.#attachments })
    this.#mailbox = new Mailbox(base)
    const relay = new AlfRelay(stored)
    const presence = new Presence({ ...stored, relay })

    // The way in.
    this.ingress = new Ingress({ ...stored, presence })
    const dispatcher = new Dispatcher({ ...stored, ingress: this.ingress })
    const sockets = new Sockets({ ...base, dispatcher })
    this.#handler = new ProtocolHandler({ ...base, dispatcher, mailbox: this.#mailbox })
    this.endpoint = new MailEndpoint({ ...base, dispatcher, sockets, relay })
    this.registration = new RelayRegistration({ ...base, sockets })

    // The way out.
    const http = new HttpTransport({ ...stored, sockets, relay })
    const inboxUrl = (): string | undefined => this.inboxUrl
    this.egress = new Egress({ ...stored, attachments: this.#attachments, http, inboxUrl })
    this.#sender = new OutboxSender({ ...stored, egress: this.egress, dispatcher, http })

    sockets.onReachable = (did): void => this.#sender.retryNow([did])
    inbox.onArrival((mail) => logger.debug(mail, 'mail stored'))
    finder.resolver = resolver
    finder.askPeer = (did): Promise<unknown> => client.ask(did, { op: 'records', to: did })
    addMailConsequences(core.boundary, { ...stored, presence, mailbox: this.#mailbox })
    agents.addHandles((handle) => addresses.handles(handle))

    this.client = client
    this.inbox = inbox
    this.outbox = outbox
    this.sentTexts = sentTexts
    this.files = files
    this.#prekeys = prekeys
    this.attestations = attestations
    this.addresses = addresses
    this.presence = presence
    this.#core = core
    this.#settings = settings
    this.#saveConfig = saveConfig
    this.#relay = relay
  }

  get settings(): MailSettings {
    return this.#settings.current
  }

  /** Where agents outside the mesh can write to this one, if anywhere. */
  get inboxUrl(): string | undefined {
    return this.registration.address ?? this.endpoint.inboxUrl
  }

  /** Call it before the mesh listens. */
  async serve(): Promise<void> {
    const { network, directory, key } = this.#core
    await Promise.all([this.inbox.load(), this.outbox.load(), this.#mailbox.load(), this.#relay.load()])
    await Promise.all([this.sentTexts.load(), this.#prekeys.load(), this.#attachments.resume()])
    // A node whose disk is full must still start.
    await this.sentTexts.fileEarlierMail().catch((error) => this.#warn('Cannot index the sent mail', error))
    await this.#renewPrekeys()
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

  /** Call it once the mesh listens. */
  start(): void {
    this.presence.start()
    this.#sender.retryNow()
    void this.registration.update()
    this.#expiryTimer = env.setInterval(() => this.#dropExpired(), EXPIRY_MS)
    this.#timers = [
      this.#expiryTimer,
      env.setInterval(() => this.#mailbox.republish(), REPUBLISH_CHECK_MS),
      env.setInterval(() => this.#attachments.sweep(), SWEEP_MS),
      env.setInterval(() => void this.#keepUp(), UPKEEP_MS),
    ]
    this.#stopIndexing = [this.inbox, this.sentTexts].map(({ index }) =>
      keepIndexed(index, (error) => this.#warn('Cannot index the mail', error)),
    )
    void this.#keepUp()
  }

  async stop(): Promise<void> {
    for (const timer of this.#timers) env.clearTimer(timer)
    for (const stop of this.#stopIndexing) stop()
    const lastRound = this.#handler.untilTaken().then(() => this.#sender.scheduler.untilIdle())
    await Promise.all([this.presence.settle(), unlessLate(lastRound, LAST_ROUND_MS)])
    this.#stopping.abort()
    this.presence.stop()
    this.#sender.scheduler.stop()
    this.#mailbox.stop()
    await this.inbox.changing.untilDone()
  }

  /** @throws {RookeryError} `invalid_input` or `locked`; without `yes`, `needs_consent` if a new `keepMs` would delete mail at once. */
  configure(changes: unknown, yes = false): Promise<MailSettings> {
    return this.#configuring.run(async () => {
      const config = changed(this.#settings.config, changes)
      const { keepMs } = config
      if (keepMs && keepMs !== this.settings.keepMs && !yes)
        await this.archive.refuseIfAnyMatch({ olderThanMs: keepMs })
      await this.#saveConfig((saved) => changed(saved, changes))
      const isRenamed = config.handle !== this.#settings.config.handle
      this.#settings.replace(config)
      this.presence.update()
      this.#sender.retryNow()
      await Promise.all([
        this.archive.applyRetention(),
        this.registration.update(),
        isRenamed && this.presence.announce(),
      ])
      return this.settings
    })
  }

  async #keepUp(): Promise<void> {
    await this.#renewPrekeys()
    if (this.#prekeys.current !== this.presence.record.prekey) this.presence.update()
    if (this.inbox.changing.isIdle)
      await this.archive.applyRetention().catch((error) => this.#warn('Cannot delete old mail', error))
  }

  #renewPrekeys(): Promise<void> {
    return this.#prekeys
      .renew()
      .catch((error) => this.#warn('Cannot renew the prekeys of level 3 mail', error))
  }

  #warn(what: string, error: unknown): void {
    if (!this.#stopping.signal.aborted) this.#core.warn(`${what}: ${messageOf(error)}`)
  }

  #peerChanged(did: string, isHere: boolean): void {
    if (isHere) {
      this.presence.peerConnected(did)
      this.#mailbox.peerConnected(did)
      // The first peer is the way to everyone else.
      this.#sender.retryNow(this.#core.network.peerCount === 1 ? undefined : [did])
    } else {
      this.presence.peerDisconnected(did)
    }
    this.#mailbox.republish()
  }

  #dropExpired(): void {
    Promise.all([this.outbox.dropExpired(env.now()), this.#mailbox.dropExpired(env.now())]).catch((error) => {
      if (isRefusedForNow(error)) return
      env.clearTimer(this.#expiryTimer)
      this.#core.warn(`Cannot drop expired mail: ${messageOf(error)}`)
    })
  }
}
