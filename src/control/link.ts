import type { Caller } from '../core/library/client.js'
import type { Attach } from '../features/transfer/streams/attach.js'
import type { OperationName, Operations } from '../node/operations.js'

/** A way to reach a node: within this process, or over its socket. */
export interface Link extends Caller<Operations> {
  attach: Attach
  /** Stops a node that runs in this process, and only disconnects from any other. */
  close(): Promise<void>
  /** Resolves when the link has ended, for whatever reason. */
  readonly closed: Promise<void>
}

/**
 * A call that resolves when the node is told to stop, by `down`, a signal or its own program. It rejects if the node crashes, or is
 * too old to know it. The link answers it, so it is not among the node's operations.
 */
export const UNTIL_TOLD_TO_STOP = 'link.untilToldToStop' as OperationName
