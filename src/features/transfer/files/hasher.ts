import { on } from 'node:events'
import { Worker } from 'node:worker_threads'
import type { Hashed } from './hashing-thread.js'
import type { Watch } from './reports.js'

/**
 * Hashes a file as it grows, from the disk and on another thread. SHA-256 can cost as much as all the
 * rest of receiving, and this way a resume need not wait until the earlier part is hashed.
 */
export class Hasher {
  readonly #thread: Worker
  #failure: Error | undefined

  constructor(descriptor: number) {
    // Some flags of the program that embeds the node, such as --input-type, would keep a thread from starting.
    this.#thread = new Worker(new URL('./hashing-thread.js', import.meta.url), {
      workerData: descriptor,
      execArgv: [],
    })
    this.#thread.on('error', (error) => {
      this.#failure = error
    })
  }

  advanceTo(length: number): void {
    this.#thread.postMessage(length)
  }

  /** The digest of the first `size` bytes. Progress is told only while the hash is still behind. */
  async digestOf(size: number, { signal, onProgress }: Watch): Promise<string> {
    if (this.#failure) throw this.#failure
    this.advanceTo(size)
    const messages = on(this.#thread, 'message', { signal })
    for (;;) {
      const [{ bytes, digest }]: [Hashed] = (await messages.next()).value
      if (bytes < size) onProgress({ phase: 'hashing', bytes, size })
      else {
        await messages.return?.()
        return `sha256:${digest}`
      }
    }
  }

  /** Call it before the file is closed. */
  async stop(): Promise<void> {
    await this.#thread.terminate()
  }
}
