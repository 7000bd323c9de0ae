import { env } from '../../env.js'
import type { SyncFrames } from './protocol.js'

/** What a node's own pulls have cost since it started. */
export class SyncMeter {
  pulls = 0
  failures = 0
  seconds = 0
  roundTrips = 0
  bytes = 0

  /** Runs a pull on frames that are counted. */
  async measure<Result>(frames: SyncFrames, pull: (frames: SyncFrames) => Promise<Result>): Promise<Result> {
    const startedAt = env.monotonic()
    const read = async (): Promise<Uint8Array> => {
      const frame = await frames.read()
      this.roundTrips++
      this.bytes += frame.length
      return frame
    }
    const write = (data: string | Uint8Array): Promise<void> => {
      this.bytes += Buffer.byteLength(data)
      return frames.write(data)
    }
    try {
      return await pull({ read, write, abort: frames.abort })
    } finally {
      this.pulls++
      this.seconds += (env.monotonic() - startedAt) / 1000
    }
  }
}
