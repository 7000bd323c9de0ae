import { join } from 'node:path'
import { Level } from 'level'
import { expect, it } from 'vitest'
import { loseUnflushed } from '../../scripts/chaos/real/journals.js'
import { watchDisk } from '../../scripts/chaos/real/node/disk.js'
import { Random } from '../../scripts/simulator/random.js'
import { range, scratch } from '../support/fixtures.js'

watchDisk()

it.each(range(4))(
  'loses what was written after the last flush, and nothing before it (seed %i)',
  async (seed) => {
    const store = join(scratch(), 'store')
    const db = new Level(store)
    await db.open()
    await db.put('before a flush', '1')
    await db.batch([{ type: 'put', key: 'array', value: '1' }], { sync: true })
    await db.batch().put('chained', '1').write({ sync: true })
    await db.batch().put('unflushed', '1').write()
    await db.close()

    expect(loseUnflushed(store, new Random(seed))).toBeGreaterThan(0)
    await db.open()
    expect(await db.keys().all()).toEqual(['array', 'before a flush', 'chained'])
    await db.close()
  },
)
