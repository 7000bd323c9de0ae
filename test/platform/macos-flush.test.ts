// Node's `FileHandle.sync` is `F_FULLFSYNC` on macOS. These tests show when the store calls it.
import { readFileSync } from 'node:fs'
import { open } from 'node:fs/promises'
import { join } from 'node:path'
import { expect, it, onTestFinished, vi } from 'vitest'
import { closeLevel, openLevel } from '../../src/store/folder.js'
import { Store } from '../../src/store/store.js'
import { scratch } from '../support/fixtures.js'
import { pretendToBe } from '../support/platform.js'

async function spyOnFlushes() {
  const handle = await open(import.meta.filename)
  await handle.close()
  const flushes = vi.spyOn(Object.getPrototypeOf(handle), 'sync')
  onTestFinished(() => flushes.mockRestore())
  return flushes
}

async function openStore() {
  const folder = scratch()
  const store = await Store.open(folder)
  onTestFinished(() => store.close())
  return { facts: store.records('facts'), commits: () => readFileSync(join(folder, 'COMMITS'), 'utf8') }
}

it('acknowledges a write on macOS only after a full flush that began once LevelDB had it', async () => {
  pretendToBe('darwin')
  const { facts, commits } = await openStore()
  const before = commits()
  let finishFlush = () => {}
  const flushed = new Promise((resolve) => {
    finishFlush = resolve
  })
  const seenByFlushes = []
  const flushes = await spyOnFlushes()
  flushes.mockImplementation(() => {
    seenByFlushes.push(facts.get('answer'))
    return flushed
  })
  const acknowledge = vi.fn()
  const putting = facts.put('answer', 42).then(acknowledge)
  await expect.poll(() => seenByFlushes.includes(42) || acknowledge.mock.calls.length > 0).toBe(true)
  const meanwhile = { acknowledged: acknowledge.mock.calls.length, commits: commits() }
  finishFlush()
  await putting
  expect(meanwhile).toEqual({ acknowledged: 0, commits: before })
  expect(commits()).not.toBe(before)
})

it('does not acknowledge a write on macOS whose full flush fails', async () => {
  pretendToBe('darwin')
  const { facts } = await openStore()
  const flushes = await spyOnFlushes()
  flushes.mockRejectedValue(new Error('EIO'))
  await expect(facts.put('answer', 42)).rejects.toMatchObject({ code: 'store_failed' })
})

it('flushes the drive on macOS when LevelDB opens, and when it compacts with no write to follow', async () => {
  pretendToBe('darwin')
  const flushes = await spyOnFlushes()
  const level = await openLevel(scratch())
  onTestFinished(() => closeLevel(level))
  expect(flushes).toHaveBeenCalled()
  await level.put('01', 'value')
  const hasCompacted = () => readFileSync(join(level.location, 'LOG'), 'utf8').includes('Delete type=0')
  const afterCompaction = []
  flushes.mockImplementation(async () => void afterCompaction.push(hasCompacted()))
  await level.compactRange('00', 'ff')
  await expect.poll(() => afterCompaction).toContain(true)
})

it('adds no flush of its own on Linux', async () => {
  pretendToBe('linux')
  const { facts } = await openStore()
  const flushes = await spyOnFlushes()
  await facts.put('answer', 42)
  expect(flushes).not.toHaveBeenCalled()
})
