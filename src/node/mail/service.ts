// Puts the parts of mail together, and runs them for the life of the node.
import { setTimeout as delay } from 'node:timers/promises'
import { keyOfDid } from '../../protocol/alf/did.js'
import { messageOf } from '../../protocol/errors.js'
import { identityIn } from '../../protocol/identity.js'
import { readConfig, writeConfig } from '../home/config.js'
import { Turns } from '../turns.js'
import { Attestations } from './attestations.js'
import { Counter } from './counter.js'
import { Courier } from './courier.js'
import { Egress } from './egress.js'
import { Finder } from './finder.js'
import { Inbox } from './inbox.js'
import { Ingress } from './ingress.js'
import { Mailbox } from './mailbox.js'
import type { MailSettings, MailStep, Resolver } from './options.js'
import { Outbox } from './outbox.js'
import { MAIL_PROTOCOL } from './parcel.js'
import type { PostOffice } from './post-office.js'
import { Presence } from './presence.js'
import { Quota } from './quota.js'
import { changed, settingsOf } from './settings.js'
import { Sorting } from './sorting.js'

const EXPIRY_MS = 1000
const REPUBLISH_CHECK_MS = 600_000
/** An agent that reads its mail and leaves at once still gets its acknowledgements out in this time. */
const LAST_ROUND_MS = 2000

export class MailService {
  readonly office: PostOffice
  readonly inbox: Inbox
  readonly outbox: Outbox
  readonly egress: Egress
  readonly finder: Finder
  readonly attestations: Attestations
  readonly presence: Presence
  readonly #mailbox: Mailbox
  readonly #courier: Courier
  readonly #counter: Counter
  readonly #stopping = new AbortController()
  #timers: NodeJS.Timeout[] = []
  readonly #configuring = new Turns()

  constructor(
    parts: Omit<PostOffice, 'settings' | 'stopping'>,
    steps: MailStep[],
    resolver: Resolver | undefined,
  ) {
    const office = {
      ...parts,
      settings: settingsOf(parts.config, parts.key.identity.agentId),
      stopping: this.#stopping.signal,
    }
    const quota = new Quota()
    const inbox = new Inbox(office)
    const outbox = new Outbox(office.store, quota)
    const finder = new Finder(office, resolver)
    const attestations = new Attestations(office)
    const onRevocation = (): void => this.presence.update()
    const sorting = new Sorting(
      office,
      new Ingress(office, { inbox, outbox, finder, attestations, steps, onRevocation }),
      outbox,
      quota,
    )
    this.office = office
    this.inbox = inbox
    this.outbox = outbox
    this.finder = finder
    this.attestations = attestations
    this.presence = new Presence(office, finder, attestations)
    this.egress = new Egress(office, outbox, attestations, steps)
    this.#mailbox = new Mailbox(office, finder, quota)
    this.#courier = new Courier(office, outbox, finder, this.egress, (wires) =>
      sorting.take(office.key.identity.did, wires),
    )
    this.#counter = new Counter(office, sorting, this.#mailbox)
  }

  /** Call it before the mesh listens. */
  async serve(): Promise<void> {
    const { mesh, directory, key } = this.office
    await Promise.all([this.inbox.load(), this.outbox.load(), this.#mailbox.load()])
    await mesh.streams.handle(MAIL_PROTOCOL, (frames) => this.#counter.serve(frames))
    mesh.watchPeers(MAIL_PROTOCOL.id, (peerId, isHere) => {
      const did = keyOfDid(identityIn(peerId)?.did)?.did
      if (did && !this.#stopping.signal.aborted) this.#peerChanged(did, isHere)
    })
    directory.onNews(({ did }) => {
      if (did !== key.identity.did) this.#courier.hurry([did])
    })
  }

  /** Once the mesh listens. */
  start(): void {
    this.presence.start()
    this.#courier.hurry()
    this.#timers = [
      setInterval(() => this.#dropExpired(), EXPIRY_MS),
      setInterval(() => this.#mailbox.republish(), REPUBLISH_CHECK_MS),
    ]
  }

  async stop(): Promise<void> {
    for (const timer of this.#timers) clearInterval(timer)
    const lastRound = this.#counter.untilTaken().then(() => this.#courier.untilIdle())
    await Promise.all([
      this.presence.settle(),
      Promise.race([lastRound, delay(LAST_ROUND_MS, undefined, { ref: false })]),
    ])
    this.#stopping.abort()
    this.presence.stop()
    this.#courier.stop()
    this.#mailbox.stop()
  }

  /** @throws {RookeryError} `invalid_input` or `locked`. */
  configure(changes: unknown): Promise<MailSettings> {
    const { office } = this
    return this.#configuring.take(async () => {
      const config = changed(office.config, changes)
      const saved = await readConfig(office.home)
      await writeConfig(office.home, { ...saved, mail: changed(saved.mail, changes) })
      office.config = config
      office.settings = settingsOf(config, office.key.identity.agentId)
      this.presence.update()
      return office.settings
    })
  }

  #peerChanged(did: string, isHere: boolean): void {
    if (isHere) {
      this.presence.met(did)
      this.#mailbox.met(did)
      // The first peer is the way to everyone else.
      this.#courier.hurry(this.office.mesh.peerCount === 1 ? undefined : [did])
    } else {
      this.presence.parted(did)
    }
    this.#mailbox.republish()
  }

  #dropExpired(): void {
    Promise.all([this.outbox.dropExpired(Date.now()), this.#mailbox.dropExpired(Date.now())]).catch(
      (error) => {
        clearInterval(this.#timers[0])
        this.office.warn(`Cannot drop expired mail: ${messageOf(error)}`)
      },
    )
  }
}
