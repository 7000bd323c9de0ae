// The way out: custom steps, then the owner's proof and the recipient's policies, then sealing.
import { demandKeyOf } from '../../protocol/alf/did.js'
import { nextStopOf, routeOf } from '../../protocol/alf/hops.js'
import { checkForm, expiryOf, newMessage, newMessageId } from '../../protocol/alf/message.js'
import { demandsOf } from '../../protocol/alf/policies.js'
import { seal } from '../../protocol/alf/sealing.js'
import { checkStrictJson } from '../../protocol/alf/strict-json.js'
import type { AlfAttachment, AlfMessage, Level } from '../../protocol/alf/types.js'
import { isRefusal, RookeryError } from '../../protocol/errors.js'
import { LIMITS } from '../../protocol/limits.js'
import type { Attestations } from './attestations.js'
import { Minter } from './minter.js'
import type { MailDraft, MailStep } from './options.js'
import type { Outbox, Outgoing } from './outbox.js'
import type { PostOffice } from './post-office.js'
import type { SentMail } from './reports.js'
import { refuseIfLocked } from './settings.js'
import { runSteps } from './steps.js'

/** A draft with every agent named by its DID. */
export interface Letter extends Omit<MailDraft, 'attachments'> {
  to: string
  attachments?: AlfAttachment[]
  parent?: { id: string; threadId: string }
}

export class Egress {
  readonly #office: PostOffice
  readonly #outbox: Outbox
  readonly #attestations: Attestations
  readonly #steps: MailStep[]
  readonly #minter: Minter

  constructor(office: PostOffice, outbox: Outbox, attestations: Attestations, steps: MailStep[]) {
    this.#office = office
    this.#outbox = outbox
    this.#attestations = attestations
    this.#steps = steps
    this.#minter = new Minter(office.stopping)
  }

  /**
   * Resolves once the mail is in the outbox, on disk and sealed.
   * @throws {RookeryError} with the reason for which it cannot be sent.
   */
  async send(letter: Letter): Promise<SentMail> {
    const { key, directory, warn } = this.#office
    const level = this.#levelFor(letter)
    const draft = this.#compose(letter)
    const json = checkStrictJson(draft)
    const result = (isRefusal(json) ? json : checkForm(draft)) ?? (await runSteps(this.#steps, draft, warn))
    if (isRefusal(result)) throw new RookeryError(result.reason, `Cannot send this: ${result.message}.`)

    const proof = level > 0 ? this.#attestations.ownerProof() : undefined
    const message = { ...result.message, meta: { ...result.message.meta, ...proof } }
    const { id, to, payload } = message
    const route = routeOf(message)
    const stops = [...route, to].map((did) => demandKeyOf(did).did)
    if (
      route.length > LIMITS.mailHops ||
      (route.length > 0 && new Set([...stops, message.from]).size <= stops.length)
    ) {
      throw new RookeryError(
        'invalid_input',
        `A route has up to ${LIMITS.mailHops} relays, and names no agent twice.`,
      )
    }
    const { wire, digest } = seal(message, level, key)
    const tooLarge = sizeProblemOf(wire)
    if (tooLarge) throw new RookeryError('too_large', tooLarge)

    const sent: SentMail = {
      id,
      to,
      subject: payload.subject ?? null,
      threadId: payload.thread_id ?? id,
      state: 'queued',
      sentAt: Date.parse(message.timestamp),
      expiresAt: expiryOf(message, LIMITS.mailKeptMs),
    }
    const stop = nextStopOf(message, key.identity.did)
    await this.#outbox.enqueue(sent, { stop, digest, level, hasOwner: proof !== undefined, route }, wire)
    directory.markContact(to)
    return { ...sent }
  }

  /** Makes a waiting mail meet its recipient's card, or fails it if it cannot. */
  async conform(item: Outgoing): Promise<void> {
    const { own, to } = item
    const { directory, key } = this.#office
    if (!own) return
    directory.markContact(to)
    const demands = demandsOf(directory.get(to)?.record.card)
    const needsOwner = demands.owner && !own.hasOwner
    const needsStamp = demands.stampBits > own.stampBits
    if (demands.level <= item.level && !needsStamp && !needsOwner) return

    const proof = this.#attestations.ownerProof()
    const fail = (message: string): Promise<void> =>
      this.#outbox.finish(item, { reason: 'policy_unmet', message })
    if (needsOwner && !proof)
      return fail(`${to} takes mail only from agents with an owner, and this one has none.`)
    if (demands.stampBits > LIMITS.mintedBits) {
      return fail(
        `${to} asks for ${demands.stampBits} bits of Hashcash, and at most ${LIMITS.mintedBits} are minted.`,
      )
    }
    const [stored] = await this.#outbox.queue.withWires([item])
    if (!stored) return
    const message: AlfMessage = JSON.parse(stored.wire)
    const postage = { to, timestamp: message.timestamp, bits: demands.stampBits }
    const stamp = needsStamp ? { pow: await this.#minter.mint(postage) } : undefined
    const level = Math.max(item.level, demands.level, needsOwner ? 1 : 0) as Level
    const { wire, digest } = seal(
      { ...message, meta: { ...message.meta, ...(needsOwner ? proof : {}), ...stamp } },
      level,
      key,
    )
    const tooLarge = sizeProblemOf(wire)
    if (tooLarge) return this.#outbox.finish(item, { reason: 'too_large', message: tooLarge })

    const current = item.own as typeof own
    const met = {
      hasOwner: own.hasOwner || needsOwner,
      stampBits: Math.max(own.stampBits, demands.stampBits),
    }
    const earlier = [...(own.earlier ?? []), item.digest]
    await this.#outbox.queue.update(item, { digest, level, own: { ...current, ...met, earlier } }, wire)
  }

  #levelFor({ level }: Letter): Level {
    const { config, settings } = this.#office
    if (level === undefined) return settings.level
    if (level < settings.level) refuseIfLocked(config, 'encryption')
    if (level === 0 && settings.level > 0) {
      throw new RookeryError(
        'invalid_input',
        'This agent\'s card promises signatures. To send unsigned mail, set "level" to 0 in its settings.',
      )
    }
    return level
  }

  #compose({
    to,
    content,
    contentType,
    subject,
    attachments,
    meta,
    parent,
    ttlMs,
    route,
  }: Letter): AlfMessage {
    const { key, network } = this.#office
    const id = newMessageId()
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
    return newMessage({ network, id, from: key.identity.did, to, meta: hints }, payload, Date.now())
  }
}

function sizeProblemOf(wire: string): string | undefined {
  const bytes = Buffer.byteLength(wire)
  if (bytes <= LIMITS.mailSendBytes) return undefined
  return `The message has ${bytes} bytes, and the limit is ${LIMITS.mailSendBytes}. Encrypted files grow by 16/9, so send those past 14 MB by reference.`
}
