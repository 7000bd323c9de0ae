import { randomBytes } from 'node:crypto'
import { readdirSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { expect, it } from 'vitest'
import { Rookery } from '../../dist/index.js'
import { cliOn } from '../support/cli.js'
import { payloadsOf, range } from '../support/fixtures.js'
import { startNode, statusOf, untilHolds } from '../support/nodes.js'

const COUNT = 120

/** A stopped node whose entries are in LevelDB's journal or, after a second start, in a table. */
async function stoppedPair(where) {
  const peer = await startNode({ join: ['general'] })
  const node = await startNode({ peers: peer.addresses })
  const payloads = range(COUNT).map(() => randomBytes(600).toString('base64'))
  for (const payload of payloads) await node.channels.post('general', payload)
  await untilHolds(peer, COUNT)
  await node.close()
  if (where === '.ldb') await (await startNode({ home: node.home })).close()
  const store = join(node.home, 'store')

  /** Flips a bit inside an entry's text. */
  function spoil(index) {
    const [path, bytes, at] = readdirSync(store)
      .filter((name) => name.endsWith(where))
      .map((name) => [join(store, name), readFileSync(join(store, name))])
      .flatMap(([path, bytes]) =>
        [200, 400, 600].map((start) => [
          path,
          bytes,
          bytes.indexOf(payloads[index].slice(start, start + 12)),
        ]),
      )
      .find(([, , at]) => at >= 0)
    bytes[at] ^= 1
    writeFileSync(path, bytes)
  }
  return { peer, home: node.home, store, payloads, spoil }
}

async function expectWhole(home, peer, payloads) {
  const node = await startNode({ home })
  expect(payloadsOf(await node.channels.read('general', { after: 0 })).sort()).toEqual(payloads.toSorted())
  expect((await statusOf(node)).digest).toBe((await statusOf(peer)).digest)
  expect((await node.channels.post('general', 'after')).envelope.sequence).toBe(COUNT)
  return node
}

it('never serves an entry with a flipped bit, and a repair fetches it again with every cursor intact', async () => {
  const { peer, home, payloads, spoil } = await stoppedPair('.ldb')
  spoil(40)
  const damaged = await startNode({ home })
  await expect(damaged.channels.read('general', { after: 0 })).rejects.toMatchObject({
    code: 'store_damaged',
  })
  expect(await damaged.channels.read('general', { after: 60 })).toHaveLength(60)
  await expect(Rookery.repair({ home })).rejects.toMatchObject({ code: 'already_running' })
  await damaged.close()

  const { stdout } = await cliOn(home)('repair')
  expect(stdout).toMatch(/#general +119 +1 +1\n/)
  const node = await expectWhole(home, peer, payloads)
  expect(payloadsOf(await node.channels.read('general', { after: 30 }))).toEqual([
    ...payloads.slice(30).toSpliced(10, 1),
    payloads[40],
    'after',
  ])
})

it.each([
  ['middle', 40],
  ['last record', COUNT - 1],
])('does not start on a journal that is damaged in its %s, until it is repaired', async (_, index) => {
  const { peer, home, payloads, spoil } = await stoppedPair('.log')
  spoil(index)
  for (const _attempt of range(2))
    await expect(startNode({ home })).rejects.toMatchObject({ code: 'store_damaged' })
  await Rookery.repair({ home })
  await expectWhole(home, peer, payloads)
})

it('notices a journal that has lost its end, and fails the cursors that lay there', async () => {
  const { peer, home, store, payloads } = await stoppedPair('.log')
  const journal = join(
    store,
    readdirSync(store).find((name) => name.endsWith('.log')),
  )
  writeFileSync(journal, readFileSync(journal).subarray(0, -20_000))
  await expect(startNode({ home })).rejects.toMatchObject({ code: 'store_damaged' })
  expect((await Rookery.repair({ home })).channels[0].fetched).toBeGreaterThan(5)
  const node = await expectWhole(home, peer, payloads)
  await expect(node.channels.read('general', { after: COUNT })).rejects.toMatchObject({
    code: 'stale_cursor',
  })
})

it.each(['CURRENT', 'MANIFEST'])('repairs a store that has lost its %s file', async (start) => {
  const { peer, home, store, payloads } = await stoppedPair('.ldb')
  rmSync(
    join(
      store,
      readdirSync(store).find((name) => name.startsWith(start)),
    ),
  )
  await expect(startNode({ home })).rejects.toMatchObject({ code: 'store_damaged' })
  expect((await Rookery.repair({ home })).channels).toMatchObject([{ kept: COUNT, lost: 0 }])
  await expectWhole(home, peer, payloads)
})

it('leaves a sound store as it is, and finishes a repair that was stopped between its renames', async () => {
  const { peer, home, store, payloads } = await stoppedPair('.ldb')
  expect(await Rookery.repair({ home })).toMatchObject({
    damagedCopy: null,
    channels: [{ kept: COUNT, lost: 0 }],
  })
  expect(readdirSync(home).filter((name) => name.startsWith('store'))).toEqual(['store'])
  renameSync(store, `${store}.new`)
  await expectWhole(home, peer, payloads)
})
