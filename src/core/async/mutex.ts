/** Runs pieces of work one at a time, in the order in which they are given. */
export class Mutex {
  #last: Promise<unknown> = Promise.resolve()

  run<Result>(work: () => Promise<Result>): Promise<Result> {
    const turn = this.#last.then(work)
    this.#last = turn.catch(() => {})
    return turn
  }

  /** Resolves when the work that has been given so far has ended, however it ends. */
  async untilDone(): Promise<void> {
    await this.#last
  }
}
