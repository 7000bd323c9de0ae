import { execFileSync } from 'node:child_process'
import { readFileSync, statSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { expect, it, onTestFinished, vi } from 'vitest'
import { Store } from '../../src/store/store.js'
import { scratch } from '../support/fixtures.js'

async function birthOf(folder) {
  const store = await Store.open(folder)
  await store.close()
  return store.birth
}

async function scene() {
  const cwd = scratch()
  const birth = await birthOf(join(cwd, 'store'))
  const shell = (command) => execFileSync('sh', ['-ec', command], { cwd })
  return { birth, shell, birthIn: (name) => birthOf(join(cwd, name)), path: join(cwd, 'store/BIRTH') }
}

it.each([
  ['chmod -R go= store', 'store'],
  ['chown -R "$(id -u):$(id -g)" store', 'store'],
  ['cp -al store snapshot', 'store'],
  ['cp -a store copy', 'store'],
  ['touch store/*', 'store'],
  ['mv store moved', 'moved'],
])('is the same store after %s', async (command, name) => {
  const { birth, shell, birthIn } = await scene()
  shell(command)
  expect(await birthIn(name)).toEqual({ ...birth, isCopy: false })
})

it.each([
  ['cp -a store copy', 'copy'],
  ['cp -al store copy', 'copy'],
  ['tar cf old.tar store; rm -r store; tar xf old.tar', 'store'],
])('is a copy after %s, and stays that one', async (command, name) => {
  const { birth, shell, birthIn } = await scene()
  shell(command)
  const copy = await birthIn(name)
  expect(copy.isCopy).toBe(true)
  expect(copy.at).toBeGreaterThan(birth.until)
  expect(await birthIn(name)).toEqual(copy)
})

it('is a copy once an older BIRTH has been written over its own', async () => {
  const { shell, birthIn } = await scene()
  // The link keeps the old inode's number from being used again.
  shell('ln store/BIRTH old')
  await birthIn('store')
  shell('cat old > store/BIRTH')
  expect((await birthIn('store')).isCopy).toBe(true)
})

it('takes over the birth that format 1 kept, even if its mode was changed since', async () => {
  const { shell, birthIn, path } = await scene()
  shell('rm store/BIRTH')
  writeFileSync(path, '')
  const recorded = Math.floor(statSync(path).ctimeMs)
  await expect
    .poll(() => shell('chmod 600 store/BIRTH') && statSync(path).ctimeMs)
    .toBeGreaterThan(recorded + 1)
  const { at, until, isCopy } = await birthIn('store')
  expect([at <= recorded, recorded <= until, isCopy]).toEqual([true, true, false])
})

it('knows a copy that was made in format 1', async () => {
  const { shell, birthIn } = await scene()
  shell('rm store/BIRTH; touch -d yesterday store/BIRTH; cp -a store copy')
  expect((await birthIn('copy')).isCopy).toBe(true)
})

it('replaces BIRTH some seconds after a write, even if no other follows', async () => {
  const { path } = await scene()
  const store = await Store.open(join(path, '..'))
  onTestFinished(() => store.close())
  const before = readFileSync(path, 'utf8')
  vi.useFakeTimers({ toFake: ['setTimeout'] })
  await store.records('facts').put('name', 1)
  vi.advanceTimersByTime(10_000)
  vi.useRealTimers()
  await expect.poll(() => readFileSync(path, 'utf8')).not.toBe(before)
})
