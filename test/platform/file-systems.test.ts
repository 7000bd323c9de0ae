import { existsSync, mkdirSync, readFileSync, statfsSync, statSync, writeFileSync } from 'node:fs'
import { open } from 'node:fs/promises'
import { join, relative, win32 } from 'node:path'
import { afterEach, expect, it, onTestFinished, vi } from 'vitest'
import { backUp } from '../../src/node/home/backup.js'
import { createKey } from '../../src/node/home/key-file.js'
import { Store } from '../../src/store/store.js'
import { keyOf, scratch, verified } from '../support/fixtures.js'

vi.mock('node:fs', async (load) => {
  const real = await load()
  return { ...real, statfsSync: vi.fn(real.statfsSync) }
})
vi.mock('node:fs/promises', async (load) => {
  const real = await load()
  return { ...real, open: vi.fn(real.open) }
})
vi.mock('node:path', async (load) => {
  const real = await load()
  return { ...real, relative: vi.fn(real.relative), isAbsolute: real.win32.isAbsolute }
})
afterEach(() => vi.resetAllMocks())

async function openHome() {
  const home = scratch()
  await createKey(home)
  const store = await Store.open(join(home, 'store'))
  onTestFinished(() => store.close())
  return { home, store, backUpTo: (folder) => backUp(home, store, folder, new AbortController().signal) }
}

it('stores entries on a file system that reports no size, and none on one that is full', async () => {
  const { store } = await openHome()
  vi.mocked(statfsSync).mockReturnValue({ bsize: 512, blocks: 0, bavail: 0 })
  const { log } = store.setJoined('general', true)
  expect(await log.append([verified(keyOf('alice'))])).toBe(1)
  expect(store.quota.shortage()).toBeUndefined()

  vi.mocked(statfsSync).mockReturnValue({ bsize: 512, blocks: 1_000_000, bavail: 0 })
  expect(store.quota.shortage().code).toBe('disk_full')
})

it('backs up where only a file that is open for writing can be flushed, as on Windows', async () => {
  const { home, backUpTo } = await openHome()
  mkdirSync(join(home, 'shareable'))
  writeFileSync(join(home, 'shareable/read-only'), 'kept', { mode: 0o400 })
  const real = await vi.importActual('node:fs/promises')
  const denied = Object.assign(new Error('EPERM'), { code: 'EPERM' })
  vi.mocked(open).mockImplementation(async (path, flags = 'r') => {
    const stats = statSync(path)
    if (flags !== 'r' && (stats.mode & 0o200) === 0) throw denied
    const handle = await real.open(path, flags)
    if (flags === 'r' && stats.isFile()) handle.sync = () => Promise.reject(denied)
    return handle
  })
  const copy = join((await backUpTo(scratch())).folder, 'shareable/read-only')
  expect(readFileSync(copy, 'utf8')).toBe('kept')
  expect(statSync(copy).mode & 0o777).toBe(0o400)
})

it.each([
  ['D:\\backups\\one', true],
  ['\\\\server\\share\\one', true],
  ['C:\\Users\\me\\.rookery-backup', true],
  ['C:\\Users\\me\\.rookery\\one', false],
  ['c:\\users\\ME\\.rookery', false],
])('with a home in C:\\Users\\me\\.rookery, allows a backup in %s: %s', async (target, isAllowed) => {
  const { backUpTo } = await openHome()
  const way = win32.relative('C:\\Users\\me\\.rookery', target)
  vi.mocked(relative).mockReturnValue(way.replaceAll('\\', '/'))
  const folder = scratch()
  const code = await backUpTo(folder).then(
    () => 'none',
    (error) => error.code,
  )
  expect([code, existsSync(join(folder, 'key.json'))]).toEqual([
    isAllowed ? 'none' : 'invalid_input',
    isAllowed,
  ])
})
