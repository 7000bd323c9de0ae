import { unlessAborted } from '../../core/async/deadline.js'
import type { Finder } from '../../core/directory/finder.js'
import { RookeryError } from '../../protocol/errors.js'

/**
 * Connects to an agent.
 * @throws {RookeryError} `unreachable`.
 */
export async function connectTo(finder: Finder, did: string, signal: AbortSignal): Promise<void> {
  if (await unlessAborted(finder.reach(did), signal)) return
  throw new RookeryError('unreachable', `Cannot reach ${did}. Both nodes must be running, and on one mesh.`)
}
