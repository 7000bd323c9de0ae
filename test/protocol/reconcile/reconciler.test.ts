import fc from 'fast-check'
import { expect, it } from 'vitest'
import { sha256Hex } from '../../../src/protocol/hash.js'
import { EVERYTHING, keyOf, pieceOf } from '../../../src/protocol/reconcile/keys.js'
import { describedSchema, requestSchema } from '../../../src/protocol/reconcile/messages.js'
import { Reconciler } from '../../../src/protocol/reconcile/reconciler.js'
import { cutBatch, describe, keysIn } from '../../../src/protocol/reconcile/responder.js'
import { range } from '../../support/fixtures.js'

function setOf(initial) {
  const held = new Set(initial)
  const sorted = [...held].sort()
  const within = ({ lower, upper }) => sorted.filter((key) => key >= lower && key < upper)
  return {
    has: (key) => held.has(key),
    keys: async (span, limit) => within(span).slice(0, limit),
    pieces: async (span) => within(span).map(pieceOf),
  }
}

/** Runs a whole pull, with every message passed through its schema. */
async function pull(ours, theirs, batchSize = 512) {
  const remote = setOf(theirs)
  const whole = await describe(remote, EVERYTHING)
  const reconciler = await Reconciler.start(setOf(ours), whole)
  const cost = { fetched: [], trips: 0, bytes: JSON.stringify(whole).length }
  for (let next = reconciler.next(); next; next = reconciler.next()) {
    const request = requestSchema.parse(next)
    cost.trips++
    cost.bytes += JSON.stringify(request).length
    if (request.describe) {
      const reply = {
        descriptions: await Promise.all(request.describe.map((span) => describe(remote, span))),
      }
      cost.bytes += JSON.stringify(reply).length
      await reconciler.described(describedSchema.parse(reply).descriptions)
    } else {
      const { batch, resume } = cutBatch(await keysIn(remote, request.fetch, batchSize + 1), batchSize)
      cost.fetched.push(...batch)
      reconciler.fetched(resume)
    }
  }
  return cost
}

const keysOf = (count, timestampOf = (index) => index) =>
  range(count).map((index) => keyOf(timestampOf(index), sha256Hex(`${index}`)))

it('fetches exactly what it lacks, once, oldest first', async () => {
  const timings = [(i) => i, () => 0, (i) => i >> 5, (i) => Number.MAX_SAFE_INTEGER - i * i]
  const pools = timings.map((timestampOf) => keysOf(600, timestampOf))
  const share = fc.constantFrom(0, 2, 50, 98, 100)
  const property = fc.asyncProperty(
    fc.nat(3),
    fc.nat(600),
    share,
    share,
    fc.nat(1e6),
    fc.integer({ min: 1, max: 200 }),
    async (pool, size, a, b, salt, batchSize) => {
      const some = (percent, offset) =>
        pools[pool]
          .slice(0, size)
          .filter((key) => (Number.parseInt(key.slice(offset, offset + 6), 16) + salt) % 100 < percent)
      const [ours, theirs] = [new Set(some(a, 20)), some(b, 30)]
      const { fetched } = await pull(ours, theirs, batchSize)
      expect(fetched).toEqual(theirs.filter((key) => !ours.has(key)).sort())
    },
  )
  await fc.assert(property, { seed: 3, numRuns: 1000 })
})

it('pays for the difference and not for the history', async () => {
  const all = keysOf(50_000)
  const { fetched, trips, bytes } = await pull(
    all.filter((_, index) => index % 5000 !== 1234),
    all,
  )
  expect(fetched).toHaveLength(10)
  expect(trips).toBeLessThanOrEqual(5)
  expect(bytes).toBeLessThan(50_000)
})

const WRONG = '0'.repeat(32)

it.each([
  ['leaves a range out', [], 'undescribed'],
  ['stops short of the range', [{ parts: [['10', 1, WRONG]] }], 'do not make up'],
  [
    'goes backwards',
    [
      {
        parts: [
          ['20', 1, WRONG],
          ['10', 1, WRONG],
          ['ff', 1, WRONG],
        ],
      },
    ],
    'do not make up',
  ],
])('gives up on a peer that %s', async (_, descriptions, message) => {
  const reconciler = await Reconciler.start(setOf(keysOf(100)))
  await expect(reconciler.described(descriptions)).rejects.toThrow(message)
})

it('gives up on a peer whose ranges never shrink', async () => {
  const reconciler = await Reconciler.start(setOf(keysOf(100)))
  const lieForEver = async () => {
    for (let round = 0; round < 100; round++)
      await reconciler.described([{ parts: [[EVERYTHING.upper, 1, WRONG]] }])
  }
  await expect(lieForEver()).rejects.toThrow('never became small')
})

it('gives up on a transfer that does not move forward', async () => {
  const reconciler = await Reconciler.start(setOf([]))
  reconciler.fetched('05')
  expect(() => reconciler.fetched('05')).toThrow('did not move forward')
})
