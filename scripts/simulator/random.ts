import { hash } from 'node:crypto'

/** A stream of choices that follows from its name alone. The generator is sfc32, which is quick and not for secrets. */
export class Random {
  #a: number
  #b: number
  #c: number
  #counter: number

  constructor(...name: (string | number)[]) {
    const seed = hash('sha256', name.join(' '), 'buffer')
    this.#a = seed.readInt32BE(0)
    this.#b = seed.readInt32BE(4)
    this.#c = seed.readInt32BE(8)
    this.#counter = seed.readInt32BE(12)
  }

  /** From 0 up to 1. */
  fraction(): number {
    const result = (this.#a + this.#b + this.#counter) | 0
    this.#counter = (this.#counter + 1) | 0
    this.#a = this.#b ^ (this.#b >>> 9)
    this.#b = (this.#c + (this.#c << 3)) | 0
    this.#c = (((this.#c << 21) | (this.#c >>> 11)) + result) | 0
    return (result >>> 0) / 2 ** 32
  }

  /** A whole number, with both ends included. */
  between(least: number, most: number): number {
    return least + Math.floor(this.fraction() * (most - least + 1))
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

  bytes(length: number): Buffer {
    return Buffer.from(Array.from({ length }, () => this.between(0, 255)))
  }
}
