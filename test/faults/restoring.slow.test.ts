import { copyFileSync, readdirSync, statSync, symlinkSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { expect, it } from 'vitest'
import { Rookery } from '../../dist/index.js'
import { cliOn } from '../support/cli.js'
import { payloadsOf, range, scratch } from '../support/fixtures.js'
import { groupOf, saidIn } from '../support/groups.js'
import { deliver } from '../support/mail.js'
import { startNode, statusOf, untilHolds } from '../support/nodes.js'

it('backs up a node that is posting, and restores all that was acknowledged before', async () => {
  const peer = await startNode({ join: ['general'] })
  const node = await startNode({ peers: peer.addresses, join: ['general'] })
  await peer.mail.send(node.identity.did, 'keep this')
  await expect.poll(async () => (await node.mail.list()).length).toBe(1)
  await Promise.all(range(200).map((n) => node.channels.post('general', n)))
  const folder = join(scratch(), 'backup')
  const posting = (async () => {
    for (const n of range(50)) await node.channels.post('general', 200 + n)
  })()
  expect(await node.backup(folder)).toMatchObject({ agentId: node.identity.agentId, folder })
  await posting
  const { storedSeq: lateCursor } = await node.channels.post('general', 250)
  await untilHolds(peer, 251)
  await Promise.all([node.close(), peer.close()])
  expect(statSync(folder).mode & 0o077).toBe(0)

  const home = join(scratch(), 'link')
  symlinkSync(scratch(), home)
  await Rookery.restore(folder, { home })
  const restored = await startNode({ home })
  const { count } = await statusOf(restored)
  expect(count).toBeGreaterThanOrEqual(200)
  expect(payloadsOf(await restored.channels.read('general', { after: 0 }))).toEqual(range(count))
  expect(await restored.mail.list()).toHaveLength(1)

  await restored.peers.connect((await startNode({ home: peer.home })).addresses[0])
  await untilHolds(restored, 251)
  expect((await restored.channels.post('general', 'again')).envelope.sequence).toBe(251)
  expect(await restored.channels.read('general', { after: 200 })).toHaveLength(52)
  await expect(restored.channels.read('general', { after: lateCursor })).rejects.toMatchObject({
    code: 'stale_cursor',
  })
  await expect(restored.channels.follow('general', { after: lateCursor }).next()).rejects.toMatchObject({
    code: 'stale_cursor',
  })
})

it('hides nothing new behind the cursors that mail, the inbox and a group gave out after the backup', async () => {
  const [peer, node] = [await startNode(), await startNode()]
  await node.peers.connect(peer.addresses[0])
  const { id } = await groupOf([peer, node])
  const tell = async (reader, text) => {
    await deliver(peer, reader.identity.did, text)
    await peer.groups.post(id, text)
    await expect.poll(() => saidIn(reader, id)).toContain(text)
  }
  await tell(node, 'early')
  expect((await node.inbox.read()).items).toHaveLength(2)
  const { folder } = await node.backup(join(scratch(), 'backup'))
  await deliver(peer, node.identity.did, 'lost')
  await tell(node, 'late')
  const mail = (await node.mail.list()).at(-1).cursor
  const group = (await node.groups.read(id)).at(-1).cursor
  const inbox = (await node.inbox.read()).cursor
  await node.close()

  const home = scratch()
  await Rookery.restore(folder, { home })
  await (await startNode({ home })).close()
  const restored = await startNode({ home, peers: peer.addresses })
  await expect.poll(() => saidIn(restored, id)).toEqual(['early', 'late'])
  await tell(restored, 'new')
  const contentsOf = (items) => items.map(({ content }) => content)
  expect(contentsOf(await restored.mail.list({ after: mail }))).toEqual(['new'])
  expect(contentsOf(await restored.groups.read(id, { after: group }))).toEqual(['late', 'new'])
  expect(contentsOf(await restored.groups.read(id, { limit: 2 }))).toEqual(['late', 'new'])
  await restored.inbox.ack(inbox)
  const { items } = await restored.inbox.read({ after: inbox })
  expect(items.filter(({ kind }) => kind === 'mail')).toMatchObject([{ mail: { content: 'new' } }])
  expect(items.at(-1)).toMatchObject({ kind: 'group', message: { content: 'new' } })
})

it('takes one command each, and overwrites nothing', async () => {
  const cli = cliOn()
  await cli.up()
  await cli('post', 'general', 'hello')
  const folder = scratch()
  expect((await cli('backup', folder)).stdout).toContain('secret key')
  expect((await cli.json('backup', folder)).error.code).toBe('file_exists')
  expect((await cli.json('backup', join(cli.home, 'copies/inside'))).error.code).toBe('invalid_input')
  expect((await cli.json('restore', folder)).error.code).toBe('file_exists')

  const other = cliOn()
  expect((await other.json('restore', cli.home)).error.code).toBe('not_found')
  expect(readdirSync(other.home)).toEqual([])
  await cli('down')
  expect((await other('restore', folder)).status).toBe(0)
  await other.up()
  expect(payloadsOf((await other.json('read', 'general')).out)).toEqual([{ message: 'hello' }])
})

it('recovers the history of a key on an empty home, and counts on from it even if it posts at once', async () => {
  const peer = await startNode({ join: ['general'] })
  const lost = await startNode({ peers: peer.addresses })
  for (const n of range(5)) await lost.channels.post('general', n)
  await untilHolds(peer, 5)
  await lost.close()

  const home = scratch()
  copyFileSync(join(lost.home, 'key.json'), join(home, 'key.json'))
  writeFileSync(join(home, 'config.json'), JSON.stringify({ peers: peer.addresses }))
  const node = await startNode({ home })
  expect((await node.channels.post('general', 5)).envelope.sequence).toBe(5)
  await untilHolds(peer, 6)
  expect(payloadsOf(await node.channels.read('general'))).toEqual(range(6))
})
