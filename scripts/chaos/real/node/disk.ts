// Puts every LevelDB of this process on a slow disk that keeps track of its flushes.
import { setTimeout as delay } from 'node:timers/promises'
import { Level } from 'level'
import { noteFlush } from '../journals.js'

/** A slow flush widens the gap in which a fault can find an acknowledgement that came too soon. */
const FLUSH_MS = 10
/** So that a short run also sees journals replaced and tables compacted. */
const WRITE_BUFFER_BYTES = 256 * 1024

type Write = (...args: unknown[]) => Promise<void>

/** The methods through which `level` reaches LevelDB. The last argument of a write is its options. */
export interface Engine extends Record<'_put' | '_del' | '_batch' | '_clear', Write> {
  location: string
  _open(options: object): Promise<void>
  _chainedBatch(): { _write: Write }
}

const engine = Level.prototype as unknown as Engine

/** Has `around` make each write, however it was asked for. */
function aroundWrites(
  around: (write: (sync: boolean) => Promise<void>, sync: boolean, store: string) => Promise<void>,
): void {
  const call = (write: Write, args: unknown[], store: string): Promise<void> => {
    const options = args.at(-1) as { sync?: boolean }
    return around((sync) => write(...args.with(-1, { ...options, sync })), options.sync === true, store)
  }
  for (const name of ['_put', '_del', '_batch', '_clear'] as const) {
    const write = engine[name]
    engine[name] = function (this: Engine, ...args): Promise<void> {
      return call(write.bind(this), args, this.location)
    }
  }
  const newBatch = engine._chainedBatch
  engine._chainedBatch = function (this: Engine): { _write: Write } {
    const batch = newBatch.call(this)
    const write = batch._write.bind(batch)
    batch._write = (...args): Promise<void> => call(write, args, this.location)
    return batch
  }
}

export function watchDisk(): void {
  const open = engine._open
  engine._open = function (this: Engine, options): Promise<void> {
    return open.call(this, { ...options, writeBufferSize: WRITE_BUFFER_BYTES })
  }
  // One write at a time, or a flush would be credited with the bytes of the next.
  let last: Promise<unknown> = Promise.resolve()
  aroundWrites((write, sync, store) => {
    const written = last.then(async () => {
      if (sync) await delay(FLUSH_MS)
      await write(sync)
      if (sync) noteFlush(store)
    })
    last = written.catch(() => {})
    return written
  })
}
