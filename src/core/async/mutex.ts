/** Runs pieces of work one at a time, in the order in which they are given. */
export class Mutex {
  #last: Promise<unknown> = Promise.resolve()
  #pending = 0

  get isIdle(): boolean {
    return this.#pending === 0
  }

  run<Result>(work: () => Promise<Result>): Promise<Result> {
    this.#pending++
    const result = this.#last.then(work)
    const release = (): number => this.#pending--
    this.#last = result.then(release, release)
    return result
  }

  /** Resolves when the work that has been given so far has ended, however it ends. */
  async untilDone(): Promise<void> {
    await this.#last
  }
}

/** A mutex for each key, which is kept only while it has work. */
export class KeyedMutex {
  readonly #mutexes = new Map<string, Mutex>()

  /** How many keys have work. */
  get size(): number {
    return this.#mutexes.size
  }

  isBusy(key: string): boolean {
    return this.#mutexes.has(key)
  }

  run<Result>(key: string, work: () => Promise<Result>): Promise<Result> {
    const mutex = this.#mutexes.get(key) ?? new Mutex()
    this.#mutexes.set(key, mutex)
    return mutex.run(work).finally(() => mutex.isIdle && this.#mutexes.delete(key))
  }

  async untilDone(): Promise<void> {
    await Promise.all([...this.#mutexes.values()].map((mutex) => mutex.untilDone()))
  }
}
