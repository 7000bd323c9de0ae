// Mints Hashcash on a thread of its own. This file is also that thread's program.
import { once } from 'node:events'
import { parentPort, Worker, workerData } from 'node:worker_threads'
import { Mutex } from '../../core/async/mutex.js'
import { env } from '../../core/env.js'
import { mintStamp, type Postage } from '../../protocol/alf/hashcash.js'

const ROLE = 'rookery-hashcash'

if (workerData === ROLE) {
  parentPort?.on('message', (postage: Postage) =>
    parentPort?.postMessage(mintStamp(postage, env.randomBytes(12).toString('base64'))),
  )
}

export class HashcashWorker {
  readonly #stopping: AbortSignal
  readonly #mutex = new Mutex()
  #worker: Worker | undefined

  constructor(stopping: AbortSignal) {
    this.#stopping = stopping
    stopping.addEventListener('abort', () => void this.#worker?.terminate())
  }

  /** Stamps are minted one at a time. */
  mint(postage: Postage): Promise<string> {
    return this.#mutex.run(async () => {
      this.#stopping.throwIfAborted()
      this.#worker ??= new Worker(new URL(import.meta.url), { workerData: ROLE, execArgv: [] })
      this.#worker.postMessage(postage)
      const [minted] = await once(this.#worker, 'message', { signal: this.#stopping })
      return minted as string
    })
  }
}
