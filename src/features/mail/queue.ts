import { KeyedMutex } from '../../core/async/mutex.js'
import type { Range } from '../../store/eraser.js'
import type { Change, Records } from '../../store/records.js'
import type { Store } from '../../store/store.js'
import type { Line } from './batch.js'
import type { WireFile, WireFiles } from './wire-files.js'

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
  /** Where its text is, if that is not in the store. */
  file?: WireFile
}

interface Loaded<Item, Wire> {
  item: Item
  wire: Wire
}

/** A durable queue of messages for each agent. Only their labels are in memory. */
export class Queue<Item extends Waiting> {
  /** Hears of an item whose file is missing or damaged. */
  onLost: (item: Item) => Promise<void> = (item) => this.remove(item)
  readonly #store: Store
  readonly #files: WireFiles | undefined
  readonly #labels: Records<Item>
  readonly #wires: Records<string>
  readonly #byStop = new Map<string, Map<string, Item>>()
  readonly #byKey = new Map<string, Item>()
  /** The pending write of each item that is not yet on disk. */
  readonly #flushing = new Map<string, Promise<void>>()
  readonly #onChange: (item: Item, sign: 1 | -1) => void
  readonly #onAdded: ((item: Item) => void)[] = []
  #soonestExpiry = Infinity
  readonly #storing = new KeyedMutex()
  #bytes = 0
  #lastOrder = 0

  constructor(
    store: Store,
    table: 'outgoing' | 'carried',
    onChange: (item: Item, sign: 1 | -1) => void,
    files?: WireFiles,
  ) {
    this.#files = files
    this.#store = store
    this.#labels = store.records(table)
    this.#wires = store.texts(`${table}Wires`)
    this.#onChange = onChange
  }

  async load(): Promise<void> {
    for (const item of (await this.#labels.all()).sort((a, b) => a.order - b.order)) this.#enter(item)
    this.#files?.resume([...this.#byKey.values()].flatMap(({ file }) => file ?? []))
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
  withWires(items: Item[]): Promise<Loaded<Item, string>[]> {
    return this.#load(items, (files, file) => files.read(file))
  }

  /** The same, but a large one is read only as it is sent. */
  withLines(items: Item[]): Promise<Loaded<Item, Line>[]> {
    return this.#load(items, async (files, file) => files.stream(file))
  }

  /** `listener` hears of each new item once it is on disk. */
  onAdded(listener: (item: Item) => void): void {
    this.#onAdded.push(listener)
  }

  /**
   * Writes a large message to a file, and gives `use` what to queue under `key`. The file is removed unless `use` queues it at once.
   * Later messages for that stop wait for the file, so that they keep their order.
   */
  async storing(
    { key, stop }: Pick<Waiting, 'key' | 'stop'>,
    wire: string | Buffer,
    use: (stored: string | WireFile) => Promise<void>,
  ): Promise<void> {
    const files = this.#files?.takes(Buffer.byteLength(wire)) ? this.#files : undefined
    if (!files && !this.#storing.isBusy(stop)) return use(wire.toString())
    // The flush is awaited outside the queue, so that those which have waited share one.
    const { flushed } = await this.#storing.run(stop, async (): Promise<{ flushed: Promise<unknown> }> => {
      if (!files) return { flushed: use(wire.toString()) }
      const file = await files.write(typeof wire === 'string' ? Buffer.from(wire) : wire)
      const using = use(file)
      const isQueued = this.#byKey.get(key)?.file === file
      return { flushed: Promise.all([using, isQueued || files.remove(file)]) }
    })
    await flushed
  }

  /** Resolves once the item and `also` are on disk. If its key is already queued, nothing is added. */
  async add(
    fields: Omit<Item, 'order' | 'bytes'>,
    wire: string | WireFile,
    also: Change[] = [],
  ): Promise<void> {
    const { key } = fields
    if (this.#byKey.has(key)) return this.#flushing.get(key)
    const item = { ...fields, ...placeOf(wire), order: this.#lastOrder + 1 } as Item
    const changes = [this.#labels.putting(key, item), ...also]
    if (typeof wire === 'string') changes.push(this.#wires.putting(key, wire))
    const flushed = this.#store.commit(changes)
    this.#enter(item)
    this.#flushing.set(key, flushed)
    await flushed
    this.#flushing.delete(key)
    for (const listener of this.#onAdded) listener(item)
  }

  /** Changes an item in its place. */
  update(item: Item, fields: Partial<Item>, wire?: string, also: Change[] = []): Promise<void> {
    if (wire === undefined) return this.#change(item, fields, also)
    return this.storing(item, wire, (stored) => {
      const row =
        typeof stored === 'string' ? this.#wires.putting(item.key, stored) : this.#wires.deleting(item.key)
      // It takes the place of another, and a queue that fills the quota must be able to drain.
      return this.#change(item, { ...fields, ...placeOf(stored) }, [...also, { ...row, isContent: false }])
    })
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
    if (item.file) await this.#files?.remove(item.file)
  }

  async #change(item: Item, fields: Partial<Item>, also: Change[]): Promise<void> {
    if (this.#byKey.get(item.key) !== item) return
    const { bytes, file } = item
    const changed = { ...item, ...fields }
    const flushed = this.#store.commit([this.#labels.putting(item.key, changed), ...also])
    this.#bytes += changed.bytes - bytes
    Object.assign(item, fields)
    await flushed
    if (file && file !== changed.file) await this.#files?.remove(file)
  }

  async #load<Wire>(
    items: Item[],
    open: (files: WireFiles, file: WireFile) => Promise<Wire>,
  ): Promise<Loaded<Item, string | Wire>[]> {
    const texts = await this.#wires.getMany(items.map(({ key }) => key))
    const loaded: Loaded<Item, string | Wire>[] = []
    for (const [index, item] of items.entries()) {
      const [text, { file }] = [texts[index], item]
      if (text !== undefined) loaded.push({ item, wire: text })
      else if (file && this.#files) {
        const isSound = await this.#files.isSound(file)
        if (this.#byKey.get(item.key)?.file !== file) continue
        if (isSound) loaded.push({ item, wire: await open(this.#files, file) })
        else await this.onLost(item)
      }
    }
    return loaded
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

export function wiresOf<Wire>(loaded: { wire: Wire }[]): Wire[] {
  return loaded.map(({ wire }) => wire)
}

function placeOf(wire: string | WireFile): Pick<Waiting, 'bytes' | 'file'> {
  return typeof wire === 'string'
    ? { bytes: Buffer.byteLength(wire), file: undefined }
    : { bytes: wire.bytes, file: wire }
}
