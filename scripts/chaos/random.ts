import { hash } from 'node:crypto'

/** A stream of choices that follows from its name alone. */
export class Random {
  readonly #name: string
  #drawn = 0

  constructor(...name: (string | number)[]) {
    this.#name = name.join(' ')
  }

  /** A whole number, with both ends included. */
  between(least: number, most: number): number {
    const bytes = hash('sha256', `${this.#name} ${this.#drawn++}`, 'buffer')
    return least + (bytes.readUIntBE(0, 6) % (most - least + 1))
  }

  oneIn(count: number): boolean {
    return this.between(1, count) === 1
  }

  pick<Item>(items: readonly Item[]): Item {
    return items[this.between(0, items.length - 1)] as Item
  }

  shuffled<Item>(items: readonly Item[]): Item[] {
    const left = [...items]
    return items.flatMap(() => left.splice(this.between(0, left.length - 1), 1))
  }
}
