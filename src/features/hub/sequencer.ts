// Decides what enters a hub's record, and numbers it. Clients' posts and entries from the mesh pass the same checks.

import type { Core } from '../../core/core.js'
import { env } from '../../core/env.js'
import { LogConsumer, type Step } from '../../core/log-consumer.js'
import { codeOf, isRefusal, messageOf, stopped } from '../../protocol/errors.js'
import { isJsonObject, sameJson } from '../../protocol/json.js'
import { ledgerEntryOf } from '../../protocol/ledger/subject.js'
import { checkPlainText } from '../../protocol/plain-text.js'
import { failureOf } from '../../protocol/polls/hub-record.js'
import { proveEntry, type VerifiedEntry } from '../../protocol/swarmrelay/entry.js'
import type { Entry, Envelope } from '../../protocol/swarmrelay/envelope.js'
import { subjectTag } from '../../protocol/tags.js'
import { type ChannelLog, entryOf } from '../../store/channel-log.js'
import { isRefusedForNow } from '../../store/committer.js'
import { type Catalog, takesPlaintext } from './catalog.js'
import type { Placeholders } from './placeholders.js'
import type { HubPolls } from './polls.js'
import { type HubEnvelope, numbered, type RecordIndex } from './record-index.js'
import type { Registry } from './registry.js'
import { badInput, Rejection } from './rejection.js'
import type { StagedTable, Transactions } from './transactions.js'

/** Clients get a turn after this many entries from the mesh. */
const STEP_ENTRIES = 256
/** Stands in for an unknown sender's key, so that a malformed envelope is reported before an unknown sender. */
const NO_KEY = '0'.repeat(64)
/** The ways in which the owner's rules refuse an entry. */
const NOT_KEPT = ['expired', 'unwanted_author']

interface Parts extends Pick<Core, 'store' | 'channels' | 'warn'> {
  transactions: Transactions
  catalog: Catalog
  registry: Registry
  record: RecordIndex
  polls: HubPolls
  placeholders: Placeholders
}

export class HubSequencer {
  /** The URLs by which clients reach this hub. A poll must name one of them as its ledger. */
  origins: string[] = []
  readonly #parts: Parts
  /** For each channel, how much of the node's log has been judged. */
  readonly #checkpoints: StagedTable<number>
  readonly #consumer: LogConsumer<ChannelLog>

  constructor(parts: Parts) {
    this.#parts = parts
    this.#checkpoints = parts.transactions.open('hubMarks')
    this.#consumer = new LogConsumer({
      store: parts.store,
      checkpoints: this.#checkpoints.saved,
      step: (log, after): Promise<Step> => this.#step(log, after),
      onFailure(error, { name }): void {
        if (isRefusedForNow(error)) return
        parts.warn(`The hub cannot number #${name}: ${messageOf(error)}`)
        throw error
      },
    })
  }

  /** Takes a client's post. Resolves once the post is on disk, in both the log and the record. */
  async post(channel: string, body: unknown): Promise<{ alreadyStored?: true; envelope: HubEnvelope }> {
    const { transactions, channels, catalog, registry, record, polls } = this.#parts
    const entry = this.#verified(channel, body)
    const { envelope, senderPublicKey } = entry
    const result = await transactions.run(async () => {
      polls.trim()
      catalog.demandOpen(channel)
      const position = record.positionOf(envelope.id)
      const earlier = position && (await record.at(position))
      if (earlier && sameJson(earlier, numbered(envelope, earlier.storedSeq)))
        return { alreadyStored: true as const, envelope: earlier }

      if (checkPlainText(envelope)) throw badEncryption('encryption_required')
      const now = env.now()
      const rejection = await this.#rejectionOf(envelope, now)
      if (rejection) throw rejection
      const storedSeq = await channels.carry(entry).catch((error) => {
        throw NOT_KEPT.includes(String(codeOf(error)))
          ? new Rejection(403, messageOf(error), { reason: error.code })
          : error
      })
      registry.noteSeen(senderPublicKey, now)
      return { envelope: this.#append({ envelope, senderPublicKey, storedSeq }, now) }
    })
    record.notifyReaders(channel)
    return result
  }

  /** Numbers a log's new entries in the background. */
  follow(log: ChannelLog): void {
    if (this.#parts.catalog.serves(log.name)) this.#consumer.wake(log)
  }

  async catchUp(log: ChannelLog): Promise<void> {
    if (this.#parts.catalog.serves(log.name)) await this.#consumer.catchUp(log)
  }

  async stop(): Promise<void> {
    await this.#consumer.stop(stopped())
    await this.#parts.transactions.untilDone()
  }

  /** The checkpoint is saved in the same transaction as the numbers, so the step returns no `changes`. */
  async #step(log: ChannelLog, after: number): Promise<Step> {
    const { transactions, record, polls } = this.#parts
    return transactions.run(async () => {
      polls.trim()
      const { tip } = log
      const entries = await log.read(after, STEP_ENTRIES)
      for (const entry of entries) await this.#numberIfValid(log, entry)
      const upTo = entries.at(-1)?.storedSeq ?? tip
      this.#checkpoints.set(log.name, upTo)
      return { upTo, onSaved: () => record.notifyReaders(log.name) }
    })
  }

  async #numberIfValid(log: ChannelLog, entry: Entry): Promise<void> {
    const { registry, record } = this.#parts
    const { envelope, senderPublicKey } = entry
    const now = env.now()
    const moved = record.relocate(entry)
    if (moved) this.#parts.polls.relocated(envelope, moved)
    if (record.positionOf(envelope.id) || !registry.noteSeen(senderPublicKey, now)) return
    if (await this.#rejectionOf(envelope, now)) return
    this.#append(entry, now)

    // On a mesh, a ballot can overtake its poll.
    const ledgerEntry = ledgerEntryOf(envelope)
    if (ledgerEntry?.kind !== 'poll' || ledgerEntry.role !== 'opening') return
    for await (const rows of log.tagged(subjectTag(ledgerEntry))) {
      for (const row of rows)
        if (row.storedSeq < entry.storedSeq) await this.#numberIfValid(log, entryOf(row))
    }
  }

  #verified(channel: string, body: unknown): VerifiedEntry {
    if (!isJsonObject(body) || body.channel !== channel || typeof body.sender !== 'string') throw badInput()
    const publicKey = this.#parts.registry.get(body.sender)?.publicKey
    const entry = proveEntry({ envelope: body, senderPublicKey: publicKey ?? NO_KEY })
    if (!isRefusal(entry)) return entry
    if (['malformed', 'too_large', 'too_deep'].includes(entry.reason)) throw badInput()
    if (!publicKey) throw new Rejection(401, `Sender ${body.sender} not registered.`)
    const failure = failureOf(body as unknown as Envelope, publicKey)
    throw failure ? new Rejection(403, `Validation failed: ${failure}`) : badEncryption(entry.reason)
  }

  async #rejectionOf(envelope: Envelope, now: number): Promise<Rejection | undefined> {
    const { catalog, record, polls, placeholders } = this.#parts
    if (!envelope.encrypted && !takesPlaintext(catalog.staged(envelope.channel)))
      return badEncryption('encryption_required')
    // A placeholder has its number already, but a bridge may bring it back.
    if (record.positionOf(envelope.id) || envelope.sender === placeholders.identity.agentId)
      return new Rejection(409, 'Envelope id is already bound to a different envelope')
    return polls.rejectionOf(envelope, this.origins, now)
  }

  #append(entry: Entry, now: number): HubEnvelope {
    const { record, polls } = this.#parts
    const position = record.append(entry, now)
    const envelope = numbered(entry.envelope, position.storedSeq)
    polls.admitted(envelope, position)
    return envelope
  }
}

function badEncryption(reason: string): Rejection {
  const error = 'Encrypted envelopes require ciphertext and valid encryption metadata'
  return new Rejection(reason === 'encryption_required' ? 403 : 400, error, { reason })
}
