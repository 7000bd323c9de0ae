import type { InputOf, OperationName, ResultOf } from './operations.js'

/** A way to reach a node: within this process, or over its socket. */
export interface Link {
  call<Name extends OperationName>(
    name: Name,
    input: InputOf<Name>,
    signal?: AbortSignal,
  ): Promise<ResultOf<Name>>
  /** Stops a node that runs in this process, and only disconnects from any other. */
  close(): Promise<void>
  /** Resolves when the link has ended, for whatever reason. */
  readonly closed: Promise<void>
}
