/** Sends one report at a time. Of those that come meanwhile, only the newest is sent. */
export class ProgressReporter {
  readonly #send: (value: unknown) => Promise<unknown>
  readonly #onError: (error: unknown) => void
  #waiting: { value: unknown } | undefined
  #sending: Promise<void> | undefined
  #isFinished = false

  constructor(send: (value: unknown) => Promise<unknown>, onError: (error: unknown) => void) {
    this.#send = send
    this.#onError = onError
  }

  async report(value: unknown): Promise<void> {
    if (this.#isFinished) return
    this.#waiting = { value }
    this.#sending ??= this.#sendAll()
    await this.#sending
  }

  /** Sends what is waiting, so that it comes before the outcome. */
  finish(): void {
    this.#isFinished = true
    void this.#sendWaiting()
  }

  async #sendAll(): Promise<void> {
    while (this.#waiting) await this.#sendWaiting()
    this.#sending = undefined
  }

  async #sendWaiting(): Promise<void> {
    const waiting = this.#waiting
    this.#waiting = undefined
    try {
      if (waiting) await this.#send(waiting.value)
    } catch (error) {
      this.#onError(error)
    }
  }
}
