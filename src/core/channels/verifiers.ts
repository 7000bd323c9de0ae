// Checks the signatures of large batches on other cores. All nodes of a process share the threads,
// which start when they are needed and end when they are idle.
import { Worker } from 'node:worker_threads'
import type { Refusal } from '../../protocol/errors.js'
import { LIMITS } from '../../protocol/limits.js'
import { type CheckedEntry, checkSignature, type VerifiedEntry } from '../../protocol/swarmrelay/entry.js'
import { signedText } from '../../protocol/swarmrelay/envelope.js'
import { env } from '../env.js'
import type { Claim } from './verifier-thread.js'

/** A smaller batch takes less time to check than a thread takes to wake. */
const SMALLEST_BATCH = 32
const IDLE_MS = 10_000

type Verdicts = (VerifiedEntry | Refusal)[]

interface Job {
  resolve(results: boolean[]): void
  reject(error: Error): void
}

const threads = new Set<Thread>()

class Thread {
  /** How many signatures it has yet to check. */
  backlog = 0
  readonly #worker = new Worker(new URL('verifier-thread.js', import.meta.url), { execArgv: [] })
  readonly #jobs: Job[] = []
  readonly #idle = env.setTimeout(() => this.backlog === 0 && this.#end(), IDLE_MS).unref()

  constructor() {
    threads.add(this)
    this.#worker.on('message', (results) => this.#jobs.shift()?.resolve(results))
    this.#worker.on('error', (error: Error) => {
      this.#end()
      for (const job of this.#jobs.splice(0)) job.reject(error)
    })
  }

  async check(claims: Claim[]): Promise<boolean[]> {
    this.backlog += claims.length
    this.#worker.ref()
    this.#worker.postMessage(claims)
    const results = await new Promise<boolean[]>((resolve, reject) => this.#jobs.push({ resolve, reject }))
    this.backlog -= claims.length
    if (this.backlog === 0) this.#worker.unref()
    this.#idle.refresh()
    return results
  }

  #end(): void {
    threads.delete(this)
    void this.#worker.terminate()
  }
}

/** Undefined if every thread is far behind. The caller then does the work, which also slows its reading of the network. */
function freestThread(): Thread | undefined {
  if (env.spareCores() === 0) return undefined
  const [freest] = [...threads].sort((a, b) => a.backlog - b.backlog)
  if (freest?.backlog === 0) return freest
  if (threads.size < Math.min(env.spareCores(), LIMITS.verifierThreads)) return new Thread()
  return freest && freest.backlog < LIMITS.verifierBacklog ? freest : undefined
}

/** One verdict for each entry. They come at once if this thread did the work. */
export function checkSignatures(entries: CheckedEntry[]): Verdicts | Promise<Verdicts> {
  const thread = entries.length >= SMALLEST_BATCH ? freestThread() : undefined
  if (!thread) return entries.map((entry) => checkSignature(entry))
  const claims = entries.map(
    ({ envelope, senderPublicKey }): Claim => [envelope.signature, signedText(envelope), senderPublicKey],
  )
  return thread
    .check(claims)
    .then((results) => entries.map((entry, index) => checkSignature(entry, results[index])))
}
