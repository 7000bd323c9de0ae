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
