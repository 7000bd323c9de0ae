// Applies the retractions and corrections that reach a log, however they came, and whether before their posts or after.
import { correctedBy, isGenuine, type Retracted, retractedBy } from '../../../protocol/amendments.js'
import { messageOf, stopped } from '../../../protocol/errors.js'
import { entryIdentity } from '../../../protocol/swarmrelay/entry.js'
import type { Entry, Envelope } from '../../../protocol/swarmrelay/envelope.js'
import { messageKey } from '../../../protocol/swarmrelay/names.js'
import { AMENDMENT_TAG, amendmentTagsOf, FOREIGN_RETRACTION_TAG } from '../../../protocol/tags.js'
import { type ChannelLog, entryOf } from '../../../store/channel-log.js'
import type { Change, Records } from '../../../store/records.js'
import { Mutex } from '../../async/mutex.js'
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
  readonly #reviews = new Mutex()
  #isReviewDue = false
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

  async stop(): Promise<void> {
    this.#isStopped = true
    await this.#consumer.stop()
    // A store that takes no writes must still close. The next start then reads those logs again.
    await this.#saveCursors().catch(() => {})
  }

  /** For this agent's own entry, which should not wait behind those of peers. */
  async applyNow(log: ChannelLog, entry: Entry): Promise<void> {
    await this.#retract(log, [entry])
    await this.#parts.store.commit(this.#noting(log, [entry]))
  }

  /** Whether a log of format 1 may still hold posts that were retracted. */
  isScanning({ name }: ChannelLog): boolean {
    return this.#consumer.cursorOf(name) < (this.#checkpoints.get(NOTED + name) ?? 0)
  }

  /** Looks again at the retractions by others than the authors. Call it when `moderation` may know of more. */
  review(): void {
    if (this.#isReviewDue) return
    this.#isReviewDue = true
    const applyAll = async (): Promise<void> => {
      this.#isReviewDue = false
      for (const { log } of this.#parts.store.logs()) {
        for await (const rows of log.tagged(FOREIGN_RETRACTION_TAG))
          await this.#retract(log, rows.map(entryOf))
      }
    }
    this.#reviews.run(applyAll).catch((error) => this.#warn(error))
  }

  /** The post that an entry retracts, if its sender may do that. */
  honoured(envelope: Envelope): Retracted | undefined {
    const post = retractedBy(envelope)
    const isAllowed =
      post && (post.sender === envelope.sender || this.moderation?.hasRetracted(entryIdentity(post)))
    return isAllowed && isGenuine(post) ? post : undefined
  }

  /** Whether the channel has ever had a correction, or with an author and an id, whether that post has. */
  hasCorrections({ name }: ChannelLog, post?: Pick<Envelope, 'sender' | 'id'>): boolean {
    return this.#corrected.get(nameOf(name, post)) !== undefined
  }

  async #step(log: ChannelLog, after: number): Promise<Step> {
    const isUntagged = this.isScanning(log)
    const { entries, upTo } = await (isUntagged ? nextByScan(log, after) : nextByTag(log, after))
    await this.#retract(log, entries)
    const changes = this.#noting(log, entries)
    for (const { envelope, storedSeq } of isUntagged ? entries : []) {
      for (const tag of amendmentTagsOf(envelope))
        changes.push({ bytes: 0, stage: (batch): void => log.tags.stage(batch, tag, storedSeq) })
    }
    return { upTo, changes: isUntagged || entries.length > 0 ? changes : undefined }
  }

  /** A step that finds nothing writes no checkpoint. Saving them all at once spares the next start a read of each quiet log. */
  async #saveCursors(): Promise<void> {
    const { store } = this.#parts
    const changes = store.logs().flatMap(({ log: { name } }) => {
      const cursor = this.#consumer.cursorOf(name)
      return cursor > (this.#checkpoints.get(name) ?? 0) ? this.#checkpoints.putting(name, cursor) : []
    })
    if (changes.length > 0) await store.commit(changes)
  }

  async #retract(log: ChannelLog, entries: Entry[]): Promise<void> {
    if (this.#isStopped) throw stopped()
    const posts = entries.flatMap(({ envelope }) => this.honoured(envelope) ?? [])
    const named = posts.map((post) => ({ timestamp: post.timestamp, identity: entryIdentity(post) }))
    if (named.length > 0) await this.#pruner.inTurn(() => log.retract(named))
  }

  /** The changes after which `hasCorrections` knows of the corrections among these entries. */
  #noting({ name }: ChannelLog, entries: Entry[]): Change[] {
    return entries.flatMap(({ envelope }) => {
      const id = correctedBy(envelope)
      const posts = id === undefined ? [] : [undefined, { sender: envelope.sender, id }]
      return posts.map((post) => this.#corrected.putting(nameOf(name, post), 1))
    })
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
