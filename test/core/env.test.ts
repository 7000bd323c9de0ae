import { expect, it, onTestFinished, vi } from 'vitest'
import { sleep } from '../../dist/core/env.js'

it('gives Node no negative time for a deadline that has passed', async () => {
  const timers = vi.spyOn(globalThis, 'setTimeout')
  onTestFinished(() => timers.mockRestore())
  await sleep(-5)
  expect(timers).toHaveBeenCalledExactlyOnceWith(expect.any(Function), 0)
})
