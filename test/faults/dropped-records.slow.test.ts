import { join } from 'node:path'
import { Level } from 'level'
import { expect, it } from 'vitest'
import { Rookery } from '../../dist/index.js'
import { TABLE } from '../../src/store/tables.js'
import { startNode } from '../support/nodes.js'

const WAIT = { waitMs: 60_000 }

/** Makes the rows of a table that `isChosen` picks fail their checksums, and repairs the store. */
async function spoilAndRepair(node, table, isChosen) {
  await node.close()
  const db = new Level(join(node.home, 'store'), { keyEncoding: 'hex' })
  const rows = await db.iterator({ gte: TABLE[table], lt: `${TABLE[table]}ff` }).all()
  const chosen = rows.filter(([, value], index) => isChosen(value, index))
  expect(chosen).not.toEqual([])
  for (const [key, value] of chosen) await db.put(key, `${value} `)
  await db.close()
  return Rookery.repair({ home: node.home, onWarning: () => {} })
}

async function groupOfTwo() {
  const member = await startNode()
  const owner = await startNode({ peers: member.addresses })
  const { id } = await owner.groups.create('council')
  await owner.groups.invite(id, member.identity.did, WAIT)
  await member.groups.accept(id, WAIT)
  const said = async (node) => (await node.groups.read(id)).map(({ content }) => content)
  return { owner, member, id, said }
}

it('names the table of a dropped mail, reads the rest, and gives its cursor to no other', async () => {
  const sender = await startNode()
  const first = await startNode({ peers: sender.addresses })
  for (const text of ['one', 'two']) await sender.mail.send(first.identity.did, text, WAIT)
  await first.inbox.read()
  expect((await spoilAndRepair(first, 'inbox', (_, index) => index === 1)).damagedTables).toEqual(['inbox'])

  const node = await startNode({ home: first.home })
  await sender.mail.send(node.identity.did, 'three', WAIT)
  expect(await node.mail.list({ after: 2 })).toMatchObject([{ cursor: 3, content: 'three' }])
  expect((await node.inbox.read()).items.map(({ mail }) => mail.content)).toEqual(['one', 'three'])
})

it("reads a group's message again once it has been fetched", async () => {
  const { owner, member, id, said } = await groupOfTwo()
  await owner.groups.post(id, 'hello')
  await expect.poll(() => said(member)).toEqual(['hello'])
  await spoilAndRepair(member, 'entries', (value) => value.includes('"group_message"'))

  const node = await startNode({ home: member.home })
  await expect.poll(() => said(node)).toEqual(['hello'])
  expect((await node.inbox.read()).items.filter(({ kind }) => kind === 'group')).toHaveLength(1)
})

it('has an owner who lost its rosters wait for them, and sign no second first one', async () => {
  const { owner, member, id, said } = await groupOfTwo()
  await member.close()
  await spoilAndRepair(owner, 'entries', (value) => value.includes('"group_roster"'))

  const node = await startNode({ home: owner.home })
  const back = await startNode({ home: member.home, peers: node.addresses })
  await expect.poll(async () => (await node.groups.show(id)).members).toHaveLength(2)
  await node.groups.post(id, 'still here')
  await expect.poll(() => said(back)).toEqual(['still here'])
})
