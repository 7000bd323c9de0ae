import { expect, it, onTestFinished, vi } from 'vitest'
import { SyncQueue } from '../../../../src/core/channels/sync/queue.js'
import { LIMITS } from '../../../../src/protocol/limits.js'
import { range } from '../../../support/fixtures.js'

function queueOnFakeClock() {
  vi.useFakeTimers()
  onTestFinished(() => vi.useRealTimers())
  const queue = new SyncQueue()
  const started = []
  const add = (peer, channel, meanwhile = () => {}) => {
    const run = (_, progress) => new Promise(() => meanwhile(progress, started.push(peer)))
    queue.add({ peer, channel, returning: false, run })
  }
  return { add, started }
}

it('lets a peer that stalls in every channel delay another by one wait, and no more', () => {
  const { add, started } = queueOnFakeClock()
  for (const channel of range(LIMITS.joinedChannels)) add('staller', `c${channel}`)
  add('honest', 'c1000')
  vi.advanceTimersByTime(LIMITS.syncStallMs - 1)
  expect(started).toEqual(Array(LIMITS.syncsAtOnce).fill('staller'))
  vi.advanceTimersByTime(1)
  expect(started[LIMITS.syncsAtOnce]).toBe('honest')
})

it.each([
  ['in the same channel', 1, 'c0'],
  ['in all the others', LIMITS.syncsAtOnce + 2, 'other'],
])('lets a pull start though peers trickle entries %s', (_, channels, wanted) => {
  const { add, started } = queueOnFakeClock()
  for (const peer of ['one', 'two'])
    for (const channel of range(channels)) add(peer, `c${channel}`, (progress) => setInterval(progress, 1000))
  vi.advanceTimersByTime(4 * LIMITS.syncTurnMs + 1500)
  add('honest', wanted)
  expect(started).not.toContain('honest')
  vi.advanceTimersByTime(LIMITS.syncTurnMs)
  expect(started).toContain('honest')
})
