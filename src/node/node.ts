import type { Logger } from 'pino'
import { ChangeNotifier } from '../core/async/change-notifier.js'
import { Channels } from '../core/channels/channels.js'
import { RetentionPolicy } from '../core/channels/retention/policy.js'
import { Agents } from '../core/directory/agents.js'
import { Directory } from '../core/directory/directory.js'
import { adviceOnCopy, Origin } from '../core/home/origin.js'
import { pathIn } from '../core/home/paths.js'
import { TwinAlarm } from '../core/home/twin.js'
import type { NodeParts } from '../core/parts.js'
import { Bridges } from '../features/bridges/bridges.js'
import { SendBudget } from '../features/budget/budget.js'
import { DirectMessages } from '../features/dms/direct-messages.js'
import { Groups } from '../features/groups/groups.js'
import { GroupSupervisor } from '../features/groups/supervisor.js'
import { Hooks } from '../features/hooks/hooks.js'
import { Hub } from '../features/hub/hub.js'
import { Inbox } from '../features/inbox/inbox.js'
import { LedgerClient } from '../features/ledger/client.js'
import { Pins } from '../features/ledger/pins.js'
import type { Sequencer } from '../features/ledger/sequencer.js'
import { LedgerStates } from '../features/ledger/states.js'
import { MailService } from '../features/mail/service.js'
import { refuseIfLocked } from '../features/mail/settings.js'
import { loadSteps } from '../features/mail/steps.js'
import { Polls } from '../features/polls/polls.js'
import { Tasks } from '../features/tasks/tasks.js'
import type { FileService } from '../features/transfer/files/service.js'
import { StreamService } from '../features/transfer/streams/service.js'
import type { Mesh } from '../mesh/mesh.js'
import type { SigningKey } from '../protocol/ed25519.js'
import { messageOf, RookeryError } from '../protocol/errors.js'
import { channelName } from '../protocol/swarmrelay/names.js'
import { Store } from '../store/store.js'
import { backUp } from './home/backup.js'
import { readBootstrapList } from './home/bootstrap.js'
import { type Config, overridden, readConfig, writeConfig } from './home/config.js'
import { createKey, readKey } from './home/key-file.js'
import { openLog } from './home/log-file.js'
import type { StartOptions } from './options.js'
import { meshFor, reachOf, rememberPort } from './reach.js'
import type { Backup, Status } from './reports.js'

const PUBLIC_WARNING =
  'This node is joining the public mesh. Every channel that it has joined, or joins now, becomes public with all its history.'

/** A running node: its key, store and mesh, and the capabilities that are built on them. */
export class Node {
  readonly home: string
  readonly mesh: Mesh
  readonly channels: Channels
  readonly retention: RetentionPolicy
  readonly polls: Polls
  readonly tasks: Tasks
  readonly groups: Groups
  readonly supervisor: GroupSupervisor
  readonly mail: MailService
  readonly streams: StreamService
  readonly files: FileService
  readonly agents: Agents
  readonly sequencer: Sequencer
  readonly inbox: Inbox
  readonly hooks: Hooks
  readonly hub: Hub
  readonly dms: DirectMessages
  readonly bridges: Bridges
  readonly budget: SendBudget
  readonly origin: Origin
  readonly twin: TwinAlarm
  readonly changes = new ChangeNotifier()
  readonly logger: Logger
  readonly #key: SigningKey
  readonly #store: Store

  private constructor(home: string, parts: NodeParts, mail: MailService) {
    this.home = home
    this.mail = mail
    this.streams = new StreamService(mail.office, mail.finder)
    this.files = mail.files
    this.agents = new Agents(parts, mail.office.directory)
    this.mesh = parts.mesh
    this.channels = new Channels(parts)
    const states = new LedgerStates(parts.store, parts.key.identity.publicKey)
    const ledger = new LedgerClient(parts, this.channels, states)
    const { publicKey } = parts.key.identity
    const pinParts = {
      publicKey,
      admission: this.channels.admission,
      states,
      assignments: ledger.sequencer.assignments,
    }
    this.retention = new RetentionPolicy(
      parts,
      this.channels,
      this.agents,
      (log, floor) => new Pins(pinParts, log, floor),
    )
    this.origin = parts.origin
    this.twin = parts.twin
    this.hub = new Hub(parts, { channels: this.channels, states, ledger, mail })
    this.polls = new Polls(parts.key.identity, ledger, this.agents, this.hub)
    this.dms = new DirectMessages(parts, this.channels, this.agents, mail.finder)
    this.bridges = new Bridges(parts, this.channels, () => mail.office.settings.handle)
    this.tasks = new Tasks(parts.key, ledger)
    this.supervisor = new GroupSupervisor({ ...parts, channels: this.channels, mail })
    this.groups = new Groups(this.supervisor)
    this.sequencer = ledger.sequencer
    this.#key = parts.key
    this.#store = parts.store
    this.inbox = new Inbox(parts, states, mail.inbox, this.supervisor)
    this.hooks = new Hooks(parts, mail.inbox)
    this.budget = new SendBudget(parts.store.records('facts'))
    this.logger = parts.logger
    this.#watch()
  }

  /** `open` starts the caller's servers. Settings are remembered only once those run too. */
  static async start(
    home: string,
    options: StartOptions,
    open: (node: Node, config: Config) => Promise<void>,
  ): Promise<Node> {
    const { steps: given = [], resolver, ...mailSettings } = options.mail ?? {}
    const config = overridden(await readConfig(home), options, mailSettings)
    const steps = await loadSteps(home, config.mail, given)
    if (resolver) refuseIfLocked(config.mail, 'resolver')
    const join = options.join ?? []
    if (!Array.isArray(join)) throw new RookeryError('invalid_input', 'join: expected an array')
    join.forEach(channelName)
    const publicMesh = { addresses: await readBootstrapList(), isJoined: options.public === true }
    const logger = openLog(home, config.logLevel)
    const tell = options.onWarning ?? ((message): void => process.emitWarning(message, 'RookeryWarning'))
    const warn = (message: string): void => {
      logger.warn(message)
      try {
        tell(message)
      } catch (error) {
        logger.warn({ cause: messageOf(error) }, 'onWarning threw')
      }
    }
    const existingKey = await readKey(home)
    const store = await Store.open(pathIn(home, 'store'))
    store.quota.limitBytes = config.quota || 0
    let node: Node | undefined
    try {
      const key = existingKey ?? (await createKey(home))
      const origin = new Origin(store)
      if (!existingKey) await origin.noteNewKey()
      const directory = await Directory.load(
        store.records('directory'),
        key.identity.did,
        publicMesh.isJoined,
      )
      const mesh = await meshFor(config, { home, key, store, publicMesh, shelf: directory, warn })
      const parts = { key, store, mesh, home, origin, twin: new TwinAlarm(warn), logger, warn }
      const mail = new MailService(
        { ...parts, directory, network: config.network, config: config.mail },
        steps,
        resolver,
      )
      node = new Node(home, parts, mail)
      await node.hooks.start()
      await node.channels.serve()
      await mail.serve()
      await node.streams.serve()
      await mesh.listen(config.peers)
      mail.start()
      node.channels.resume()
      for (const name of join) await node.channels.join(name)
      if (origin.isUnconfirmedCopy) warn(adviceOnCopy(home))
      await node.sequencer.start()
      await node.supervisor.start()
      node.retention.pruner.start()
      await open(node, config)
      await node.bridges.start()
      await writeConfig(home, config)
      await rememberPort(config, mesh, store)
      if (publicMesh.isJoined) warn(PUBLIC_WARNING)
      if (config.mail.alfRelay && !config.http) warn('The ALF relay takes no clients without --http.')
      await mesh.dialKnownPeers()
      await mail.presence.settle()
      logger.info({ agentId: key.identity.agentId, addresses: mesh.addresses }, 'started')
      return node
    } catch (error) {
      await (node ?? store).close()
      throw error
    }
  }

  get unflushedBytes(): number {
    return this.#store.unflushedBytes
  }

  /** Why entries and mail are refused, if they are. */
  get shortage(): string | undefined {
    return this.#store.quota.shortage()?.message
  }

  backUp(folder: string, signal: AbortSignal): Promise<Backup> {
    return backUp(this.home, this.#store, folder, signal)
  }

  status(): Status {
    const { inboxUrl } = this.mail
    const { quota } = this.#store
    const { seenAt } = this.twin
    const held = this.sequencer.assignments.held().length
    const bridges = this.bridges.list()
    return {
      ...this.#key.identity,
      home: this.home,
      pid: process.pid,
      network: this.mail.office.network,
      ...reachOf(this.mesh),
      ...(inboxUrl && { inboxUrl }),
      store: { bytes: quota.measure(), ...(quota.limitBytes > 0 && { quota: quota.limitBytes }) },
      channels: this.channels.list(false),
      refused: this.channels.refusals,
      ...(bridges.length > 0 && { bridges }),
      ...(this.origin.isUnconfirmedCopy && { copied: true }),
      ...(held > 0 && { held }),
      ...(seenAt !== undefined && { twin: { seenAt } }),
    }
  }

  /** A part that fails to stop does not keep the others running, or the home locked. */
  async close(): Promise<void> {
    this.#store.stopWaiting()
    this.streams.stop()
    const parts = [
      this.retention.pruner,
      this.files,
      this.bridges,
      this.hub,
      this.supervisor,
      this.mail,
      this.inbox,
      this.sequencer,
      this.channels,
      this.mesh,
      this.hooks,
    ]
    const failures: unknown[] = []
    for (const part of parts) await part.stop().catch((error: unknown) => failures.push(error))
    await this.#store.close()
    if (failures.length > 0) throw failures[0]
    this.logger.info('stopped')
  }

  /** Feeds the change notifier and the log. No text of a post or a mail is logged. */
  #watch(): void {
    const { changes, logger } = this
    this.#store.onError((error) => logger.warn({ cause: messageOf(error) }, 'work after a write failed'))
    this.#store.onFlush(() => changes.notify())
    this.#store.onStored(({ name, count }, { length }) =>
      logger.debug({ channel: name, added: length, count }, 'entries stored'),
    )
    this.mail.inbox.onArrival((mail) => {
      changes.notify()
      logger.debug(mail, 'mail stored')
    })
    this.mesh.onPeer((peerId, isHere) => {
      changes.notify()
      logger.info({ peerId }, isHere ? 'peer connected' : 'peer disconnected')
    })
  }
}
