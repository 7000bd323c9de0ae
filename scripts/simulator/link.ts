// Carries calls between the test's process and a node's, so that the node's code never runs in the test's.
import type { Link } from '../../dist/control/link.js'
import { RookeryError } from '../../dist/protocol/errors.js'
import type { Process, Scheduler } from './scheduler.js'

/** Runs some work in the node's process. Time passes until it has settled. */
type Enter = <Result>(work: () => Promise<Result>) => Promise<Result>

/** `died` aborts when the node's process has ended. */
export function linkInto(
  scheduler: Scheduler,
  process: Process,
  inner: Link,
  died: AbortSignal,
): { link: Link; enter: Enter } {
  const toOutside = (run: () => void): void => void scheduler.schedule(scheduler.outside, 0, run)
  const pending = new Set<(error: unknown) => void>()
  died.addEventListener('abort', () =>
    toOutside(() => {
      for (const reject of pending) reject(died.reason)
    }),
  )

  const enter: Enter = (work) =>
    scheduler.drive(
      new Promise((resolve, reject) => {
        died.throwIfAborted()
        pending.add(reject)
        const answer = (settle: () => void): void => {
          pending.delete(reject)
          toOutside(settle)
        }
        scheduler.schedule(process, 0, () =>
          work().then(
            (result) => answer(() => resolve(result)),
            (error) => answer(() => reject(error)),
          ),
        )
      }),
    )

  const link: Link = {
    call(name, input, signal, onNotice): ReturnType<typeof inner.call<typeof name>> {
      const cancel = new AbortController()
      const passOn = (): void => void scheduler.schedule(process, 0, () => cancel.abort())
      if (signal?.aborted) cancel.abort()
      signal?.addEventListener('abort', passOn)
      const notify = (notice: unknown): void => toOutside(() => onNotice?.(notice))
      return enter(() => inner.call(name, input, cancel.signal, notify)).finally(() =>
        signal?.removeEventListener('abort', passOn),
      )
    },
    attach: () => Promise.reject(new RookeryError('invalid_input', 'Test byte streams on real nodes.')),
    async close(): Promise<void> {
      if (died.aborted) return
      await enter(() => inner.close())
      await scheduler.drive(link.closed)
    },
    closed: new Promise((resolve) => {
      void inner.closed.then(() => toOutside(resolve))
      died.addEventListener('abort', () => toOutside(resolve))
    }),
  }
  return { link, enter }
}
