import type { Caller } from '../core/library/client.js'
import type { Attach } from '../features/transfer/streams/attach.js'
import type { Operations } from '../node/operations.js'

/** A way to reach a node: within this process, or over its socket. */
export interface Link extends Caller<Operations> {
  attach: Attach
  /** Stops a node that runs in this process, and only disconnects from any other. */
  close(): Promise<void>
  /** Resolves when the link has ended, for whatever reason. */
  readonly closed: Promise<void>
}
