import { join } from 'node:path'
import { expect, it } from 'vitest'
import { retractionOf } from '../../../src/protocol/amendments.js'
import { amendmentTagsOf } from '../../../src/protocol/tags.js'
import { Store } from '../../../src/store/store.js'
import { cliOn } from '../../support/cli.js'
import { filesHolding, newSecret } from '../../support/erasure.js'
import { keyOf, range, scratch, verified } from '../../support/fixtures.js'
import { clientOn } from '../../support/mcp.js'
import { idIn, machine } from '../../support/mcp-team.js'
import { startNode, statusOf, untilHolds } from '../../support/nodes.js'

it('leaves a retracted post in no file of four homes', async () => {
  const start = (options) => startNode({ join: ['general'], ...options })
  const alice = await start()
  const [bob, away] = [await start({ peers: alice.addresses }), await start({ peers: alice.addresses })]
  const secret = newSecret()
  const filler = () =>
    Promise.all(range(300).map((n) => alice.channels.post('general', { message: `post ${n}` })))
  await filler()
  const { envelope } = await alice.channels.post('general', { message: `The token is ${secret}` })
  await filler()
  for (const node of [alice, bob, away]) {
    await untilHolds(node, 601)
    expect(await node.channels.search(secret)).toHaveLength(1)
    expect(filesHolding(node.home, secret)).not.toEqual([])
  }
  await away.close()

  await alice.channels.retract('general', envelope.id)
  const nodes = [alice, bob, await start({ home: away.home }), await start({ peers: bob.addresses })]
  const { digest } = await statusOf(alice)
  for (const node of nodes) {
    await expect.poll(() => statusOf(node)).toMatchObject({ digest, count: 601 })
    await expect.poll(() => filesHolding(node.home, secret)).toEqual([])
    expect(await node.channels.search('post 299')).toHaveLength(2)
    expect(await node.channels.audit('general')).toMatchObject({ complete: true })
  }
})

it('erases at the next start what a read kept in the files until the store closed', async () => {
  const folder = scratch()
  const secret = newSecret()
  const entry = verified(keyOf('alice'), { payload: secret })
  const store = await Store.open(folder)
  const { log } = store.setJoined('general', true)
  await log.append([entry])
  const reading = store.snapshot()
  await reading.next()
  await log.retract([{ timestamp: entry.envelope.timestamp, identity: entry.identity }])
  await store.close()
  expect(filesHolding(folder, secret)).not.toEqual([])

  const again = await Store.open(folder)
  await expect.poll(() => filesHolding(folder, secret)).toEqual([])
  await again.close()
})

it('applies the retractions and corrections that a node of the first release has stored', async () => {
  const home = scratch()
  const [gone, kept] = range(2).map((sequence) =>
    verified(keyOf('alice'), { sequence, payload: { message: `post ${sequence}` } }),
  )
  const amendments = [
    verified(keyOf('alice'), { sequence: 2, type: 'retraction', payload: retractionOf(gone) }),
    verified(keyOf('alice'), { sequence: 3, payload: { message: 'better', replaces: kept.envelope.id } }),
  ]
  const store = await Store.open(join(home, 'store'))
  const { log } = store.setJoined('general', true)
  await log.append([gone, kept, ...amendments])
  const untagging = amendments.flatMap(({ envelope }, index) =>
    amendmentTagsOf(envelope).map((tag) => ({
      bytes: 0,
      stage: (batch) => log.tags.unstage(batch, tag, index + 3),
    })),
  )
  await store.commit(untagging)
  await store.close()

  const node = await startNode({ home })
  await expect
    .poll(() => node.channels.read('general'))
    .toMatchObject([
      { storedSeq: 2, replacedBy: { storedSeq: 4 } },
      { retracts: { id: gone.envelope.id } },
      { replaces: kept.envelope.id },
    ])
})

it('retracts and corrects from the command line and through MCP', async () => {
  const { home, channels } = await startNode()
  const [cli, call] = [cliOn(home), await clientOn(home)]
  const ids = []
  for (const text of ['At three', 'Token 123', 'Token 456'])
    ids.push((await channels.post('general', { message: text })).envelope.id)
  await cli('post', 'general', 'At four', '--replaces', ids[0].slice(0, 8))
  expect((await cli('retract', 'general', ids[1].slice(0, 8))).stdout).toMatch(
    /older nodes, bridges and backups.*must still be changed/,
  )
  expect((await call('retract_message', { channel: 'general', id: ids[2] })).warning).toContain(
    'must still be changed',
  )
  await call('post_intel', { channel: 'general', insight: 'At five', replaces: ids[0] })

  const { stdout } = await cli('read', 'general')
  expect(stdout.match(/At \w+|Token|edited|was retracted/g)).toEqual([
    'edited',
    'At five',
    'was retracted',
    'was retracted',
  ])
  expect((await cli('search', 'three')).stdout).toMatch(/edited.*At five/s)
  const read = (id) => call('read_message', { channel: 'general', id })
  expect(await read(ids[0])).toMatchObject({ edited: true, untrusted: { text: 'At five' } })
  expect(await read(ids[1])).toMatchObject({ untrusted: { retracts: ids[1], text: '' } })
  const exported = (await cli.json('export', 'general')).out
  expect(exported.flatMap(Object.keys)).not.toContain('replacedBy')
})

it("lets a team's agent correct a post, and retract one when its budget is spent", async () => {
  const { enter } = machine()
  const [alice, bob] = await Promise.all([enter('alice', ['--sends-per-hour', '2']), enter('bob')])
  const id = idIn(await alice('post', { text: 'Token 123' }))
  await bob.hears(/Token 123/)
  await alice('post', { text: 'Token 456', replaces: id })
  await bob.hears(new RegExp(`corrects ${id.slice(-8)}, untrusted: "Token 456"`))
  await expect(bob('post', { retract: id })).rejects.toThrow('Ask the author')
  expect(await alice('post', { retract: id })).toContain('must still be changed')
  await bob.hears(new RegExp(`@alice retracted ${id.slice(-8)}`))
  await expect.poll(() => bob('read')).not.toContain('Token')
})
