// What a node says of posts, invitations and replies that travel as mail.
import { expect, it } from 'vitest'
import { groupOf, saidIn, untilGroup } from '../../support/groups.js'
import { didOf, WAIT } from '../../support/messages.js'
import { eventually, partition } from '../../support/simulated.js'
import { startAgent, startAgents } from '../../support/simulated-mail.js'

const mode = 'trusted-relay'
const deliveriesOf = async (node, id) => (await node.groups.read(id)).map(({ delivery }) => delivery)

it('shows whether the relay has taken a post, and why it has not', async () => {
  const [relay, bob] = await startAgents('relay', 'bob')
  const { id } = await groupOf([relay, bob], { mode })
  expect(await bob.groups.post(id, 'taken')).toMatchObject({ delivery: { state: 'queued' } })
  await eventually(() => deliveriesOf(bob, id)).toEqual([{ state: 'delivered' }])
  await relay.mail.settings({ block: [didOf('bob')] })
  await bob.groups.post(id, 'refused')
  await eventually(() => deliveriesOf(bob, id)).toMatchObject([
    { state: 'delivered' },
    { state: 'failed', reason: 'not_allowed' },
  ])
})

it('bounces a post that its author wrote before it heard of its removal', async () => {
  const [relay, bob] = await startAgents('relay', 'bob')
  const { id } = await groupOf([relay, bob], { mode })
  partition(bob)
  await relay.groups.remove(id, didOf('bob'))
  await bob.groups.post(id, 'too late')
  partition()
  await eventually(() => deliveriesOf(bob, id)).toMatchObject([
    { state: 'failed', message: expect.stringContaining('only members can post') },
  ])
  expect(await bob.mail.send(id, 'plain mail', WAIT)).toMatchObject({ state: 'delivered' })
})

it("rejects a relay's own post if its own steps refuse it", async () => {
  const steps = [{ name: 'quiet', incoming: () => ({ refuse: 'no talking' }) }]
  const relay = await startAgent('relay', undefined, { mail: { steps } })
  const { id } = await relay.groups.create('conclave', { mode })
  await expect(relay.groups.post(id, 'hello')).rejects.toThrow('no talking')
})

it('answers a relayed message to its author alone, in the thread of what that author sent', async () => {
  const [relay, bob, carol] = await startAgents('relay', 'bob', 'carol')
  const { id } = await groupOf([relay, bob, carol], { mode })
  const posted = await bob.groups.post(id, 'who has the key?')
  await eventually(() => saidIn(carol, id)).toHaveLength(1)
  const [{ mail }] = await carol.groups.read(id)
  const reply = await carol.mail.reply(mail, 'I do', { ...WAIT, toAuthor: true })
  expect(reply).toMatchObject({ to: didOf('bob'), threadId: posted.id })
  await carol.mail.reply(mail, 'for all', WAIT)
  await eventually(() => saidIn(bob, id)).toEqual(['who has the key?', 'for all'])
  await eventually(() => bob.mail.list({ unread: true })).toMatchObject([
    { content: 'I do', parentId: posted.id },
  ])
})

it('does not count an agent as invited while its invitation has bounced', async () => {
  const [alice, bob] = await startAgents('alice', 'bob')
  const to = didOf('bob')
  const { id } = await alice.groups.create('conclave')
  await bob.mail.settings({ block: [didOf('alice')] })
  await alice.groups.invite(id, to, WAIT)
  await untilGroup(alice, id, { invited: [], invitations: [{ to, state: 'failed', reason: 'not_allowed' }] })

  await bob.mail.settings({ block: [] })
  await alice.groups.invite(id, to, WAIT)
  const open = { invited: [to], invitations: [{ to, state: 'delivered' }] }
  await untilGroup(alice, id, open)
  await bob.mail.settings({ block: [didOf('alice')] })
  expect(await alice.groups.invite(id, to, WAIT)).toMatchObject({ state: 'failed' })
  expect(await alice.groups.show(id)).toMatchObject(open)
  expect(await alice.groups.remove(id, to)).toMatchObject({ invited: [], invitations: [] })
})
