import type { FrameTransport } from './wire.js'

/** The operations whose result is a stream. */
export type StreamOperation = 'streams.open' | 'streams.accept'

export interface Attached {
  transport: FrameTransport
  peer: string
}

/** Calls such an operation, and carries the stream to the caller's process. */
export type Attach = (name: StreamOperation, input: object, signal?: AbortSignal) => Promise<Attached>
