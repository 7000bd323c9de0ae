import { once } from 'node:events'
import { RookeryError } from '../../protocol/errors.js'
import type { Finder } from '../mail/finder.js'

/**
 * Connects to an agent.
 * @throws {RookeryError} `unreachable`.
 */
export async function approach(finder: Finder, did: string, signal: AbortSignal): Promise<void> {
  if (await unlessAborted(finder.reach(did), signal)) return
  throw new RookeryError('unreachable', `Cannot reach ${did}. Both nodes must be running, and on one mesh.`)
}

/** Waits for work that cannot be cancelled, but only while the caller does. */
export async function unlessAborted<Result>(work: Promise<Result>, signal: AbortSignal): Promise<Result> {
  const settled = new AbortController()
  const aborted = signal.aborted ? Promise.resolve() : once(signal, 'abort', { signal: settled.signal })
  const givingUp = aborted.then(() => Promise.reject(signal.reason))
  return Promise.race([work, givingUp]).finally(() => settled.abort())
}
