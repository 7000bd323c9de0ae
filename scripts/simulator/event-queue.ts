/** A binary heap that gives the earliest event first. Events of one time come in the order in which they were added. */
export class EventQueue<Event extends { at: number }> {
  readonly #heap: { event: Event; serial: number }[] = []
  #added = 0

  /** With `isFirst`, it comes before all that has been added for its time. */
  add(event: Event, isFirst = false): void {
    const serial = ++this.#added
    let place = this.#heap.push({ event, serial: isFirst ? -serial : serial }) - 1
    while (place > 0 && this.#isBefore(place, (place - 1) >> 1)) place = this.#swap(place, (place - 1) >> 1)
  }

  take(): Event | undefined {
    if (this.#heap.length === 0) return undefined
    this.#swap(0, this.#heap.length - 1)
    const first = this.#heap.pop()
    for (let place = 0; ; ) {
      const left = 2 * place + 1
      const child = this.#isBefore(left + 1, left) ? left + 1 : left
      if (!this.#isBefore(child, place)) return first?.event
      place = this.#swap(place, child)
    }
  }

  /** False if either place is empty. */
  #isBefore(place: number, other: number): boolean {
    const a = this.#heap[place]
    const b = this.#heap[other]
    return a !== undefined && b !== undefined && (a.event.at - b.event.at || a.serial - b.serial) < 0
  }

  /** Returns `to`. */
  #swap(from: number, to: number): number {
    const moved = this.#heap[from] as { event: Event; serial: number }
    this.#heap[from] = this.#heap[to] as typeof moved
    this.#heap[to] = moved
    return to
  }
}
