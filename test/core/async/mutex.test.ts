import { expect, it } from 'vitest'
import { KeyedMutex } from '../../../src/core/async/mutex.js'

it('runs work for one key in order, lets other keys pass, and forgets idle keys', async () => {
  const mutex = new KeyedMutex()
  const done = []
  let fail: (error: Error) => void
  const first = mutex.run('a', () => new Promise((_, reject) => (fail = reject)))
  const second = mutex.run('a', async () => done.push('a'))
  await mutex.run('b', async () => done.push('b'))
  expect([done, mutex.size, mutex.isBusy('a')]).toEqual([['b'], 1, true])

  fail(new Error('no'))
  await expect(first).rejects.toThrow('no')
  await second
  expect([done, mutex.size]).toEqual([['b', 'a'], 0])
})
