import type { Range } from '../../store/eraser.js'
import type { Change, Records } from '../../store/records.js'
import type { Store } from '../../store/store.js'

/** A message that waits on disk for its next stop. */
export interface Waiting {
  /** Its unique name in the queue. */
  key: string
  /** The DID of whoever takes it next. */
  stop: string
  digest: string
  bytes: number
  expiresAt: number
  /** Rises, and so keeps the order across restarts. */
  order: number
}

/** A durable queue of messages for each agent. Only their labels are in memory. */
export class Queue<Item extends Waiting> {
  readonly #store: Store
  readonly #labels: Records<Item>
  readonly #wires: Records<string>
  readonly #byStop = new Map<string, Map<string, Item>>()
  readonly #byKey = new Map<string, Item>()
  /** The pending write of each item that is not yet on disk. */
  readonly #flushing = new Map<string, Promise<void>>()
  readonly #onChange: (item: Item, sign: 1 | -1) => void
  readonly #onAdded: ((item: Item) => void)[] = []
  #soonestExpiry = Infinity
  #bytes = 0
  #lastOrder = 0

  constructor(store: Store, table: 'outgoing' | 'carried', onChange: (item: Item, sign: 1 | -1) => void) {
    this.#store = store
    this.#labels = store.records(table)
    this.#wires = store.texts(`${table}Wires`)
    this.#onChange = onChange
  }

  async load(): Promise<void> {
    for (const item of (await this.#labels.all()).sort((a, b) => a.order - b.order)) this.#enter(item)
  }

  get size(): number {
    return this.#byKey.size
  }

  get bytes(): number {
    return this.#bytes
  }

  /** For `Eraser`: where its items have been. */
  get ranges(): Range[] {
    return [this.#labels.rangeOf(), this.#wires.rangeOf()]
  }

  get(key: string): Item | undefined {
    return this.#byKey.get(key)
  }

  stops(): string[] {
    return [...this.#byStop.keys()]
  }

  has(stop: string): boolean {
    return this.#byStop.has(stop)
  }

  /** Oldest first. Only what is on disk. */
  itemsFor(stop: string): Item[] {
    return [...(this.#byStop.get(stop)?.values() ?? [])].filter(({ key }) => !this.#flushing.has(key))
  }

  isFlushed(key: string): boolean {
    return this.#byKey.has(key) && !this.#flushing.has(key)
  }

  expired(now: number): Item[] {
    if (now <= this.#soonestExpiry) return []
    const items = [...this.#byKey.values()]
    // Expired items are counted too, since the store may refuse to remove them now.
    this.#soonestExpiry = items.reduce((soonest, { expiresAt }) => Math.min(soonest, expiresAt), Infinity)
    return items.filter(({ expiresAt }) => expiresAt < now)
  }

  /** Reads the text of each of these items that is still in the queue. */
  async withWires(items: Item[]): Promise<{ item: Item; wire: string }[]> {
    const wires = await this.#wires.getMany(items.map(({ key }) => key))
    return items.flatMap((item, index) => (wires[index] === undefined ? [] : { item, wire: wires[index] }))
  }

  /** `listener` hears of each new item once it is on disk. */
  onAdded(listener: (item: Item) => void): void {
    this.#onAdded.push(listener)
  }

  /** Resolves once the item and `also` are on disk. If its key is already queued, nothing is added. */
  async add(fields: Omit<Item, 'order' | 'bytes'>, wire: string, also: Change[] = []): Promise<void> {
    const { key } = fields
    if (this.#byKey.has(key)) return this.#flushing.get(key)
    const item = { ...fields, bytes: Buffer.byteLength(wire), order: this.#lastOrder + 1 } as Item
    const changes = [this.#labels.putting(key, item), this.#wires.putting(key, wire), ...also]
    const flushed = this.#store.commit(changes)
    this.#enter(item)
    this.#flushing.set(key, flushed)
    await flushed
    this.#flushing.delete(key)
    for (const listener of this.#onAdded) listener(item)
  }

  /** Changes an item in its place. */
  async update(item: Item, fields: Partial<Item>, wire?: string, also: Change[] = []): Promise<void> {
    if (this.#byKey.get(item.key) !== item) return
    const bytes = wire === undefined ? item.bytes : Buffer.byteLength(wire)
    const changes = [this.#labels.putting(item.key, { ...item, ...fields, bytes }), ...also]
    // It takes the place of another, and a queue that fills the quota must be able to drain.
    if (wire !== undefined) changes.push({ ...this.#wires.putting(item.key, wire), isContent: false })
    const flushed = this.#store.commit(changes)
    this.#bytes += bytes - item.bytes
    Object.assign(item, fields, { bytes })
    await flushed
  }

  async remove(item: Item, also: Change[] = []): Promise<void> {
    if (this.#byKey.get(item.key) !== item) return
    const changes = [this.#labels.deleting(item.key), this.#wires.deleting(item.key), ...also]
    const flushed = this.#store.commit(changes)
    const items = this.#byStop.get(item.stop)
    items?.delete(item.key)
    if (items?.size === 0) this.#byStop.delete(item.stop)
    this.#byKey.delete(item.key)
    this.#bytes -= item.bytes
    this.#onChange(item, -1)
    await flushed
  }

  #enter(item: Item): void {
    this.#byStop.set(item.stop, (this.#byStop.get(item.stop) ?? new Map()).set(item.key, item))
    this.#byKey.set(item.key, item)
    this.#bytes += item.bytes
    this.#lastOrder = item.order
    this.#soonestExpiry = Math.min(this.#soonestExpiry, item.expiresAt)
    this.#onChange(item, 1)
  }
}
