import type { Conduit } from '../features/transfer/streams/wire.js'
import type { InputOf, OperationName, ResultOf } from './operations.js'

/** The operations whose result is a stream. */
export type StreamOperation = 'streams.open' | 'streams.accept'

export interface Attached {
  conduit: Conduit
  peer: string
}

/** A way to reach a node: within this process, or over its socket. */
export interface Link {
  call<Name extends OperationName>(
    name: Name,
    input: InputOf<Name>,
    signal?: AbortSignal,
    onNotice?: (notice: unknown) => void,
  ): Promise<ResultOf<Name>>
  attach<Name extends StreamOperation>(
    name: Name,
    input: InputOf<Name>,
    signal?: AbortSignal,
  ): Promise<Attached>
  /** Stops a node that runs in this process, and only disconnects from any other. */
  close(): Promise<void>
  /** Resolves when the link has ended, for whatever reason. */
  readonly closed: Promise<void>
}
