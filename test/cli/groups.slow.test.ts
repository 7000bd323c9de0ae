import { expect, it } from 'vitest'
import { cliOn } from '../support/cli.js'
import { groupOf, saidIn } from '../support/groups.js'
import { clientOn } from '../support/mcp.js'
import { startNode } from '../support/nodes.js'

async function startPair() {
  const first = await startNode()
  return [first, await startNode({ peers: first.addresses })]
}

it('runs a group from the command line, and shows its text as text', async () => {
  const nodes = await startPair()
  const [alice, bob] = nodes.map(({ home }) => cliOn(home))
  const { did } = nodes[1].identity
  const { id } = (await alice.json('group', 'create', 'plans')).value
  expect(await alice.json('group', 'invite', id, did, '--wait', '90s')).toMatchObject({
    value: { state: 'delivered' },
  })
  expect(await bob.json('group', 'accept', 'plans', '--wait', '90s')).toMatchObject({
    value: { id, state: 'member' },
  })
  await bob('group', 'post', id, 'red \x1b[31m')
  await expect.poll(() => nodes[0].groups.read(id)).toHaveLength(1)
  expect((await alice.json('group', 'read', 'plans')).out).toMatchObject([
    { from: did, content: 'red \x1b[31m' },
  ])
  expect((await alice('group', 'read', 'plans')).stdout).toContain('red \\u001b[31m')
  expect(await alice.json('group', 'remove', 'plans', did)).toMatchObject({ value: { version: 3 } })
  await expect
    .poll(async () => (await bob.json('group', 'list')).out)
    .toMatchObject([{ id, state: 'removed' }])
  expect(await bob.json('group', 'post', id, 'x')).toMatchObject({ status: 1, error: { code: 'not_member' } })
})

it('follows a group from a cursor only up to the limit', async () => {
  const { home, groups } = await startNode()
  const { id } = await groups.create('plans')
  for (const text of ['one', 'two', 'three']) await groups.post(id, text)
  const { out } = await cliOn(home).json('group', 'read', id, '--after', '0', '--limit', '2', '--follow')
  expect(out.map(({ content }) => content)).toEqual(['one', 'two'])
})

it('runs a group over MCP, where its messages are news and its ciphertext is not', async () => {
  const nodes = await startPair()
  const [alice, bob] = await Promise.all(nodes.map(({ home }) => clientOn(home)))
  const { did } = nodes[1].identity
  const { groupId: group } = await alice('create_group', { name: 'plans' })
  await alice('invite_to_group', { group, agent: did })
  await bob.untilItem('mail')
  expect(await bob('list_groups')).toMatchObject({
    groups: [{ state: 'invited', untrusted: { name: 'plans' } }],
  })
  await bob('accept_group_invitation', { group })
  await expect.poll(() => bob('get_group', { group })).toMatchObject({ state: 'member', size: 2 })
  await bob('post_to_group', { group, content: 'long '.repeat(1000) })

  const news = await alice.until((news) => news.items.length + news.messages.length > 0 && news)
  const message = { groupId: group, cursor: 1, truncated: true, author: { did, verified: true } }
  expect(news).toMatchObject({ messages: [], items: [{ kind: 'group', groupMessage: message }] })
  expect(await alice('read_group', { group })).toMatchObject({ messages: [message], more: false })
  expect((await alice('read_group_message', { group, cursor: 1 })).untrusted.text).toHaveLength(5000)
  expect(await alice('remove_from_group', { group, agent: did })).toMatchObject({ size: 1 })
  expect(await alice('leave_group', { group })).toMatchObject({ state: 'left' })
})

it('says, on the command line and over MCP, who gets a reply and what was refused', async () => {
  const [relay, bob] = await startPair()
  const carol = await startNode({ peers: relay.addresses })
  const { id } = await groupOf([relay, bob, carol], { mode: 'trusted-relay' })
  const [cli, mcp] = [cliOn(bob.home), await clientOn(bob.home)]
  await carol.groups.post(id, 'who has the key?')
  await expect.poll(() => saidIn(bob, id)).toHaveLength(1)
  const [{ mail }] = await bob.groups.read(id)
  const to = carol.identity.did
  expect((await cli('mail', 'reply', mail, 'all')).stderr).toContain('every member gets this mail')
  expect(await cli.json('mail', 'reply', mail, 'one', '--to-author')).toMatchObject({
    value: { to },
    err: [],
  })
  expect(await mcp('reply_to_mail', { mailId: mail, content: 'all' })).toMatchObject({ groupId: id })
  expect(await mcp('reply_to_mail', { mailId: mail, content: 'one', toAuthor: true })).toMatchObject({ to })

  await relay.mail.settings({ block: [bob.identity.did] })
  expect(await cli.json('group', 'post', id, 'x')).toMatchObject({
    status: 1,
    error: { code: 'not_allowed' },
  })
  await expect(mcp('post_to_group', { group: id, content: 'x' })).rejects.toThrow('not_allowed')
  expect((await cli('group', 'read', id)).stdout).toContain('not sent: ')
  expect((await mcp('read_group', { group: id })).messages.at(-1)).toMatchObject({ delivery: 'failed' })

  const { id: group } = await bob.groups.create('own')
  await bob.groups.invite(group, id)
  await expect.poll(() => mcp('get_group', { group })).toMatchObject({ invited: [], bounced: [id] })
  expect((await cli('group', 'show', group)).stdout).toMatch(/bounced .* refused it/)
})
