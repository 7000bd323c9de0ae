import { expect, it } from 'vitest'
import { Backoff, retry } from '../../../dist/core/async/retry.js'
import { now, simulation } from '../../support/simulated.js'

const drive = (work) => simulation().scheduler.drive(work)

it('tries again after pauses that double up to the longest, give or take half', async () => {
  const [times, failures] = [[now()], []]
  const work = async () => (times.push(now()) < 7 ? Promise.reject(times.length) : 'done')
  const onFailure = (error) => failures.push(error)
  const { signal } = new AbortController()
  expect(await drive(retry(work, { backoff: new Backoff(100, 400), signal, onFailure }))).toBe('done')
  expect(failures).toEqual([2, 3, 4, 5, 6])
  for (const [index, ms] of [100, 200, 400, 400, 400].entries())
    expect(Math.abs(times[index + 2] - times[index + 1] - ms)).toBeLessThanOrEqual(ms / 2)
})

it('gives up when its signal aborts, or when the listener throws', async () => {
  const stop = new AbortController()
  const fail = () => Promise.reject(new Error('failed'))
  const options = { backoff: new Backoff(100, 400), signal: stop.signal }
  const rethrow = (error) => {
    throw error
  }
  await expect(retry(fail, { ...options, onFailure: rethrow })).rejects.toThrow('failed')
  await expect(
    retry(fail, { ...options, onFailure: () => stop.abort(new Error('stopped')) }),
  ).rejects.toThrow('stopped')
})
