import { mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs'
import { dirname, join } from 'node:path'
import { expect, it, onTestFinished, vi } from 'vitest'
import { Rookery } from '../../dist/index.js'
import { Mesh } from '../../dist/mesh/mesh.js'
import { createKey } from '../../dist/node/home/key-file.js'
import { withoutIdentity } from '../../src/protocol/ledger/bare-entry.js'
import { scratch } from '../support/fixtures.js'
import { hubOf, openingOf } from '../support/ledger.js'
import { deliver, didOf, startAgent } from '../support/mail.js'
import { startNode, untilHolds } from '../support/nodes.js'

it("backs up a file whose name ends in .tmp, and none of the node's drafts", async () => {
  const alice = await startAgent('alice')
  const attachments = [{ filename: 'notes.tmp', data: Buffer.from('attached') }]
  await deliver(alice, didOf('alice'), { content: 'see the file', attachments })
  const pathIn = async (node) => (await node.mail.list())[0].attachments[0].path
  writeFileSync(join(dirname(await pathIn(alice)), '.draft.tmp'), '')
  mkdirSync(join(alice.home, 'copies'), { recursive: true })
  writeFileSync(join(alice.home, 'copies', 'draft.tmp'), '')
  mkdirSync(join(alice.home, 'shareable'), { recursive: true })
  writeFileSync(join(alice.home, 'shareable', 'report.tmp'), '')

  const { folder } = await alice.backup(join(scratch(), 'backup'))
  expect(readdirSync(join(folder, 'copies'))).toEqual([])
  expect(readdirSync(join(folder, 'shareable'))).toEqual(['report.tmp'])
  const home = scratch()
  await Rookery.restore(folder, { home })
  const path = await pathIn(await startNode({ home }))
  expect(readFileSync(path, 'utf8')).toBe('attached')
  expect(readdirSync(dirname(path))).toEqual(['notes.tmp'])
})

it('remembers every one of several changes of settings that are made at once', async () => {
  const others = [await startNode(), await startNode()]
  const node = await startNode({ peers: others.map(({ addresses }) => addresses[0]) })
  await Promise.all([
    ...others.map(({ identity }) => node.peers.forget(identity.peerId)),
    node.mail.settings({ block: [didOf('eve')] }),
  ])
  expect(JSON.parse(readFileSync(join(node.home, 'config.json'), 'utf8'))).toMatchObject({
    peers: [],
    mail: { block: [didOf('eve')] },
  })
})

it('frees the home although a part fails to stop', async () => {
  const node = await Rookery.start({ home: scratch(), join: ['general'] })
  await node.channels.post('general', 'kept')
  const { stop } = Mesh.prototype
  const failing = vi.spyOn(Mesh.prototype, 'stop').mockImplementationOnce(async function () {
    await stop.call(this)
    throw new Error('stuck')
  })
  onTestFinished(() => failing.mockRestore())
  await expect(node.close()).rejects.toThrow('stuck')
  await untilHolds(await startNode({ home: node.home }), 1)
})

it('is the ledger of a poll that named it between init and its first start', async () => {
  const home = scratch()
  const key = await createKey(home)
  const poll = openingOf({ hub: hubOf(key), closesInMs: 1 }, { now: Date.now() })
  // The file system's clock lags a few milliseconds behind.
  await expect.poll(() => Date.now()).toBeGreaterThan(poll.envelope.timestamp + 20)
  const node = await startNode({ home })
  await node.channels.import([withoutIdentity(poll)])
  expect((await node.polls.tally(poll.envelope.id, { waitMs: 30_000 })).final).toBe(true)
})
