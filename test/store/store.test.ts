import { readdirSync, readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import fc from 'fast-check'
import { Level } from 'level'
import { expect, it, onTestFinished, vi } from 'vitest'
import { EVERYTHING, keyOf as orderKey, pieceOf, total } from '../../src/protocol/reconcile/keys.js'
import { Store } from '../../src/store/store.js'
import { keyOf, range, scratch, verified } from '../support/fixtures.js'
import { firstMatches } from '../support/search.js'

const alice = keyOf('alice')

async function open(folder = scratch()) {
  const store = await Store.open(folder)
  onTestFinished(() => store.close())
  const { log, saved } = store.setJoined('general', true)
  await saved
  return { folder, store, log }
}

const found = async (log, words, limit) =>
  (await firstMatches(log, words, limit)).map(({ storedSeq }) => storedSeq)

/** Puts `around` in the way of every batch that LevelDB is asked to write. */
function interceptWrites(around) {
  const { batch } = Level.prototype
  const spy = vi.spyOn(Level.prototype, 'batch').mockImplementation(function () {
    const chain = batch.call(this)
    const write = chain.write.bind(chain)
    chain.write = (options) => around(options, () => write(options))
    return chain
  })
  onTestFinished(() => spy.mockRestore())
}

it('flushes concurrent appends together, and shows or acknowledges none before the flush', async () => {
  const { log } = await open()
  const flushes = []
  let acknowledged = 0
  interceptWrites(async (options, write) => {
    await write()
    flushes.push({ options, visible: log.count, acknowledged })
  })
  const appends = range(100).map((sequence) =>
    log.append([verified(alice, { sequence })]).finally(() => acknowledged++),
  )
  expect(await Promise.all(appends)).toEqual(range(100).map((index) => index + 1))
  expect(flushes).toEqual([{ options: { sync: true }, visible: 0, acknowledged: 0 }])
})

it('acknowledges nothing once a write has failed, and still serves reads', async () => {
  const { log } = await open()
  await log.append([verified(alice)])
  interceptWrites(() => Promise.reject(new Error('Input/output error')))
  await expect(log.append([verified(alice)])).rejects.toMatchObject({ code: 'store_failed' })
  expect(() => log.append([verified(alice)])).toThrow('Input/output error')
  expect(await log.read(0)).toHaveLength(1)
})

it('writes a batch again after one failure, and loses nothing', async () => {
  const { folder, store, log } = await open()
  let failures = 1
  interceptWrites((_, write) => (failures-- > 0 ? Promise.reject(new Error('Input/output error')) : write()))
  expect(await Promise.all(range(3).map((sequence) => log.append([verified(alice, { sequence })])))).toEqual([
    1, 2, 3,
  ])
  await store.close()
  expect(await (await open(folder)).log.read(0)).toHaveLength(3)
})

it('agrees with a list through any mix of appends, removals, tombstones and restarts', async () => {
  const step = fc.tuple(
    fc.constantFrom(
      'append',
      'append',
      'prune',
      'block',
      'addTombstones',
      'removeTombstones',
      'skip',
      'restart',
    ),
    fc.nat(9),
  )
  const property = fc.asyncProperty(fc.array(step, { minLength: 8, maxLength: 24 }), async (steps) => {
    let { folder, store, log } = await open()
    let held = []
    let tombstoned = []
    let tip = 0
    let sequence = 0
    const fresh = (count) =>
      range(count).map(() => verified(alice, { id: `m${sequence}`, sequence: sequence++, payload: 'word' }))
    const keyFor = ({ envelope, identity }) => orderKey(envelope.timestamp, identity)

    for (const [action, n] of steps) {
      if (action === 'append') {
        const entries = fresh(n + 1)
        expect(await log.append(entries)).toBe(tip + 1)
        held.push(...entries.map((entry) => ({ ...entry, storedSeq: ++tip })))
      } else if (action === 'prune' || action === 'block') {
        const going = held.filter((_, index) => (index + n) % (1 + (n % 3)) === 0)
        held = held.filter((entry) => !going.includes(entry))
        await log.remove(going, action === 'prune' ? 'nothing' : 'tombstones')
        await log.words.forget(going.length)
        if (action === 'block') tombstoned.push(...going)
      } else if (action === 'addTombstones') {
        const entries = fresh(n)
        await log.addTombstones(entries)
        tombstoned.push(...entries)
      } else if (action === 'removeTombstones') {
        await log.removeTombstones(tombstoned.slice(0, n).map(keyFor))
        tombstoned = tombstoned.slice(n)
      } else if (action === 'skip') {
        tip += 100_000 * (n + 1)
        await log.skip(100_000 * (n + 1), 'void')
      } else {
        await store.close()
        ;({ store, log } = await open(folder))
      }

      const storedSeqs = held.map(({ storedSeq }) => storedSeq)
      const read = []
      for (let page = await log.read(0, 3); page.length > 0; page = await log.read(read.at(-1), 3))
        read.push(...page.map(({ storedSeq }) => storedSeq))
      expect(read).toEqual(storedSeqs)
      expect(log).toMatchObject({ count: held.length, tip })
      expect(log.order.summary).toEqual(total([...held, ...tombstoned].map(keyFor).map(pieceOf)))
      expect(tombstoned.every((entry) => log.holds(entry))).toBe(true)
      expect(await log.earliestOfLast(tip, 4)).toBe(storedSeqs.slice(-4)[0])
      expect(await found(log, ['word'], 5)).toEqual(storedSeqs.toReversed().slice(0, 5))
    }
    await store.close()
  })
  await fc.assert(property, { seed: 9, numRuns: 25 })
})

it('drops the spans that pruning empties, and still sums the rest', async () => {
  const { log } = await open()
  const entries = range(2000).map((sequence) => verified(alice, { sequence, timestamp: sequence }))
  for (const half of [entries.slice(0, 1000), entries.slice(1000)]) await log.append(half)
  await log.remove(
    entries.slice(0, 1900).map((entry, index) => ({ ...entry, storedSeq: index + 1 })),
    'nothing',
  )
  await log.append([verified(alice, { sequence: 2000, timestamp: 700 })])
  const pieces = await log.order.pieces(EVERYTHING, [])
  expect(pieces.length).toBeLessThan(4)
  expect(total(pieces)).toEqual(total((await log.order.keys(EVERYTHING, Infinity)).map(pieceOf)))
  expect(total(pieces).count).toBe(101)
})

it('reads no key back to start the spans of entries that come in order, even after a restart', async () => {
  // Several share each millisecond, and those come in no order.
  const entries = range(1200).map((sequence) => verified(alice, { sequence, timestamp: sequence >> 3 }))
  const first = await open()
  await first.log.append(entries.slice(1, 300))
  await first.store.close()

  const { log } = await open(first.folder)
  const reads = vi.spyOn(log.order, 'keys')
  await log.append([entries[0], ...entries.slice(300)])
  await log.append([])
  expect(reads).not.toHaveBeenCalled()
  const keys = entries.map(({ envelope, identity }) => orderKey(envelope.timestamp, identity))
  const spans = await log.order.pieces(EVERYTHING, [])
  expect(spans).toHaveLength(5)
  for (const [index, { lower, ...summary }] of spans.entries()) {
    const upper = spans[index + 1]?.lower ?? EVERYTHING.upper
    expect(summary).toEqual(total(keys.filter((key) => key >= lower && key < upper).map(pieceOf)))
  }
})

it('sums any range as adding up its keys would, before and after a restart', async () => {
  const first = await open()
  const entries = range(3000).map((sequence) =>
    verified(alice, { id: `m${sequence}`, sequence, timestamp: (sequence * 7919) % 1500 }),
  )
  for (let start = 0; start < entries.length; start += 300)
    await first.log.append(entries.slice(start, start + 300))
  const { digest } = first.log
  await first.store.close()

  const { log } = await open(first.folder)
  const keys = entries.map(({ envelope, identity }) => orderKey(envelope.timestamp, identity))
  expect(log).toMatchObject({ count: 3000, digest })
  expect(log.authors.headOf(alice.identity.publicKey)).toBe(2999)
  expect((await log.order.pieces(EVERYTHING, [])).length).toBeLessThan(12)

  const bound = fc
    .tuple(fc.constantFrom(...keys), fc.constantFrom(0, 12, 14, 16, 78))
    .map(([key, length]) => key.slice(0, length))
  const property = fc.asyncProperty(fc.uniqueArray(bound, { minLength: 2, maxLength: 6 }), async (bounds) => {
    bounds.sort()
    const pieces = await log.order.pieces({ lower: bounds[0], upper: bounds.at(-1) }, bounds.slice(1))
    for (const [index, upper] of bounds.slice(1).entries()) {
      const sumOf = (list) => total(list.filter(({ lower }) => lower >= bounds[index] && lower < upper))
      expect(sumOf(pieces)).toEqual(sumOf(keys.map(pieceOf)))
    }
  })
  await fc.assert(property, { seed: 4, numRuns: 60 })
})

it('finds words without reading the log again, across blocks and restarts', async () => {
  const first = await open()
  const message = (sequence) => `post ${sequence % 1000 === 7 ? 'rare' : 'usual'} n${sequence}`
  await first.log.append(
    range(2500).map((sequence) => verified(alice, { sequence, payload: message(sequence) })),
  )
  expect(await found(first.log, ['post'], 2)).toEqual([2500, 2499])
  await first.store.close()

  const { log } = await open(first.folder)
  const rows = vi.spyOn(log, 'rows')
  expect(await found(log, ['rare', 'post'], 10)).toEqual([2008, 1008, 8])
  expect(await found(log, ['rare', 'n1007'], 10)).toEqual([1008])
  expect(await found(log, ['rare', 'usual'], 10)).toEqual([])
  expect(rows).not.toHaveBeenCalled()
})

it('cuts a page short when its entries are large', async () => {
  const { log } = await open()
  await log.append(range(40).map((sequence) => verified(alice, { sequence, payload: 'x'.repeat(250_000) })))
  expect(await log.read(0)).toHaveLength(17)
})

it('refuses a newer store, and leaves every byte of it', async () => {
  const { folder, store } = await open()
  await store.close()
  writeFileSync(join(folder, 'FORMAT'), '3\n')
  const contents = () => readdirSync(folder).map((name) => [name, readFileSync(join(folder, name), 'hex')])
  const before = contents()
  await expect(Store.open(folder)).rejects.toMatchObject({ code: 'store_too_new' })
  expect(contents()).toEqual(before)
})

it('has one owner at a time', async () => {
  const { folder } = await open()
  await expect(Store.open(folder)).rejects.toMatchObject({ code: 'already_running' })
})
