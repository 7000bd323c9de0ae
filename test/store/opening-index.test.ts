import { join } from 'node:path'
import { expect, it, onTestFinished, vi } from 'vitest'
import { openingTag, UNFINISHED_TAG } from '../../src/protocol/tags.js'
import { Database } from '../../src/store/database.js'
import { closeLevel, openLevel } from '../../src/store/folder.js'
import { Quota } from '../../src/store/quota.js'
import { Store } from '../../src/store/store.js'
import { channelKeyOf, TABLE, textKey, under } from '../../src/store/tables.js'
import { keyOf, scratch, verified } from '../support/fixtures.js'

const TAG = openingTag({ kind: 'task', id: 'task_1' })

async function open(folder) {
  const store = await Store.open(folder)
  onTestFinished(() => store.close())
  return store
}

it('builds the indexes of openings that an older store lacks, once there is room on the disk', async () => {
  const folder = join(scratch(), 'store')
  const first = await open(folder)
  const payload = { action: 'create', taskId: 'task_1' }
  await first.setJoined('general', true).log.append([verified(keyOf('alice'), { type: 'task', payload })])
  expect(await first.openings.channelsWith(TAG)).toEqual(['general'])
  await first.close()
  const level = await openLevel(folder)
  for (const prefix of [TABLE.openings, TABLE.tags + channelKeyOf(0) + textKey(UNFINISHED_TAG)])
    await new Database(level).clear(under(prefix))
  await closeLevel(level)

  const isDiskLow = vi.spyOn(Quota.prototype, 'isDiskLow').mockReturnValue(true)
  const full = await open(folder).finally(() => isDiskLow.mockRestore())
  expect(await full.openings.channelsWith(TAG)).toBeUndefined()
  await full.close()

  const store = await open(folder)
  const log = store.log('general')
  expect(await store.openings.channelsWith(TAG)).toEqual(['general'])
  expect(await log.tags.first(UNFINISHED_TAG, 9)).toEqual([1])
  await log.remove(await log.read(0), 'nothing')
  expect(await store.openings.channelsWith(TAG)).toEqual([])
  expect(await log.tags.first(UNFINISHED_TAG, 9)).toEqual([])
})
