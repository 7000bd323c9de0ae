// Where agents take mail over HTTP. The owner's word is followed anywhere. A URL from a peer may lead
// only to a public address, or back to that peer.
import { checkCard } from '../../../protocol/alf/card.js'
import type { AlfMessage, Card } from '../../../protocol/alf/types.js'
import { LIMITS } from '../../../protocol/limits.js'
import { bareHostOf, hostOf, urlIn } from '../../../protocol/urls.js'
import type { Change, Records } from '../../../store/records.js'
import { isLoopback, isPublic } from '../../outbound.js'
import type { PostOffice } from '../post-office.js'
import { call, type Target } from './call.js'

/** How long a card, or the lack of one, is believed. */
const CARD_MS = 3_600_000

/** Who is on the line. `address` is left out if a proxy or a web page may be speaking for another. */
export interface Caller {
  address?: string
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

export class WebAddresses {
  readonly #office: PostOffice
  readonly #rows: Records<Row>
  readonly #names: Records<string>
  readonly #cardAskedAt = new Map<string, number>()

  constructor(office: PostOffice) {
    this.#office = office
    this.#rows = office.store.records('webAddresses')
    this.#names = office.store.records('webNames')
  }

  async give(did: string, url: string): Promise<void> {
    const row = this.#rows.get(did)
    if (row?.given === url) return
    this.#cardAskedAt.delete(did)
    await this.#rows.put(did, { ...row, given: url, earlier: row?.given })
  }

  /** For a given URL at which there is no inbox. The one before it counts again. */
  async withdraw(did: string, url: URL): Promise<void> {
    const { given, earlier, ...rest } = this.#rows.get(did) ?? {}
    if (given && new URL(given).href === url.href) await this.#rows.put(did, { ...rest, given: earlier })
  }

  /** For a message whose signature is checked. */
  learning({ from, reply_to, timestamp, transit }: AlfMessage, caller: Caller = {}): Change[] {
    const hasHops = Array.isArray((transit as { route?: unknown } | null | undefined)?.route)
    const claim = claimOf(reply_to, hasHops ? {} : caller)
    const row = claim && this.#rows.get(from)
    const at = Date.parse(timestamp)
    if (!claim || at <= (row?.signed?.at ?? 0)) return []
    return [this.#rows.putting(from, { ...row, signed: { ...claim, at } })]
  }

  /** In the order in which to try them. An agent that has a record on the mesh is answered there. */
  targetsOf(did: string): Target[] {
    const { given, signed } = this.#rows.get(did) ?? {}
    const isWorthTrying = signed && signed.url !== given && !this.#office.directory.get(did)
    return [...(given ? [{ url: new URL(given) }] : []), ...(isWorthTrying ? [this.#targetOf(signed)] : [])]
  }

  /** From the mesh, or else as it was last fetched. */
  cardOf(did: string): Card | undefined {
    return this.#office.directory.get(did)?.record.card ?? this.#rows.get(did)?.card
  }

  /** Looks for the card beside the agent's inbox, unless that was done after `since`. */
  async refreshCard(did: string, since: number = Date.now() - CARD_MS): Promise<void> {
    const [target] = this.targetsOf(did)
    if (!target || (this.#cardAskedAt.get(did) ?? 0) > since) return
    if (this.#cardAskedAt.size >= LIMITS.agentRecords) this.#cardAskedAt.clear()
    this.#cardAskedAt.set(did, Date.now())
    await this.#fetchCard(did, { ...target, url: cardBeside(target.url) })
  }

  /** The card of a sender that is not on the mesh, from where its signed message says. */
  async senderCard({ from, meta, reply_to }: AlfMessage, caller: Caller = {}): Promise<Card | undefined> {
    const inbox = urlIn(reply_to)
    const claim = claimOf(meta?.card ?? (inbox && cardBeside(inbox).href), caller)
    if (claim) await this.#fetchCard(from, this.#targetOf(claim))
    return this.cardOf(from)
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
      this.#office.settings.allowPrivateUrls || mayLeadTo(claim, address)
    return { url: new URL(claim.url), mayDial }
  }

  async #fetchCard(did: string, target: Target): Promise<void> {
    const answer = await call(target, undefined, this.#office.stopping).catch(() => undefined)
    const card = answer?.body as Card
    if (answer?.status !== 200 || checkCard(card) || card.did !== did) return
    const row = this.#rows.get(did)
    const isOlder = Date.parse(card.signed_at ?? '') < Date.parse(row?.card?.signed_at ?? '')
    if (!isOlder) await this.#rows.put(did, { ...row, card })
  }
}

function cardBeside(inbox: URL): URL {
  return new URL('card', inbox.href.replace(/^ws/, 'http'))
}
