import { placeOfRecord, type RecordShelf } from '../../mesh/agent-records.js'
import { isAuthentic, parseRecord } from '../../protocol/alf/record.js'
import type { AgentRecord } from '../../protocol/alf/types.js'
import { LIMITS } from '../../protocol/limits.js'
import type { Records } from '../../store/records.js'

interface Stored {
  text: string
  /** When a source last gave this version. */
  seenAt: number
  /** This agent has resolved it, or exchanged mail with it. Only then does its handle name it. */
  isContact?: boolean
}

export interface Listing extends Stored {
  record: AgentRecord
  place: number
  /** It was learnt in a public run, and is not saved: its addresses would lead a later run back there. */
  isPassing?: boolean
}

/** The newest record of each agent that this node knows of. It is also this node's part of the DHT. */
export class Directory implements RecordShelf {
  readonly #table: Records<Stored>
  readonly #self: string
  readonly #isPublic: boolean
  /** The longest unseen comes first. */
  readonly #listings = new Map<string, Listing>()
  /** Anyone can name this node as a mailbox. These are the agents that got a place. */
  readonly #clients = new Set<string>()
  #onNews: (record: AgentRecord) => void = () => {}

  private constructor(table: Records<Stored>, self: string, isPublic: boolean) {
    this.#table = table
    this.#self = self
    this.#isPublic = isPublic
  }

  static async load(table: Records<Stored>, self: string, isPublic: boolean): Promise<Directory> {
    const directory = new Directory(table, self, isPublic)
    for (const stored of (await table.all()).sort((a, b) => a.seenAt - b.seenAt)) {
      const record: AgentRecord = JSON.parse(stored.text)
      directory.#list({ ...stored, record, place: placeOfRecord(record.did) })
    }
    return directory
  }

  onNews(listener: (record: AgentRecord) => void): void {
    this.#onNews = listener
  }

  get(did: string): Listing | undefined {
    return this.#listings.get(did)
  }

  textOf(did: string): string | undefined {
    return this.#listings.get(did)?.text
  }

  all(): Listing[] {
    return [...this.#listings.values()]
  }

  offer(text: string): void {
    const record = parseRecord(text)
    if (!record) return
    const known = this.#listings.get(record.did)
    if (known?.text === text) this.#list({ ...known, seenAt: Date.now() })
    if (record.version <= (known?.record.version ?? -1) || !isAuthentic(record)) return
    this.#save({
      text,
      seenAt: Date.now(),
      isContact: known?.isContact,
      isPassing: known ? known.isPassing : this.#isPublic && record.did !== this.#self,
      record,
      place: placeOfRecord(record.did),
    })
    if (this.#listings.size > LIMITS.agentRecords) this.#dropOne()
    this.#onNews(record)
  }

  markContact(did: string): void {
    const listing = this.#listings.get(did)
    if (listing && !listing.isContact) this.#save({ ...listing, isContact: true })
  }

  /** Those whose mailbox this node is. */
  clients(): Listing[] {
    return this.all().filter(({ record }) => this.#clients.has(record.did))
  }

  /** Whether that agent's record names this node as a mailbox. */
  isNamedBy(did: string): boolean {
    return this.get(did)?.record.mailboxes.some((mailbox) => mailbox.did === this.#self) ?? false
  }

  /** Whether that agent is a client, which it becomes if its record asks for that and there is a place. */
  admit(did: string): boolean {
    if (!this.isNamedBy(did)) this.#clients.delete(did)
    else if (this.#clients.size < LIMITS.mailboxClients) this.#clients.add(did)
    return this.#clients.has(did)
  }

  #list(listing: Listing): void {
    this.#listings.delete(listing.record.did)
    this.#listings.set(listing.record.did, listing)
    this.admit(listing.record.did)
  }

  /** A record can be fetched again, and a store that fails is reported by whatever needs it. */
  #save(listing: Listing): void {
    const { text, seenAt, isContact, isPassing } = listing
    this.#list(listing)
    if (!isPassing) this.#table.put(listing.record.did, { text, seenAt, isContact }).catch(() => {})
  }

  /** Keys are free, so strangers go first, and a flood of them pushes out no contact. */
  #dropOne(): void {
    const others = this.all().filter(({ record }) => record.did !== this.#self)
    const { record } = (others.find(
      (listing) => !listing.isContact && !this.#clients.has(listing.record.did),
    ) ??
      others.find((listing) => !listing.isContact) ??
      others[0]) as Listing
    this.#listings.delete(record.did)
    this.#clients.delete(record.did)
    this.#table.delete(record.did).catch(() => {})
  }
}
