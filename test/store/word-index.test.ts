import { readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import fc from 'fast-check'
import { expect, it, onTestFinished, vi } from 'vitest'
import { termsOf } from '../../src/protocol/words.js'
import { writeCopy } from '../../src/store/backup.js'
import { Batch, Database } from '../../src/store/database.js'
import { closeLevel, markDamaged, openLevel } from '../../src/store/folder.js'
import { repairStore } from '../../src/store/repair.js'
import { Store } from '../../src/store/store.js'
import { channelKeyOf, seqKey, TABLE, textKey, under } from '../../src/store/tables.js'
import { keyOf, payloadsOf, range, scratch, verified } from '../support/fixtures.js'
import { firstMatches, SEARCHES } from '../support/search.js'

const alice = keyOf('alice')

async function open(folder = join(scratch(), 'store')) {
  const store = await Store.open(folder)
  onTestFinished(() => store.close())
  const { log, saved } = store.setJoined('general', true)
  await saved
  const add = (payloads) =>
    log.append(payloads.map((payload, index) => verified(alice, { sequence: log.tip + index, payload })))
  const find = async (query, limit = 1000) => payloadsOf(await firstMatches(log, termsOf(query), limit))
  return { folder, store, log, add, find }
}

function spyOn(object, name) {
  const spy = vi.spyOn(object, name)
  onTestFinished(() => spy.mockRestore())
  return spy
}

it.each([
  ['through the index', false],
  ['without it, on a full disk', true],
])('finds the words of every script %s', async (_, isDiskLow) => {
  const { store, add, find } = await open()
  await add(SEARCHES.map(([, text]) => text))
  spyOn(store.quota, 'isDiskLow').mockReturnValue(isDiskLow)
  for (const [, text, hits, misses] of SEARCHES) {
    for (const query of hits) expect(await find(query), query).toContainEqual(text)
    for (const query of misses) expect(await find(query), query).not.toContainEqual(text)
  }
})

it('agrees with a naive search, however the texts and queries are spelt', async () => {
  // Each letter has a plain form, which the oracle sees, and other spellings. Unspaced ones are capitals to it.
  const spaced = { a: 'a A á Ａ a\u00ad', s: 's S ſ', ss: 'ß', i: 'i İ ı', 1: '1 ١ ๑', и: 'и И и\u0301' }
  const more = { й: 'й Й и\u0306', ب: 'ب بَ بـ ﺑ', [`${'x'.repeat(40)}`]: 'x'.repeat(40) }
  const unspaced = {
    A: '上',
    B: '海',
    C: 'カ ｶ',
    D: 'ガ ｶﾞ カ\u3099',
    E: '서 \u1109\u1165',
    F: '선',
    G: 'กิ',
    H: 'ก',
  }
  const spellings = (letters) =>
    Object.entries(letters).flatMap(([plain, list]) => list.split(' ').map((spelt) => ({ plain, spelt })))
  const joined = (pieces) => ({
    plain: pieces.map(({ plain }) => plain).join(''),
    spelt: pieces.map(({ spelt }) => spelt).join(''),
  })
  const wordOf = (letters, maxLength) =>
    fc.array(fc.constantFrom(...spellings(letters)), { minLength: 1, maxLength }).map(joined)
  const word = fc.oneof(wordOf({ ...spaced, ...more }, 3), wordOf(unspaced, 3))
  const gap = fc.constantFrom(...spellings({ ',': ', 。 \n ⚠️' }))
  const text = fc.array(fc.oneof(word, word, gap), { maxLength: 8, size: 'max' }).map(joined)
  const term = fc.tuple(fc.array(word, { minLength: 1, maxLength: 2 }).map(joined), fc.boolean())

  const holds = ({ plain }, [{ plain: wanted }, isPrefix]) => {
    const before = /^[A-Z]/.test(wanted) ? '' : '(?<![^A-Z,])'
    const after = isPrefix || /[A-Z]$/.test(wanted) ? '' : '(?![^A-Z,])'
    // As prefixes, these begin longer characters too.
    const ending = isPrefix ? wanted.replace(/H$/, '[GH]') : wanted
    return new RegExp(before + ending + after).test(plain)
  }

  const { add, find } = await open()
  const texts = fc.sample(text, { seed: 13, numRuns: 600 })
  for (const start of [0, 200, 400]) {
    await add(texts.slice(start, start + 200).map(({ spelt }) => spelt))
    await find('a')
  }
  let hits = 0
  const property = fc.asyncProperty(fc.array(term, { minLength: 1, maxLength: 2 }), async (terms) => {
    const query = terms.map(([{ spelt }, isPrefix]) => (isPrefix ? `${spelt}*` : spelt)).join(' ')
    const expected = texts.filter((each) => terms.every((one) => holds(each, one))).reverse()
    expect(await find(query, 30)).toEqual(expected.slice(0, 30).map(({ spelt }) => spelt))
    if (expected.length > 0) hits++
  })
  await fc.assert(property, { seed: 13, numRuns: 600 })
  expect(hits).toBeGreaterThan(100)
})

it('reads only the entries that hold a rare prefix', async () => {
  const { log, add, find } = await open()
  await add(range(500).map((n) => `job${n}x`))
  await find('job')
  const [rowsAt, backwards] = [spyOn(log, 'rowsAt'), spyOn(log, 'backwards')]
  expect(await find('job49*', 3)).toEqual(['job499x', 'job498x', 'job497x'])
  expect(rowsAt.mock.calls.flat(2)).toHaveLength(11)
  expect(backwards).not.toHaveBeenCalled()
})

it('answers a prefix of very many words from the newest entries, and reads one page of the index', async () => {
  const { add, find } = await open()
  const long = 'k'.repeat(58)
  await add(range(20).map((n) => range(1000).map((m) => `${long}${n}x${m}`)))
  await add([`${long}z`, 'other'])
  await find('other')
  let rows = 0
  const { pages } = Database.prototype
  spyOn(Database.prototype, 'pages').mockImplementation(async function* (keys, size) {
    for await (const page of pages.call(this, keys, size)) {
      rows += page.length
      yield page
    }
  })
  expect(await find('kk*', 1)).toEqual([`${long}z`])
  expect(rows).toBeLessThan(5000)
})

it('gives up on a search that reads too much in vain, and not on one that finds much', async () => {
  const { log, add } = await open()
  await add([...range(300).map((n) => `job${n}`), ...range(300).map(() => 'other')])
  const count = async (query, bytes) => {
    let found = 0
    for await (const _ of log.words.matches(termsOf(query), bytes)) found++
    return found
  }
  expect(await count('job*', 10_000)).toBe(300)
  await expect(count('job*', 1000)).rejects.toMatchObject({ code: 'limit_exceeded' })
  expect(await count('job29*', 1000)).toBe(11)
  expect(await count('other', 1000)).toBe(300)
})

it('misses nothing when the index starts afresh during a search', async () => {
  const { log, add, find } = await open()
  for (const _ of range(3)) {
    await add(range(2).map(() => 'two words'))
    await find('two')
  }
  const storedSeqs = []
  for await (const { storedSeq } of log.words.matches(['two', 'words'], 1000)) {
    if (storedSeqs.push(storedSeq) === 1) await log.words.forget(7)
  }
  expect(storedSeqs).toEqual([6, 5, 4, 3, 2, 1])
})

const OLD_TEXTS = ['⚠️Warning', '海上', '上海', range(500).join(' ')]
const OLD_KEY = `${TABLE.words}${channelKeyOf(0)}${textKey('\ufe0fwarning')}00${seqKey(0)}`

/** A store of format 1 whose index is complete, and files the first entry under a wrong word. */
async function oldStore() {
  const { folder, store, add } = await open()
  await add(OLD_TEXTS)
  await store.close()
  await withDatabase(folder, (db) =>
    db.putAll([
      [OLD_KEY, '\u0001'],
      [TABLE.wordsIndexed + channelKeyOf(0), '4 0'],
    ]),
  )
  writeFileSync(join(folder, 'FORMAT'), '1\n')
  return folder
}

async function withDatabase(folder, use) {
  const level = await openLevel(folder)
  try {
    return await use(new Database(level))
  } finally {
    await closeLevel(level)
  }
}

async function expectMigrated(folder) {
  const { store, find } = await open(folder)
  expect(await find('warning')).toEqual(['⚠️Warning'])
  expect(await find('上海')).toEqual(['上海'])
  expect(await find('0 499')).toHaveLength(1)
  await store.close()
  expect(readFileSync(join(folder, 'FORMAT'), 'utf8')).toBe('2\n')
  expect(await withDatabase(folder, (db) => db.keys(under(TABLE.words)))).not.toContain(OLD_KEY)
}

it('opens a store of format 1 without reading its log, and builds its index again only once', async () => {
  const folder = await oldStore()
  const { store, log } = await open(folder)
  expect(log.words.backlog).toBe(4)
  expect(readFileSync(join(folder, 'FORMAT'), 'utf8')).toBe('2\n')
  await store.close()
  await expectMigrated(folder)
  expect((await open(folder)).log.words.backlog).toBe(0)
})

it('leaves the format of a store that another node holds', async () => {
  const folder = await oldStore()
  await withDatabase(folder, () =>
    expect(Store.open(folder)).rejects.toMatchObject({ code: 'already_running' }),
  )
  expect(readFileSync(join(folder, 'FORMAT'), 'utf8')).toBe('1\n')
})

it.each([0, 1, 2])('goes on with a migration that stopped after %i of its writes', async (writes) => {
  const folder = await oldStore()
  const { store, find } = await open(folder)
  const { write } = Batch.prototype
  let left = writes
  const spy = spyOn(Batch.prototype, 'write').mockImplementation(function (options) {
    return left-- > 0 ? write.call(this, options) : Promise.reject(new Error('stopped'))
  })
  await expect(find('warning')).rejects.toThrow('stopped')
  spy.mockRestore()
  await store.close()
  await expectMigrated(folder)
})

it('migrates a backup that was taken before the index was built again', async () => {
  const { store } = await open(await oldStore())
  const copy = join(scratch(), 'store')
  await writeCopy(store.snapshot(), copy, Date.now())
  await expectMigrated(copy)
})

it.each([true, false])('migrates a store of format 1 through a repair (damaged: %s)', async (isDamaged) => {
  const folder = await oldStore()
  if (isDamaged) await markDamaged(folder)
  expect((await repairStore(folder)).damagedCopy !== null).toBe(isDamaged)
  await expectMigrated(folder)
})

it.each(['', '0', '1.5', 'one'])('refuses a store whose format reads "%s"', async (text) => {
  const folder = await oldStore()
  writeFileSync(join(folder, 'FORMAT'), text)
  await expect(Store.open(folder)).rejects.toMatchObject({ code: 'store_failed' })
})
