// All incoming mail passes through here, whatever its transport. Its address, signature and encryption are checked,
// then the standard and custom steps run, and then it is stored in the inbox.

import { KeyedMutex } from '../../core/async/mutex.js'
import type { Core } from '../../core/core.js'
import { env } from '../../core/env.js'
import { provenOwnerOf } from '../../protocol/alf/attestation.js'
import { hopsOf } from '../../protocol/alf/hops.js'
import { checkExpiry, MESH_SCHEME, type Received } from '../../protocol/alf/message.js'
import { brokenPromises } from '../../protocol/alf/policies.js'
import { type MailRefusal, refuse } from '../../protocol/alf/refusal.js'
import { type Revoked, revocationIn } from '../../protocol/alf/revocation.js'
import { checkAddress, checkHeader, levelOf, type Opened, openPayload } from '../../protocol/alf/sealing.js'
import type { AlfMessage, Card } from '../../protocol/alf/types.js'
import { unwrap } from '../../protocol/alf/wrappers.js'
import { isRefusal } from '../../protocol/errors.js'
import type { Caller } from './http/addresses.js'
import { nameOf, searchedIn } from './inbox.js'
import { importAttachments } from './incoming-attachments.js'
import { bytesToIndex } from './mail-index.js'
import type { Findings } from './options.js'
import type { MailParts } from './parts.js'
import type { Unlocked } from './prekeys.js'
import { isListed } from './settings.js'
import { StandardSteps } from './standard-steps.js'
import { runSteps } from './steps.js'
import { visibleFieldsOf } from './visible-fields.js'

/** The message was accepted, now or earlier. `stored` resolves when it is on disk. */
export interface Admitted {
  stored: Promise<void>
}

export interface Arrival extends Caller {
  /** Whoever brought it is trusted to have dropped it if it had expired, so this node's clock is not consulted. */
  isTimely?: boolean
}

type Parts = Pick<
  Core,
  'key' | 'store' | 'home' | 'directory' | 'finder' | 'agents' | 'alfNetwork' | 'warn'
> &
  Pick<
    MailParts,
    | 'settings'
    | 'steps'
    | 'inbox'
    | 'outbox'
    | 'attestations'
    | 'presence'
    | 'addresses'
    | 'prekeys'
    | 'sentTexts'
  >

export class Ingress {
  /** Lets another feature refuse a mail that is meant for it. It sees the message in the clear. */
  guard: (message: AlfMessage) => MailRefusal | undefined = () => undefined
  readonly #parts: Parts
  readonly #standard: StandardSteps
  /** The messages that are being checked or stored, by name. */
  readonly #underWay = new KeyedMutex()

  constructor(parts: Parts) {
    this.#parts = parts
    this.#standard = new StandardSteps(parts)
  }

  /** A duplicate is accepted without further checks, so that its sender stops retrying. It is not stored twice. */
  async admit(received: Received, arrival: Arrival): Promise<Admitted | MailRefusal> {
    const { message } = received
    const { key, alfNetwork: network, settings, inbox } = this.#parts
    const isKnown = inbox.has(nameOf(message, Boolean(message.signature)))
    const header =
      checkAddress(message, key.identity.did, network, settings.current.handle) ??
      (isKnown ? undefined : this.#standard.screen(message)) ??
      checkHeader(received)
    if (isRefusal(header)) return header

    const name = nameOf(message, header.isSigned)
    return new Promise((resolve, reject) => {
      const admitOnce = async (): Promise<void> => {
        if (inbox.has(name)) return resolve({ stored: Promise.resolve() })
        const result = await this.#admitNew(received, name, header.isSigned, arrival)
        resolve(result)
        // The caller goes on, but a copy of this message must wait until it is on disk.
        if (!isRefusal(result)) await result.stored
      }
      this.#underWay.run(name, admitOnce).catch(reject)
    })
  }

  async #admitNew(
    sealed: Received,
    name: string,
    verified: boolean,
    arrival: Arrival,
  ): Promise<Admitted | MailRefusal> {
    const received = this.#parts.prekeys.unlock(sealed)
    if (isRefusal(received)) return received
    const { message } = received
    const opened = this.#open(received, verified, arrival)
    if (isRefusal(opened)) return opened
    const owner = verified ? await this.#ownerOf(message, arrival) : null
    if (owner && isRefusal(owner)) return owner
    const findings: Findings = { verified, encrypted: opened.encrypted, owner, hops: hopsOf(received) }
    const refusal = this.#standard.check(message, name, findings)
    if (refusal) return this.#applyRevocations(opened) ?? refusal

    let stored: Promise<void> | undefined
    try {
      const result =
        this.guard(opened.message) ??
        (await runSteps(this.#parts.steps, opened.message, this.#parts.warn, findings))
      if (isRefusal(result)) return result
      const admitted = await this.#store(received, opened, result.message, name, findings, arrival)
      stored = isRefusal(admitted) ? undefined : admitted.stored
      return admitted
    } finally {
      const release = (): void => this.#standard.release(message)
      Promise.resolve(stored).then(release, release)
    }
  }

  #open({ message, messageKey }: Unlocked, verified: boolean, { isTimely }: Arrival): Opened | MailRefusal {
    const { key, settings } = this.#parts
    if (!verified && settings.current.requireSignature)
      return refuse('signature_required', 'it takes only signed mail')
    const opened =
      (isTimely ? undefined : checkExpiry(message, env.now())) ?? openPayload(message, key, messageKey)
    if (isRefusal(opened) || opened.encrypted || !settings.current.requireEncryption) return opened
    return refuse('encryption_required', 'it takes only encrypted mail')
  }

  /**
   * Stock agents send no owner's proof, so an attestation on the sender's card is enough without one.
   * The card is fetched only where the mail depends on it.
   */
  async #ownerOf(message: AlfMessage, caller: Caller): Promise<Findings['owner'] | MailRefusal> {
    const { attestations, addresses, settings } = this.#parts
    const proven = provenOwnerOf(message)
    const matters = this.#standard.asksForOwner && isListed(settings.current, message.from, true)
    const card = matters ? await this.#findCard(message, caller, proven) : addresses.cardOf(message.from)
    if (matters && !card && proven && settings.current.owners.includes(proven))
      return refuse('busy', "it has not yet found the sender's card")
    const attested = attestations.ownersOn(card)
    const candidates = proven && attested.includes(proven) ? [proven, ...attested] : attested
    const did = candidates.find((owner) => settings.current.owners.includes(owner)) ?? proven ?? attested[0]
    return did ? { did, attested: attested.includes(did) } : null
  }

  async #findCard(message: AlfMessage, caller: Caller, proven?: string): Promise<Card | undefined> {
    const { finder, attestations, addresses, directory, settings } = this.#parts
    const { from, reply_to } = message
    const mayBeOnMesh = proven || directory.get(from) || reply_to?.startsWith(MESH_SCHEME)
    const record = mayBeOnMesh ? await finder.recordOf(from) : undefined
    const isAccepted = (card: Card): boolean =>
      attestations.ownersOn(card).some((owner) => settings.current.owners.includes(owner))
    return record?.card ?? addresses.senderCard(message, caller, isAccepted)
  }

  /** Applies revocations by issuers that this agent relies on, even from a mail that it would refuse. */
  #applyRevocations(opened: Opened): Admitted | undefined {
    const { attestations, presence, settings, store } = this.#parts
    const issuers = [...settings.current.owners, ...attestations.own().map(({ issuer }) => issuer)]
    const changes = revocationsIn(opened, unwrap(opened.message.payload))
      .filter(({ issuer }) => issuers.includes(issuer))
      .map((revoked) => attestations.revoking(revoked))
    return changes.length > 0 ? { stored: store.commit(changes).then(() => presence.update()) } : undefined
  }

  /** `message` is as the custom steps left it. What is verified is taken from the original. */
  async #store(
    received: Received,
    opened: Opened,
    message: AlfMessage,
    name: string,
    findings: Findings,
    caller: Caller,
  ): Promise<Admitted | MailRefusal> {
    const { home, directory, store, inbox, attestations, addresses, presence } = this.#parts
    const { from, payload, meta } = message
    const wrapped = unwrap(payload)
    const files = [...(payload.attachments ?? []), ...(wrapped.at(-1)?.message.payload.attachments ?? [])]
    // It is kept twice: as it arrived, and as its text and files.
    const bytes = 2 * Buffer.byteLength(received.wire)
    const isStranger = !this.#isKnown(received.message.from, findings)
    const visible = visibleFieldsOf(message, wrapped)
    const strangerBytes = isStranger ? bytes + bytesToIndex(searchedIn(visible, files)) : undefined
    if (strangerBytes && !inbox.usage.hasRoomForStranger(strangerBytes))
      return (
        this.#applyRevocations(opened) ??
        refuse('busy', 'it has no room for more mail from agents to which it has never written')
      )
    const shortage = files.length > 0 && store.quota.shortage(bytes)
    if (shortage) throw shortage
    const revoked = revocationsIn(opened, wrapped)
    const [parentId, threadId] = [payload.parent_id, payload.thread_id].map(
      (id) => (id && findings.verified && addresses.nameFor(from, id)) || id,
    )
    const thread = threadId === payload.thread_id ? threadId : await this.#threadOf(threadId)
    const met = {
      signing: findings.verified,
      encryption: findings.encrypted,
      owner_attestation: findings.owner !== null && meta?.owner_sig !== undefined,
      pow: meta?.pow !== undefined,
    }
    const mail = {
      ...visible,
      ...findings,
      parentId: parentId ?? null,
      threadId: thread ?? (await this.#threadOf(parentId)) ?? message.id,
      attachments: await importAttachments(home, name, files),
      brokenPromises: brokenPromises(addresses.cardOf(from), met),
      receivedAt: env.now(),
      level: levelOf(received.message),
      strangerBytes,
    }
    const also = [
      ...this.#standard.changesFor(received.message, name),
      ...revoked.map((each) => attestations.revoking(each)),
      ...(findings.verified ? addresses.learning(received.message, caller) : []),
    ]
    if (findings.verified) directory.markContact(from)
    const stored = inbox.add(name, mail, received.wire, also)
    return { stored: revoked.length > 0 ? stored.then(() => presence.update()) : stored }
  }

  /** Having sent mail is not enough, since keys are free. */
  #isKnown(from: string, { verified, owner }: Findings): boolean {
    const { agents, settings, sentTexts } = this.#parts
    const { allow, owners } = settings.current
    const isVouchedFor = allow.includes(from) || (owner?.attested === true && owners.includes(owner.did))
    return (
      verified &&
      (isVouchedFor || sentTexts.hasWrittenTo(from) || agents.members.some(({ did }) => did === from))
    )
  }

  /** The thread of a parent. If the parent is unknown, its id is used as the thread's. */
  async #threadOf(parentId: string | null | undefined): Promise<string | undefined> {
    if (!parentId) return undefined
    return (
      this.#parts.outbox.get(parentId)?.threadId ?? (await this.#parts.inbox.threadOf(parentId)) ?? parentId
    )
  }
}

function revocationsIn(opened: Opened, wrapped: ReturnType<typeof unwrap>): Revoked[] {
  const authored = [
    ...(opened.isPayloadSigned ? [opened.message] : []),
    ...wrapped.flatMap((inner) => (inner.isAuthorVerified ? inner.message : [])),
  ]
  return authored.flatMap((each) => revocationIn(each) ?? [])
}
