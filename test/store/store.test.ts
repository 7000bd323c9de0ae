import { readdirSync, readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import fc from 'fast-check'
import { Level } from 'level'
import { expect, it, onTestFinished, vi } from 'vitest'
import { EVERYTHING, keyOf as orderKey, pieceOf, total } from '../../src/protocol/reconcile/keys.js'
import { Store } from '../../src/store/store.js'
import { keyOf, range, scratch, verified } from '../support/fixtures.js'

const alice = keyOf('alice')

async function open(folder = scratch()) {
  const store = await Store.open(folder)
  onTestFinished(() => store.close())
  const { log, saved } = store.setJoined('general', true)
  await saved
  return { folder, store, log }
}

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
  interceptWrites(() => Promise.reject(new Error('No space left on device')))
  await expect(log.append([verified(alice)])).rejects.toMatchObject({ code: 'store_failed' })
  expect(() => log.append([verified(alice)])).toThrow('No space left')
  expect(await log.read(0)).toHaveLength(1)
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
  expect(log.headOf(alice.identity.publicKey)).toBe(2999)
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
  expect(await first.log.words.find(['post'], 2)).toEqual([2500, 2499])
  await first.store.close()

  const { log } = await open(first.folder)
  const rows = vi.spyOn(log, 'rows')
  expect(await log.words.find(['rare', 'post'], 10)).toEqual([2008, 1008, 8])
  expect(await log.words.find(['rare', 'n1007'], 10)).toEqual([1008])
  expect(await log.words.find(['rare', 'usual'], 10)).toEqual([])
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
  writeFileSync(join(folder, 'FORMAT'), '2\n')
  const contents = () => readdirSync(folder).map((name) => [name, readFileSync(join(folder, name), 'hex')])
  const before = contents()
  await expect(Store.open(folder)).rejects.toMatchObject({ code: 'store_too_new' })
  expect(contents()).toEqual(before)
})

it('has one owner at a time', async () => {
  const { folder } = await open()
  await expect(Store.open(folder)).rejects.toMatchObject({ code: 'already_running' })
})
