// Keeps every group up to date with what arrives, and lets only one piece of work change the groups at a time.

import { Mutex } from '../../core/async/mutex.js'
import { env, type Timer } from '../../core/env.js'
import type { MailRefusal } from '../../protocol/alf/refusal.js'
import { messageOf, stopped } from '../../protocol/errors.js'
import { groupChannel } from '../../protocol/groups/names.js'
import type { Change } from '../../store/records.js'
import { type GroupRecord, GroupStore } from './group-store.js'
import { MailReader } from './mail-reader.js'
import type { GroupParts, Mode } from './mode.js'
import { SharedKeyGroup } from './shared-key.js'
import { Transcripts } from './transcripts.js'
import { TrustedRelayGroup } from './trusted-relay.js'

/** How soon it looks again after a failure, or while a request to leave waits for its author's last messages. */
const RETRY_MS = 10_000

export class GroupSupervisor {
  readonly parts: GroupParts
  readonly #modes = new WeakMap<GroupRecord, Mode>()
  readonly #byChannel = new Map<string, GroupRecord>()
  readonly #mailReader: MailReader
  readonly #mutex = new Mutex()
  readonly #stopping = new AbortController()
  /** The groups that may have something new to read. */
  readonly #due = new Set<GroupRecord>()
  #isWaking = false
  #retry: Timer | undefined

  constructor(parts: Omit<GroupParts, 'groupStore' | 'transcripts' | 'stopping'>) {
    const [groupStore, transcripts] = [new GroupStore(parts.store), new Transcripts(parts.store)]
    this.parts = { ...parts, groupStore, transcripts, stopping: this.#stopping.signal }
    this.#mailReader = new MailReader(this.parts, (did) => {
      const record = groupStore.get(did)
      if (record?.mode !== 'trusted-relay') return undefined
      this.#due.add(record)
      return this.modeOf(record) as TrustedRelayGroup
    })
  }

  /** Call it once mail and channels are running. */
  async start(): Promise<void> {
    const { groupStore, store, mail, key } = this.parts
    await groupStore.load()
    for (const record of groupStore.all()) this.#track(record)
    store.onStored(({ name }) => {
      const record = this.#byChannel.get(name)
      if (!record) return
      this.#due.add(record)
      this.#wake()
    })
    mail.ingress.guard = (message): MailRefusal | undefined => {
      const own = groupStore.get(key.identity.did)
      const mode = own && this.modeOf(own)
      return mode instanceof TrustedRelayGroup ? mode.refusalOf(message) : undefined
    }
    mail.inbox.onArrival(() => this.#wake())
    this.#wake()
  }

  async stop(): Promise<void> {
    this.#stopping.abort(stopped())
    env.clearTimer(this.#retry)
    await this.#mutex.untilDone()
  }

  /** Reads all that has arrived, and then runs `work`. Nothing else changes a group meanwhile. */
  withLock<Result>(work: () => Result | Promise<Result>): Promise<Result> {
    return this.#mutex.run(async () => {
      this.#stopping.signal.throwIfAborted()
      await this.#catchUp()
      return work()
    })
  }

  modeOf(record: GroupRecord): Mode {
    const Kind = record.mode === 'shared-key' ? SharedKeyGroup : TrustedRelayGroup
    const mode = this.#modes.get(record) ?? new Kind(this.parts, record)
    this.#modes.set(record, mode)
    return mode
  }

  /** Call it only inside `withLock`. */
  async save(record: GroupRecord, ...also: Change[]): Promise<void> {
    await this.parts.store.commit([
      this.parts.groupStore.saving(record),
      this.#mailReader.checkpoint,
      ...also,
    ])
    this.#track(record)
    await this.modeOf(record).catchUp()
  }

  #track(record: GroupRecord): void {
    if (!record.accepted) return
    this.#byChannel.set(groupChannel(record.id), record)
    this.#due.add(record)
  }

  #wake(): void {
    if (this.#isWaking) return
    this.#isWaking = true
    void this.#mutex.run(() => {
      this.#isWaking = false
      return this.#catchUp()
    })
  }

  async #catchUp(): Promise<void> {
    await this.#attempt(() => this.#mailReader.catchUp())
    for (const record of [...this.#due]) {
      this.#due.delete(record)
      const isDone = await this.#attempt(() => this.modeOf(record).catchUp())
      if (isDone && Object.keys(record.leavers ?? {}).length === 0) continue
      this.#due.add(record)
      this.#wakeLater()
    }
  }

  /** A full outbox or disk holds this work up, and must not stop reads. */
  async #attempt(work: () => Promise<void>): Promise<boolean> {
    if (this.#stopping.signal.aborted) return false
    try {
      await work()
      return true
    } catch (error) {
      if (!this.#stopping.signal.aborted && !this.#retry)
        this.parts.warn(`Groups are not up to date: ${messageOf(error)}`)
      this.#wakeLater()
      return false
    }
  }

  #wakeLater(): void {
    if (this.#stopping.signal.aborted) return
    this.#retry ??= env.setTimeout(() => {
      this.#retry = undefined
      this.#wake()
    }, RETRY_MS)
  }
}
