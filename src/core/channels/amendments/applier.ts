// Applies the retractions and corrections that reach a log, however they came, and whether before their posts or after.
import { correctedBy, type Retracted, retractedBy } from '../../../protocol/amendments.js'
import { messageOf, stopped } from '../../../protocol/errors.js'
import { entryIdentity } from '../../../protocol/swarmrelay/entry.js'
import type { Entry, Envelope } from '../../../protocol/swarmrelay/envelope.js'
import { messageKey } from '../../../protocol/swarmrelay/names.js'
import { AMENDMENT_TAG, amendmentTagsOf, FOREIGN_RETRACTION_TAG } from '../../../protocol/tags.js'
import { type ChannelLog, entryOf } from '../../../store/channel-log.js'
import type { Change, Records } from '../../../store/records.js'
import { LogConsumer, type Step } from '../../log-consumer.js'
import type { NodeParts } from '../../parts.js'
import type { Pruner } from '../retention/pruner.js'

/** The checkpoint that exists once the entries of format 1, which lack the tags, have been told from later ones. */
const NOTED = '|'
const MAY_AMEND = /"retracts"|"replaces"/

/** A team's admins, as the team feature gives them. */
export interface Moderation {
  /** Whether an admin has had the entry with this identity retracted. */
  hasRetracted(identity: string): boolean
  /** Has the team agree to that. It rejects unless this agent is an admin. */
  retract(identity: string): Promise<void>
}

type Parts = Pick<NodeParts, 'store' | 'warn'>

export class Amendments {
  moderation: Moderation | undefined
  readonly #parts: Parts
  readonly #pruner: Pruner
  readonly #checkpoints: Records<number>
  readonly #corrected: Records<1>
  readonly #consumer: LogConsumer<ChannelLog>
  #isStopped = false

  constructor(parts: Parts, pruner: Pruner) {
    const { store } = parts
    this.#parts = parts
    this.#pruner = pruner
    this.#checkpoints = store.records('amended')
    this.#corrected = store.records('corrected')
    this.#consumer = new LogConsumer({
      store,
      checkpoints: this.#checkpoints,
      step: (log, after): Promise<Step> => this.#step(log, after),
      onFailure: (error): void => this.#warn(error),
    })
    store.onStored((log, entries) => {
      if (entries.some(({ envelope }) => amendmentTagsOf(envelope).length > 0)) this.#consumer.wake(log)
    })
  }

  /** Call it before any entry can arrive. A store that takes no writes must still open. */
  async start(): Promise<void> {
    const { store } = this.#parts
    const logs = store.logs().map(({ log }) => log)
    try {
      const untagged = logs.map((log) => this.#checkpoints.putting(NOTED + log.name, log.tip))
      if (!this.#checkpoints.get(NOTED))
        await store.commit([...untagged, this.#checkpoints.putting(NOTED, 1)])
      for (const log of logs) this.#consumer.wake(log)
    } catch (error) {
      this.#warn(error)
    }
  }

  stop(): Promise<void> {
    this.#isStopped = true
    return this.#consumer.stop()
  }

  catchUp(log: ChannelLog): Promise<void> {
    return this.#consumer.catchUp(log)
  }

  /** Looks again at the retractions by others than the authors. Call it when `moderation` may know of more. */
  review(): void {
    const applyAll = async (): Promise<void> => {
      for (const { log } of this.#parts.store.logs()) {
        for await (const rows of log.tagged(FOREIGN_RETRACTION_TAG))
          for (const row of rows) await this.#retract(log, entryOf(row).envelope)
      }
    }
    applyAll().catch((error) => this.#warn(error))
  }

  /** The post that an entry retracts, if its sender may do that. */
  honoured(envelope: Envelope): Retracted | undefined {
    const post = retractedBy(envelope)
    const isAllowed =
      post && (post.sender === envelope.sender || this.moderation?.hasRetracted(entryIdentity(post)))
    return isAllowed ? post : undefined
  }

  /** Whether the channel has ever had a correction, or with an author and an id, whether that post has. */
  hasCorrections({ name }: ChannelLog, post?: Pick<Envelope, 'sender' | 'id'>): boolean {
    return this.#corrected.get(nameOf(name, post)) !== undefined
  }

  async #step(log: ChannelLog, after: number): Promise<Step> {
    const isUntagged = after < (this.#checkpoints.get(NOTED + log.name) ?? 0)
    const { entries, upTo } = await (isUntagged ? nextByScan(log, after) : nextByTag(log, after))
    const changes: Change[] = []
    for (const { envelope, storedSeq } of entries) {
      await this.#retract(log, envelope)
      const id = correctedBy(envelope)
      for (const post of id === undefined ? [] : [undefined, { sender: envelope.sender, id }])
        changes.push(this.#corrected.putting(nameOf(log.name, post), 1))
      for (const tag of isUntagged ? amendmentTagsOf(envelope) : [])
        changes.push({ bytes: 0, stage: (batch): void => log.tags.stage(batch, tag, storedSeq) })
    }
    return { upTo, changes: isUntagged || entries.length > 0 ? changes : undefined }
  }

  async #retract(log: ChannelLog, envelope: Envelope): Promise<void> {
    const post = this.honoured(envelope)
    if (post && !this.#isStopped)
      await this.#pruner.inTurn(() => log.retract(post.timestamp, entryIdentity(post)))
    if (this.#isStopped) throw stopped()
  }

  #warn(error: unknown): void {
    if (!this.#isStopped)
      this.#parts.warn(`A retraction or correction may not be applied yet: ${messageOf(error)}`)
  }
}

function nameOf(channel: string, post: Pick<Envelope, 'sender' | 'id'> | undefined): string {
  return `${channel}|${post ? `${post.sender}|${messageKey(post.id)}` : ''}`
}

async function nextByTag(log: ChannelLog, after: number): Promise<{ entries: Entry[]; upTo: number }> {
  const { tip } = log
  for await (const rows of log.tagged(AMENDMENT_TAG, { after }))
    return { entries: rows.map(entryOf), upTo: rows.at(-1)?.storedSeq as number }
  return { entries: [], upTo: tip }
}

async function nextByScan(log: ChannelLog, after: number): Promise<{ entries: Entry[]; upTo: number }> {
  const { tip } = log
  const rows = await log.rows(after)
  return {
    entries: rows.filter(({ wire }) => MAY_AMEND.test(wire)).map(entryOf),
    upTo: rows.at(-1)?.storedSeq ?? tip,
  }
}
