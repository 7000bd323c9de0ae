import { onTestFinished, vi } from 'vitest'
import { LIMITS as BUILT } from '../../dist/protocol/limits.js'
import { LIMITS } from '../../src/protocol/limits.js'

const TRUE_FIGURES = { ...LIMITS }

/** Changes limits in this process until the test ends. One that is read as a module loads keeps its figure. */
export function lower(figures) {
  const assign = (values) => {
    for (const limits of [LIMITS, BUILT]) Object.assign(limits, values)
  }
  assign(figures)
  onTestFinished(() => assign(TRUE_FIGURES))
}

/** Holds `Date.now` still until the test ends. Move it with `mockReturnValue`. */
export function stopClock(now) {
  const clock = vi.spyOn(Date, 'now').mockReturnValue(now)
  onTestFinished(() => clock.mockRestore())
  return clock
}

/** The code of the error, or `taken` if there is none. */
export const codeOf = (attempt) =>
  attempt.then(
    () => 'taken',
    ({ code }) => code,
  )

/** What `act` gives for each item, one after another. */
export async function inTurn(items, act) {
  const results = []
  for (const item of items) results.push(await act(item))
  return results
}

/** What `act` gives at a figure, and one past it. */
export const atAndPast = (most, act) => inTurn([most, most + 1], act)
