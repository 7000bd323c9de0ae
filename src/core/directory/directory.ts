import { placeOfRecord } from '../../protocol/alf/dht-places.js'
import { isAuthentic, parseRecord } from '../../protocol/alf/record.js'
import type { AgentRecord } from '../../protocol/alf/types.js'
import { LIMITS } from '../../protocol/limits.js'
import type { Records } from '../../store/records.js'
import { env } from '../env.js'
import type { RecordStore } from '../network.js'

/** A record that is only seen again is saved at most this often. */
const RESAVE_MS = 86_400_000

interface Stored {
  text: string
  /** When a source last gave this version. */
  seenAt: number
  /** This agent has resolved it, or exchanged mail with it. Only then does its handle name it. */
  isContact?: boolean
  /** This node is its mailbox. */
  isClient?: boolean
}

export interface Listing extends Omit<Stored, 'isClient'> {
  record: AgentRecord
  place: number
  /** It was learnt in a public run, and is not saved: its addresses would lead a later run back there. */
  isTransient?: boolean
}

/** The newest record of each agent that this node knows of. It is also this node's part of the DHT. */
export class Directory implements RecordStore {
  readonly #table: Records<Stored>
  readonly #self: string
  readonly #isPublic: boolean
  /** In the order in which they were last seen, the oldest first. */
  readonly #listings = new Map<string, Listing>()
  /** The agents whose mailbox this node has agreed to be. Anyone can ask, so their number is limited. */
  readonly #clients = new Set<string>()
  #onNewRecord: (record: AgentRecord) => void = () => {}

  private constructor(table: Records<Stored>, self: string, isPublic: boolean) {
    this.#table = table
    this.#self = self
    this.#isPublic = isPublic
  }

  static async load(table: Records<Stored>, self: string, isPublic: boolean): Promise<Directory> {
    const directory = new Directory(table, self, isPublic)
    for (const { isClient, ...stored } of (await table.all()).sort((a, b) => a.seenAt - b.seenAt)) {
      const record: AgentRecord = JSON.parse(stored.text)
      directory.#listings.set(record.did, { ...stored, record, place: placeOfRecord(record.did) })
      if (isClient) directory.#clients.add(record.did)
    }
    for (const did of directory.#listings.keys()) directory.admit(did)
    return directory
  }

  onNewRecord(listener: (record: AgentRecord) => void): void {
    this.#onNewRecord = listener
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
    if (known?.text === text) {
      const isDue = Math.floor(known.seenAt / RESAVE_MS) !== Math.floor(env.now() / RESAVE_MS)
      this.#list({ ...known, seenAt: env.now() })
      if (isDue) this.#write(record.did)
    }
    if (record.version <= (known?.record.version ?? -1) || !isAuthentic(record)) return
    this.#save({
      text,
      seenAt: env.now(),
      isContact: known?.isContact,
      isTransient: known ? known.isTransient : this.#isPublic && record.did !== this.#self,
      record,
      place: placeOfRecord(record.did),
    })
    if (this.#listings.size > LIMITS.agentRecords) this.#dropOne()
    this.#onNewRecord(record)
  }

  markContact(did: string): void {
    const listing = this.#listings.get(did)
    if (listing && !listing.isContact) this.#save({ ...listing, isContact: true })
  }

  /** The agents for which this node holds mail. */
  clients(): Listing[] {
    return this.all().filter(({ record }) => this.#clients.has(record.did))
  }

  /** Whether that agent's record names this node as a mailbox. */
  isNamedBy(did: string): boolean {
    return this.get(did)?.record.mailboxes.some((mailbox) => mailbox.did === this.#self) ?? false
  }

  /** Makes an agent a client if its record names this node and there is room. Returns whether it is one. */
  admit(did: string): boolean {
    const wasClient = this.#clients.has(did)
    if (!this.isNamedBy(did)) this.#clients.delete(did)
    else if (this.#clients.size < LIMITS.mailboxClients) this.#clients.add(did)
    if (this.#clients.has(did) !== wasClient) this.#write(did)
    return this.#clients.has(did)
  }

  #list(listing: Listing): void {
    this.#listings.delete(listing.record.did)
    this.#listings.set(listing.record.did, listing)
    this.admit(listing.record.did)
  }

  #save(listing: Listing): void {
    this.#list(listing)
    this.#write(listing.record.did)
  }

  /** Ignores a failure: the record can be fetched again, and other writers report a failing store. */
  #write(did: string): void {
    const { text, seenAt, isContact, isTransient } = this.#listings.get(did) as Listing
    const isClient = this.#clients.has(did) || undefined
    if (!isTransient) this.#table.put(did, { text, seenAt, isContact, isClient }).catch(() => {})
  }

  /** Anyone can make keys, so strangers are dropped first, and a flood of them pushes out no contact. */
  #dropOne(): void {
    const others = this.all().filter(({ record }) => record.did !== this.#self)
    const strangers = others.filter(({ isContact }) => !isContact)
    const spare = strangers.find(({ record }) => !this.#clients.has(record.did))
    const { record } = (spare ?? strangers[0] ?? others[0]) as Listing
    this.#listings.delete(record.did)
    this.#clients.delete(record.did)
    this.#table.delete(record.did).catch(() => {})
  }
}
