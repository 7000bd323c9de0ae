import { describe, expect, it } from 'vitest'
import { keyOf, signed } from '../../support/fixtures.js'
import { eventually, partition, sleep, startNode, startNodes, untilHolds } from '../../support/simulated.js'
import { addMember, startTeam } from '../../support/teams.js'

const textsOf = async (node) =>
  (await node.inbox.read()).items.map(({ entry }) => entry.envelope.payload.message)
const say = (node, message) => node.channels.post('general', { message })
const handlesOf = async (node) =>
  Object.fromEntries((await node.agents.list()).map(({ did, handle }) => [did, handle]))
const recipientOf = async (node, name) => (await node.mail.send(name, { content: 'hello' })).to

describe('in a team', () => {
  it.each([
    ['name', 'bob', 'carol'],
    ['@Name', '@Bob', ' @CAROL '],
  ])('takes a %s wherever an agent is named', async (_, b, c) => {
    const [alice, bob, carol] = await startTeam(['alice', 'bob', 'carol'], { seats: 1, join: ['general'] })
    const [BOB, CAROL] = [bob.identity, carol.identity]

    expect(await alice.mail.send(b, { content: 'hello', route: [c] })).toMatchObject({ to: BOB.did })
    await eventually(() => bob.mail.list()).toMatchObject([{ hops: [{ did: CAROL.did }] }])
    expect(await bob.mail.forward('#1', c)).toMatchObject({ to: CAROL.did })
    expect(await alice.mail.resolve(b)).toMatchObject({ did: BOB.did })
    await alice.dms.send(b, { message: 'secret' })
    expect(await alice.dms.read(b)).toMatchObject([{ payload: { message: 'secret' } }])

    await alice.groups.create('plans')
    expect(await alice.groups.invite('plans', b)).toMatchObject({ to: BOB.did })
    expect(await alice.groups.remove('plans', b)).toMatchObject({ invited: [] })

    const { pollId } = await alice.polls.open('general', {
      title: 'Ship?',
      options: ['yes', 'no'],
      voters: [b, c],
      ledger: c,
    })
    await bob.polls.vote(pollId, 'yes', { waitMs: 60_000 })
    await eventually(() => alice.polls.prove(pollId, b)).toMatchObject({
      voter: BOB.agentId,
      state: 'counted',
    })
    expect((await alice.polls.tally(pollId)).ledger.hub).toContain(CAROL.publicKey)

    const lists = (one, other) => ({
      allow: [one],
      block: [other],
      owners: [one],
      mailboxes: [other],
      trustHandshake: [one],
    })
    expect(await alice.mail.settings(lists(b, c))).toMatchObject(lists(BOB.did, CAROL.did))
    expect(await alice.channels.join('news', { allow: [b] })).toMatchObject({ allow: [BOB.agentId] })
    expect(await alice.channels.block(c)).toMatchObject({ agentId: CAROL.agentId })
    expect(await alice.channels.unblock(c)).toEqual({ agentId: CAROL.agentId })
    expect(await alice.peers.forget(c)).toMatchObject({ peerId: CAROL.peerId })

    expect(await alice.team.invite({ replace: b })).toMatchObject({ replaces: 'bob' })
    expect((await alice.team.role(b, { admin: true })).members[1]).toMatchObject({
      handle: 'bob',
      admin: true,
    })
    expect((await alice.team.remove(c)).members).toHaveLength(2)
  })

  it("never takes a card's handle for a name, even once that name is free", async () => {
    const [alice, bob, eve] = await startTeam(['alice', 'bob', 'eve'], { seats: 1, join: ['general'] })
    await eve.mail.settings({ handle: 'bob' })
    expect((await alice.mail.resolve('eve')).card.handle).toBe('bob')
    expect(await recipientOf(alice, 'bob')).toBe(bob.identity.did)
    expect((await bob.mail.resolve()).card.handle).toMatch(/^agent-/)

    await alice.team.remove('bob')
    await expect(recipientOf(alice, 'bob')).rejects.toMatchObject({ code: 'not_found' })
    await expect(alice.mail.settings({ allow: ['bob'] })).rejects.toMatchObject({ code: 'invalid_input' })
    await say(alice, '@bob')
    await untilHolds(eve, 1)
    expect(await textsOf(eve)).toEqual([])
  })

  it('gives a newcomer, and a member that was away, the mentions that came before', async () => {
    const [alice] = await startTeam(['alice'], { join: ['general'] })
    await say(alice, 'Welcome, @Bob!')
    const bob = await addMember(alice, 'bob', {}, { join: ['general'] })
    await eventually(() => textsOf(bob)).toEqual(['Welcome, @Bob!'])

    await bob.close()
    await say(alice, '@bob, are you there?')
    const back = await startNode({ home: bob.home })
    await eventually(() => textsOf(back)).toEqual(['Welcome, @Bob!', '@bob, are you there?'])
  })

  it('finds each mention once across a change of name and a restart', async () => {
    const [alice, bob] = await startTeam(['alice', 'bob'], { join: ['general'] })
    for (const text of ['@bob or @rob', 'only @rob']) await say(alice, text)
    await untilHolds(bob, 2)
    expect(await textsOf(bob)).toEqual(['@bob or @rob'])

    await bob.team.update({ as: 'rob' })
    expect(await textsOf(bob)).toEqual(['@bob or @rob', 'only @rob'])
    bob.machine.cutPower()
    const rob = await startNode({ home: bob.home })
    for (const text of ['@bob is gone', '@rob is here']) await say(alice, text)
    await untilHolds(rob, 4)
    expect(await textsOf(rob)).toEqual(['@bob or @rob', 'only @rob', '@rob is here'])
  })
})

describe('outside a team', () => {
  const startCalled = (handle, peer) => startNode({ mail: { handle }, peers: peer?.addresses })

  it('lets agents that are merely connected find and mail each other by handle', async () => {
    const alice = await startCalled('alice')
    const bob = await startCalled('bob', alice)
    for (const node of [alice, bob])
      expect(await handlesOf(node)).toEqual({ [alice.identity.did]: 'alice', [bob.identity.did]: 'bob' })
    await alice.mail.send('@Bob', { content: 'hello' })
    await eventually(() => bob.mail.list()).toMatchObject([{ from: alice.identity.did }])
    expect(await recipientOf(bob, 'alice')).toBe(alice.identity.did)
  })

  it('tells every connected node of a new handle, and not only those that keep its record', async () => {
    const [alice, ...others] = await startNodes(9, {})
    await sleep(5000)
    await alice.mail.settings({ handle: 'alice' })
    for (const node of others) expect((await handlesOf(node))[alice.identity.did]).toBe('alice')
  })

  it("refuses a handle that two strangers have, and keeps a contact's from a stranger", async () => {
    const alice = await startCalled('alice')
    const [bob, eve] = [await startCalled('bob', alice), await startCalled('bob', alice)]
    const [BOB, EVE] = [bob.identity.did, eve.identity.did]
    const refusal = await recipientOf(alice, 'bob').catch((error) => error)
    expect(refusal.code).toBe('ambiguous_id')
    for (const did of [BOB, EVE]) expect(refusal.message).toContain(did)
    expect(await handlesOf(alice)).toMatchObject({ [BOB]: null, [EVE]: null })

    await recipientOf(alice, BOB)
    partition(bob)
    expect(await handlesOf(alice)).toMatchObject({ [BOB]: 'bob', [EVE]: null })
    expect(await recipientOf(alice, 'bob')).toBe(BOB)
  })

  it('lists no handle that would be taken for the key of another agent', async () => {
    const alice = await startCalled('alice')
    const eve = await startCalled(keyOf('bob').identity.publicKey, alice)
    expect(await handlesOf(alice)).toMatchObject({ [eve.identity.did]: null })
  })

  it("counts the card's handle as a mention, in earlier posts too", async () => {
    const node = await startNode({ join: ['general'] })
    const hear = (message) => node.channels.import([signed(keyOf('eve'), { payload: { message } })])
    await hear('first, @Alice')
    expect(await textsOf(node)).toEqual([])
    await node.mail.settings({ handle: 'alice' })
    for (const text of ['@alice/pkg', 'again, @alice']) await hear(text)
    expect(await textsOf(node)).toEqual(['first, @Alice', 'again, @alice'])
  })
})
