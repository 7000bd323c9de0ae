/** Items in an order in which no two are equal. The first is kept at the end of the array, where it is cheapest to take. */
export class SortedList<Item> {
  readonly #compare: (a: Item, b: Item) => number
  readonly #items: Item[] = []
  /** Until it is first read, it is only being filled from a snapshot, and one sort is quicker than many insertions. */
  #isSorted = false

  constructor(compare: (a: Item, b: Item) => number) {
    this.#compare = compare
  }

  get size(): number {
    return this.#items.length
  }

  get first(): Item | undefined {
    return this.#sorted().at(-1)
  }

  /** In order, from the place of this item on. It need not be in the list. */
  *from(item: Item): Generator<Item> {
    const items = this.#sorted()
    for (let index = Math.min(this.#indexOf(item), items.length - 1); index >= 0; index--)
      if (this.#compare(items[index] as Item, item) >= 0) yield items[index] as Item
  }

  add(item: Item): void {
    if (this.#isSorted) this.#items.splice(this.#indexOf(item), 0, item)
    else this.#items.push(item)
  }

  /** The item is in the list. */
  delete(item: Item): void {
    this.#items.splice(this.#indexOf(item), 1)
  }

  #sorted(): Item[] {
    if (!this.#isSorted) this.#items.sort((a, b) => this.#compare(b, a))
    this.#isSorted = true
    return this.#items
  }

  #indexOf(item: Item): number {
    const items = this.#sorted()
    let [low, high] = [0, items.length]
    while (low < high) {
      const middle = (low + high) >> 1
      if (this.#compare(items[middle] as Item, item) > 0) low = middle + 1
      else high = middle
    }
    return low
  }
}

/** By code unit, which is the same in every locale. */
export function compareText(a: string, b: string): number {
  return Number(a > b) - Number(a < b)
}
