// Prepares outgoing mail. It runs the custom steps, adds what the recipient's card demands, and seals the message.

import type { Core } from '../../core/core.js'
import { env } from '../../core/env.js'
import { demandKeyOf } from '../../protocol/alf/did.js'
import { nextStopOf, routeOf } from '../../protocol/alf/hops.js'
import { expiryOf, newMessage, newMessageId } from '../../protocol/alf/message.js'
import { type Demands, demandsOf } from '../../protocol/alf/policies.js'
import { seal } from '../../protocol/alf/sealing.js'
import type { AlfAttachment, AlfMessage, Level } from '../../protocol/alf/types.js'
import { isRefusal, RookeryError } from '../../protocol/errors.js'
import { LIMITS } from '../../protocol/limits.js'
import type { Watch } from '../transfer/files/reports.js'
import { ForwardSecrecy } from './forward-secrecy.js'
import { HashcashWorker } from './hashcash-worker.js'
import type { MailDraft } from './options.js'
import type { Outgoing } from './outbox.js'
import type { AttachedFile, PreparedAttachments } from './outgoing-attachments.js'
import type { MailParts } from './parts.js'
import type { SentMail } from './reports.js'
import { refuseIfLocked } from './settings.js'
import { checkMessage, runSteps } from './steps.js'

/** A draft with every agent named by its DID. */
export interface AddressedDraft extends Omit<MailDraft, 'attachments'> {
  to: string
  /** By default, a new one. */
  id?: string
  attachments?: (AlfAttachment | AttachedFile)[]
  parent?: { id: string; threadId: string }
  /** A revocation is accepted even by an agent that takes mail only from agents with an owner. */
  isRevocation?: boolean
  /** It is encrypted, whatever the settings say. */
  isPrivate?: boolean
}

type Parts = Pick<Core, 'key' | 'directory' | 'finder' | 'alfNetwork' | 'warn'> &
  Pick<
    MailParts,
    | 'stopping'
    | 'settings'
    | 'steps'
    | 'outbox'
    | 'attachments'
    | 'attestations'
    | 'addresses'
    | 'http'
    | 'sentTexts'
  > & {
    /** Where agents outside the mesh can write to this one. */
    inboxUrl(): string | undefined
  }

export class Egress {
  readonly secrecy: ForwardSecrecy
  readonly #parts: Parts
  readonly #hashcash: HashcashWorker

  constructor(parts: Parts) {
    this.#parts = parts
    this.secrecy = new ForwardSecrecy(parts)
    this.#hashcash = new HashcashWorker(parts.stopping)
  }

  /**
   * Resolves once the mail is in the outbox, on disk and sealed.
   * @throws {RookeryError} with the reason for which it cannot be sent.
   */
  async send(draft: AddressedDraft, watch?: Watch): Promise<SentMail> {
    const { directory, addresses, attachments, http, steps } = this.#parts
    const level = this.#levelFor(draft)
    const firstStop = draft.route?.[0] ?? draft.to
    if (draft.url) await addresses.give(firstStop, draft.url)
    if (!draft.attachments) return this.#enqueue(draft, level)
    const text = JSON.stringify({
      ...draft,
      attachments: draft.attachments.map((each) => ({ ...each, source: null })),
    })
    const prepared = await attachments.prepare(
      draft.attachments,
      {
        textBytes: Buffer.byteLength(text),
        isOnMesh: !http.knows(firstStop) || directory.get(firstStop) !== undefined,
        asText: steps.some(({ outgoing }) => outgoing),
      },
      watch ?? { signal: this.#parts.stopping, onProgress: () => {} },
    )
    return this.#enqueue(draft, level, prepared).finally(() => attachments.discard(prepared))
  }

  async #enqueue(draft: AddressedDraft, wanted: Level, prepared?: PreparedAttachments): Promise<SentMail> {
    const { key, directory, warn, outbox, attestations, attachments, steps, sentTexts } = this.#parts
    const composed = this.#compose(draft, prepared?.attachments)
    const result = checkMessage(composed) ?? (await runSteps(steps, composed, warn))
    if (isRefusal(result)) throw new RookeryError(result.reason, `Cannot send this: ${result.message}.`)

    const proof = wanted > 0 ? attestations.ownerProof() : undefined
    const message = { ...result.message, meta: { ...result.message.meta, ...proof } }
    const { id, to, payload } = message
    const route = routeOf(message)
    const stops = [...route, to].map((did) => demandKeyOf(did).did)
    const hasLoop = route.length > 0 && new Set([...stops, message.from]).size <= stops.length
    if (route.length > LIMITS.mailHops || hasLoop) {
      throw new RookeryError(
        'invalid_input',
        `A route has up to ${LIMITS.mailHops} relays, and names no agent twice.`,
      )
    }
    const stop = nextStopOf(message, key.identity.did)
    const mayRise = wanted === 2 && draft.level === undefined
    const plan = mayRise || wanted === 3 ? this.secrecy.planFor({ to, stop }, wanted === 3) : undefined
    const level = plan?.prekey ? 3 : (Math.min(wanted, 2) as Level)
    const buffer = prepared?.buffer
    const { digest, messageKey, ...sealed } = seal(message, level, key, { prekey: plan?.prekey, buffer })
    const wire = buffer?.expand(sealed.wire) ?? sealed.wire
    const secrecy = plan && { ...plan, messageKey }
    const tooLarge = sizeProblemOf(wire)
    if (tooLarge) throw new RookeryError('too_large', tooLarge)

    const sent: SentMail = {
      id,
      to,
      subject: payload.subject ?? null,
      threadId: payload.thread_id ?? id,
      state: 'queued',
      level: Math.max(level, wanted) as Level,
      sentAt: Date.parse(message.timestamp),
      expiresAt: expiryOf(message, LIMITS.mailKeptMs),
    }
    const hasOwner = proof !== undefined || draft.isRevocation === true
    const enqueue = (): Promise<void> =>
      outbox.enqueue(sent, { stop, digest, level, hasOwner, route, secrecy }, wire, (serial) =>
        sentTexts.adding(serial, sent, payload),
      )
    await (prepared ? attachments.share(prepared, sent, enqueue) : enqueue())
    directory.markContact(to)
    return { ...sent }
  }

  /** Whether the recipient's card, fetched anew, asks for something that a waiting mail lacks. */
  async isOutdated(item: Outgoing): Promise<boolean> {
    const isOutdated = (): boolean => this.#unmetDemands(item) !== undefined || this.secrecy.isOutdated(item)
    if (!isOutdated()) await this.#refreshCard(item.to, env.now())
    return isOutdated()
  }

  /** Makes a waiting mail meet its recipient's card, or fails it if it cannot. */
  async conform(item: Outgoing): Promise<void> {
    const { own, to } = item
    const { directory, key, outbox, attestations } = this.#parts
    if (!own) return
    directory.markContact(to)
    if (this.#whyUnsendable(item)) await this.#refreshCard(to, own.sent.sentAt)
    const objection = this.#whyUnsendable(item)
    if (objection) return outbox.finish(item, { reason: 'policy_unmet', message: objection })
    const demands = this.#unmetDemands(item)
    if (!demands) return

    const needsOwner = demands.owner
    const needsStamp = demands.stampBits > own.stampBits
    const proof = attestations.ownerProof()
    const [stored] = await outbox.queue.withWires([item])
    if (!stored) return
    const message: AlfMessage = JSON.parse(stored.wire)
    const postage = { to, timestamp: message.timestamp, bits: demands.stampBits }
    const stamp = needsStamp ? { pow: await this.#hashcash.mint(postage) } : undefined
    const level = Math.max(item.level, demands.level, needsOwner ? 1 : 0) as Level
    const meta = { ...message.meta, ...(needsOwner ? proof : {}), ...stamp }
    const { wire, digest } = seal({ ...message, meta }, level, key)
    const tooLarge = sizeProblemOf(wire)
    if (tooLarge) return outbox.finish(item, { reason: 'too_large', message: tooLarge })

    const current = item.own as typeof own
    const met = {
      hasOwner: own.hasOwner || needsOwner,
      stampBits: Math.max(own.stampBits, demands.stampBits),
    }
    const earlier = [...(own.earlier ?? []), item.digest]
    await outbox.queue.update(
      item,
      { digest, level, own: { ...current, ...met, earlier, sent: { ...current.sent, level } } },
      wire,
    )
  }

  /** The demands of the recipient's card, if the mail fails one. `owner` is true only if that demand is unmet. */
  #unmetDemands({ own, to, level }: Outgoing): Demands | undefined {
    const demands = demandsOf(this.#parts.addresses.cardOf(to))
    const owner = demands.owner && !own?.hasOwner
    const isMet = !owner && demands.level <= level && demands.stampBits <= (own?.stampBits ?? 0)
    return isMet ? undefined : { ...demands, owner }
  }

  #whyUnsendable(item: Outgoing): string | undefined {
    const { owner, stampBits = 0 } = this.#unmetDemands(item) ?? {}
    if (owner && !this.#parts.attestations.isOwned)
      return `${item.to} takes mail only from agents with an owner, and this one has none.`
    return stampBits > LIMITS.mintedBits
      ? `${item.to} asks for ${stampBits} bits of Hashcash, and at most ${LIMITS.mintedBits} are minted.`
      : undefined
  }

  /** Fetches an agent's card again, unless it was seen after `since`. */
  async #refreshCard(did: string, since: number): Promise<void> {
    const { finder, addresses } = this.#parts
    if ((this.#parts.directory.get(did)?.seenAt ?? 0) <= since) await finder.refresh(did)
    await addresses.refreshCard(did, since)
  }

  #levelFor({ level, isPrivate }: AddressedDraft): Level {
    const { config, current } = this.#parts.settings
    if (level === undefined) return Math.max(current.level, isPrivate ? 2 : 0) as Level
    if (level < 3 && current.level === 3)
      throw new RookeryError(
        'invalid_input',
        'This agent\'s setting "level" is 3, so it sends no mail without forward secrecy.',
      )
    if (level < current.level) refuseIfLocked(config, 'encryption')
    if (level === 0 && current.level > 0) {
      throw new RookeryError(
        'invalid_input',
        'This agent\'s card promises signatures. To send unsigned mail, set "level" to 0 in its settings.',
      )
    }
    return level
  }

  #compose(
    { id = newMessageId(), to, content, contentType, subject, meta, parent, ttlMs, route }: AddressedDraft,
    attachments: AlfAttachment[] | undefined,
  ): AlfMessage {
    const { key, alfNetwork: network, http, inboxUrl } = this.#parts
    const hints = { ...(ttlMs && { ttl: Math.ceil(ttlMs / 1000) }), ...(route?.length && { route }) }
    const content_type = contentType ?? (typeof content === 'string' ? undefined : 'application/json')
    const payload = {
      content,
      content_type,
      subject,
      thread_id: parent?.threadId ?? id,
      parent_id: parent?.id,
      attachments,
      meta,
    }
    const reply_to = http.knows(route?.[0] ?? to) ? inboxUrl() : undefined
    return newMessage({ network, id, from: key.identity.did, to, reply_to, meta: hints }, payload, env.now())
  }
}

function sizeProblemOf(wire: string | Buffer): string | undefined {
  const bytes = Buffer.byteLength(wire)
  if (bytes <= LIMITS.mailSendBytes) return undefined
  return `The message has ${bytes} bytes, and the limit is ${LIMITS.mailSendBytes}. Encryption adds a third, so send long text as an attachment, and to an agent outside the mesh send files past 14 MB with --reference.`
}
