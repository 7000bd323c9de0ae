// Where agents take mail over HTTP. A URL from the owner may lead anywhere. A URL from a peer may lead
// only to a public address, or back to that peer.

import { env } from '../../../core/env.js'
import { isLoopback, isPublic, troubleOf } from '../../../core/http/outbound.js'
import { checkCard, HANDLE } from '../../../protocol/alf/card.js'
import type { AlfMessage, Card } from '../../../protocol/alf/types.js'
import { RookeryError } from '../../../protocol/errors.js'
import { LIMITS } from '../../../protocol/limits.js'
import { bareHostOf, hostOf, urlIn } from '../../../protocol/urls.js'
import type { Change, Records } from '../../../store/records.js'
import type { MailParts } from '../parts.js'
import { call, type Target } from './call.js'

/** How long a fetched card, or the failure to fetch one, is cached. */
const CARD_MS = 3_600_000

/** The HTTP client. `address` is left out if a proxy or a web page may be acting for someone else. */
export interface Caller {
  address?: string
  isOnSocket?: boolean
}

/** A sender's URL, with the address from which it came. */
export interface Claim extends Caller {
  url: string
}

interface Row {
  given?: string
  /** What `given` replaced. */
  earlier?: string
  /** From the `reply_to` of its newest mail. */
  signed?: Claim & { at: number }
  /** From the `endpoints` of a card that was resolved by its URL. Those are not signed. */
  listed?: Claim
  card?: Card
}

/** Stock agents often give a loopback URL to a remote peer, and mean their own machine. */
export function claimOf(text: unknown, { address }: Caller): Claim | undefined {
  const url = urlIn(text)
  if (!url || url.href.length > LIMITS.urlLength) return undefined
  const isLocal = url.hostname === 'localhost' || isLoopback(bareHostOf(url))
  if (isLocal && address && !isLoopback(address)) url.hostname = hostOf(address)
  return { url: url.href, address }
}

export function mayLeadTo({ address: peer }: Caller, address: string): boolean {
  return (
    isPublic(address) || address === peer || (peer !== undefined && isLoopback(peer) && isLoopback(address))
  )
}

type Parts = Pick<MailParts, 'store' | 'directory' | 'stopping' | 'settings'>

export class WebAddresses {
  readonly #parts: Parts
  readonly #rows: Records<Row>
  readonly #names: Records<string>
  readonly #cardAskedAt = new Map<string, number>()

  constructor(parts: Parts) {
    this.#parts = parts
    this.#rows = parts.store.records('webAddresses')
    this.#names = parts.store.records('webNames')
  }

  async give(did: string, url: string): Promise<void> {
    const row = this.#rows.get(did)
    if (row?.given === url) return
    this.#cardAskedAt.delete(did)
    await this.#rows.put(did, { ...row, given: url, earlier: row?.given })
  }

  /** Forgets a URL from the owner at which there is no inbox, and goes back to the one before it. */
  async withdraw(did: string, url: URL): Promise<void> {
    const { given, earlier, ...rest } = this.#rows.get(did) ?? {}
    if (given && new URL(given).href === url.href) await this.#rows.put(did, { ...rest, given: earlier })
  }

  /** The writes that remember a message's `reply_to`. Check its signature first. */
  learning({ from, reply_to, timestamp, transit }: AlfMessage, caller: Caller): Change[] {
    const hasHops = Array.isArray((transit as { route?: unknown } | null | undefined)?.route)
    const claim = claimOf(reply_to, hasHops ? {} : caller)
    const row = claim && this.#rows.get(from)
    // A mail that is dated ahead must not keep its sender's later URLs out.
    const at = Math.min(Date.parse(timestamp), env.now())
    if (!claim || at <= (row?.signed?.at ?? 0)) return []
    return [this.#rows.putting(from, { ...row, signed: { ...claim, at, isOnSocket: caller.isOnSocket } })]
  }

  /** An agent's URLs, in the order in which to try them. A URL that it gave itself is skipped if it is on the mesh. */
  targetsOf(did: string): Target[] {
    const { given, signed, listed } = this.#rows.get(did) ?? {}
    const claim = signed ?? (given ? undefined : listed)
    const isWorthTrying = claim && claim.url !== given && !this.#parts.directory.get(did)
    return [...(given ? [{ url: new URL(given) }] : []), ...(isWorthTrying ? [this.#targetOf(claim)] : [])]
  }

  /** Whether the newest mail that gave a URL for replies came on a WebSocket. */
  wroteOnSocket(did: string): boolean {
    return this.#rows.get(did)?.signed?.isOnSocket === true
  }

  /** From the mesh, or else as it was last fetched. */
  cardOf(did: string): Card | undefined {
    return this.#parts.directory.get(did)?.record.card ?? this.#rows.get(did)?.card
  }

  /** Looks for the card beside the agent's inbox, unless that was done after `since`. True if it was there. */
  async refreshCard(did: string, since: number = env.now() - CARD_MS): Promise<boolean> {
    const [target] = this.targetsOf(did)
    if (!target || (this.#cardAskedAt.get(did) ?? 0) > since) return false
    this.#noteAsking(did)
    const card = await this.#cardAt({ ...target, url: cardBeside(target.url) }).catch(() => undefined)
    if (card?.did === did) await this.#keep(card)
    return card?.did === did
  }

  /**
   * The card of a sender that is not on the mesh, from where its signed message says. Keys are free,
   * so a stranger's card is stored only if it is accepted.
   */
  async senderCard(
    { from, meta, reply_to }: AlfMessage,
    caller: Caller,
    isAccepted: (card: Card) => boolean,
  ): Promise<Card | undefined> {
    const known = this.cardOf(from)
    const inbox = urlIn(reply_to)
    const claim = claimOf(meta?.card ?? (inbox && cardBeside(inbox).href), caller)
    const isRecent = (this.#cardAskedAt.get(from) ?? 0) > env.now() - CARD_MS
    if (!claim || (known && isRecent && isAccepted(known))) return known
    const card = await this.#cardAt(this.#targetOf(claim)).catch(() => undefined)
    if (card?.did !== from) return known
    if (!known && !isAccepted(card)) return card
    await this.#keep(card)
    this.#noteAsking(from)
    return this.cardOf(from)
  }

  /**
   * Fetches a card, keeps it with its inbox, and resolves to its DID. The URL may have come from a
   * stranger by way of a model, so it is checked as a peer's is.
   * @throws {RookeryError} `fetch_failed`, `malformed` or `bad_signature`.
   */
  async resolve(url: URL, allowPrivate: boolean): Promise<string> {
    const server: Caller = {}
    const mayDial = (address: string): boolean => {
      server.address ??= address
      return allowPrivate || this.#parts.settings.current.allowPrivateUrls || isPublic(address)
    }
    const card = await this.#cardAt({ url, mayDial, remedy: 'pass --allow-private' })
    await this.#keep(card, claimOf(card.endpoints?.inbox, server))
    return card.did
  }

  /** The agents whose card, as it was last fetched from the web, has this handle. Without one, all that have any. */
  async handles(handle?: string): Promise<{ handle: string; did: string }[]> {
    const found: { handle: string; did: string }[] = []
    for await (const rows of this.#names.pages(handle === undefined ? '@' : handleKey(handle, '')))
      for (const [key, did] of rows) found.push({ handle: key.slice(1, key.indexOf(' ')), did })
    return found
  }

  /** A stock agent answers a mail by the name that it gave it, and not by its id. */
  nameFor(did: string, name: string): string | undefined {
    return this.#names.get(`${did} ${name}`)
  }

  naming(did: string, name: string, id: string): Change {
    return this.#names.putting(`${did} ${name}`, id)
  }

  #targetOf(claim: Claim): Target {
    const mayDial = (address: string): boolean =>
      this.#parts.settings.current.allowPrivateUrls || mayLeadTo(claim, address)
    return { url: new URL(claim.url), mayDial }
  }

  #noteAsking(did: string): void {
    if (this.#cardAskedAt.size >= LIMITS.agentRecords) this.#cardAskedAt.clear()
    this.#cardAskedAt.set(did, env.now())
  }

  /** @throws {RookeryError} unless a card is there, and verifies. */
  async #cardAt(target: Target): Promise<Card> {
    const failure = (cause: string): RookeryError =>
      new RookeryError('fetch_failed', `Cannot fetch ${target.url}: ${cause}.`)
    const { status, body } = await call(target, undefined, this.#parts.stopping).catch((error) => {
      throw failure(troubleOf(error))
    })
    if (status !== 200) throw failure(`it answered ${status}`)
    if (body === undefined) throw failure(`its answer is not JSON of up to ${LIMITS.webAnswerBytes} bytes`)
    const refusal = checkCard(body)
    if (refusal)
      throw new RookeryError(refusal.reason, `${target.url} holds no signed card: ${refusal.message}.`)
    return body as Card
  }

  /** An older card replaces nothing. */
  async #keep(card: Card, inbox?: Claim): Promise<void> {
    const { did, handle } = card
    const row = this.#rows.get(did)
    if (Date.parse(card.signed_at ?? '') < Date.parse(row?.card?.signed_at ?? '')) return
    await this.#parts.store.commit([
      ...(row?.card ? [this.#names.deleting(handleKey(row.card.handle, did))] : []),
      ...(HANDLE.test(handle) ? [this.#names.putting(handleKey(handle, did), did)] : []),
      this.#rows.putting(did, { ...row, card, listed: inbox ?? row?.listed }),
    ])
  }
}

function handleKey(handle: string, did: string): string {
  return `@${handle} ${did}`
}

function cardBeside(inbox: URL): URL {
  return new URL('card', inbox.href.replace(/^ws/, 'http'))
}
