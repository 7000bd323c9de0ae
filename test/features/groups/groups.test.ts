import { describe, expect, it } from 'vitest'
import { newMessage, newMessageId } from '../../../src/protocol/alf/message.js'
import { sealForGroup } from '../../../src/protocol/groups/message.js'
import { keyIn, newRoster } from '../../../src/protocol/groups/roster.js'
import { LIMITS } from '../../../src/protocol/limits.js'
import { topicOf } from '../../../src/protocol/swarmrelay/gossip.js'
import { keyOf, nested, signed } from '../../support/fixtures.js'
import { admit, groupOf, saidIn, untilGroup } from '../../support/groups.js'
import { deliver, didOf, WAIT } from '../../support/messages.js'
import { eventually, simulation, statusOf, untilHolds } from '../../support/simulated.js'
import { everythingOn, startAgent, startAgents } from '../../support/simulated-mail.js'

const entriesOf = (node, { channel }) => node.channels.read(channel, { after: 0 })
const ofType = (entries, type) => entries.filter(({ envelope }) => envelope.type === type)
const rostersOf = async (node, group) =>
  ofType(await entriesOf(node, group), 'group_roster').map(({ envelope }) => envelope.payload)

/** An entry that follows none of a node's rules. */
function messageBy(name, { id, channel }, groupKey, content, fields = {}) {
  const header = { network: 'devnet', id: newMessageId(), from: didOf(name), to: id, meta: {} }
  const payload = sealForGroup(newMessage(header, { content }, 1), groupKey, keyOf(name))
  return signed(keyOf(name), { channel, type: 'group_message', payload, ...fields })
}

it('lets a member that was away through a removal read all from a carrier, which holds no plaintext', async () => {
  const [carrier, alice, bob, carol] = await startAgents('carrier', 'alice', 'bob', 'carol')
  const group = await groupOf([alice, bob, carol])
  await carrier.channels.join(group.channel)
  const said = []
  async function say(node, content, listener) {
    await node.groups.post('conclave', content)
    said.push({ from: node.identity.did, content, verified: true })
    await eventually(() => saidIn(listener, group.id)).toContainEqual(content)
  }
  await say(alice, 'secret one', bob)
  await say(bob, { plan: 'secret two' }, alice)
  await bob.close()
  await say(carol, 'secret three', alice)
  await alice.groups.remove('conclave', didOf('carol'))
  await say(alice, 'secret four', alice)

  const { count } = await statusOf(alice, group.channel)
  await Promise.all([carrier, carol].map((node) => untilHolds(node, count, group.channel)))
  expect(await carol.groups.show(group.id)).toMatchObject({ state: 'removed', version: 4 })
  expect(await saidIn(carol, group.id)).toHaveLength(3)
  await expect(carol.groups.post(group.id, 'still here')).rejects.toMatchObject({ code: 'not_member' })
  await Promise.all([alice.close(), carol.close()])

  const back = await startAgent('bob', carrier, { home: bob.home })
  // Bob reads in the order of arrival, which gossip and sync decide between them.
  await eventually(() => back.groups.read(group.id)).toHaveLength(said.length)
  const read = await back.groups.read(group.id)
  for (const message of said) expect(read).toContainEqual(expect.objectContaining(message))
  expect((await back.groups.show(group.id)).members.sort()).toEqual([didOf('alice'), didOf('bob')].sort())
  expect((await back.inbox.read()).items.map(({ kind, message }) => [kind, message.content])).toEqual(
    read.filter(({ from }) => from !== didOf('bob')).map(({ content }) => ['group', content]),
  )

  expect(await carrier.groups.list()).toEqual([])
  await carrier.close()
  const everything = await everythingOn(carrier.machine)
  expect(everything).toContain('group_message')
  expect(everything).not.toMatch(/secret (?:one|two|three|four)|conclave/)
})

it('joins nothing for an invitation, and admits on consent even if the owner was away', async () => {
  const [mailbox, bob] = await startAgents('mailbox', 'bob')
  await eventually(async () => (await bob.mail.resolve()).mailboxes).toHaveLength(1)
  await bob.close()
  const alice = await startAgent('alice', mailbox)
  const { id } = await alice.groups.create('conclave')
  await alice.groups.post(id, 'before')
  expect(await alice.groups.invite(id, didOf('bob'), WAIT)).toMatchObject({ state: 'held' })
  await alice.close()

  const invitee = await startAgent('bob', mailbox, { home: bob.home })
  await eventually(() => invitee.groups.list()).toMatchObject([
    { id, state: 'invited', owner: didOf('alice') },
  ])
  expect(await invitee.mail.list({ unread: true })).toMatchObject([{ encrypted: true }])
  expect(await invitee.channels.list({ all: true })).toEqual([])
  await expect(invitee.groups.read(id)).rejects.toMatchObject({ code: 'not_member' })
  expect(await invitee.groups.accept('Conclave', { waitMs: 0 })).toMatchObject({ state: 'joining' })
  await expect(invitee.groups.post(id, 'early')).rejects.toThrow('waits for the owner')

  const owner = await startAgent('alice', mailbox, { home: alice.home })
  await untilGroup(invitee, id, { state: 'member', version: 2 })
  const following = invitee.groups.follow(id)
  await owner.groups.post(id, 'after')
  expect((await following.next()).value).toMatchObject({ content: 'after', from: didOf('alice') })
  expect(await saidIn(invitee, id)).toEqual(['after'])
  expect(await owner.groups.show(id)).toMatchObject({ invited: [] })
})

it('ignores what a removed member backdates, a roster from anyone but the owner, and an old consent', async () => {
  const [alice, bob, carol] = await startAgents('alice', 'bob', 'carol')
  const group = await groupOf([alice, bob, carol])
  const { id, channel } = group
  await carol.groups.post(id, 'honest')
  await eventually(() => saidIn(alice, id)).toEqual(['honest'])
  const entries = await entriesOf(alice, group)
  const [{ envelope: honest }] = ofType(entries, 'group_message')
  const { envelope: consent } = ofType(entries, 'group_consent').at(-1)
  const old = (await rostersOf(alice, group)).at(-1)
  const oldKey = keyIn(old, keyOf('carol'))

  await alice.groups.remove(id, didOf('carol'))
  await untilGroup(bob, id, { version: 4 })
  await bob.groups.post(id, 'without carol')
  const current = (await rostersOf(alice, group)).at(-1)
  expect(keyIn(current, keyOf('carol'))).toBeUndefined()
  expect(
    ofType(await entriesOf(bob, group), 'group_message').at(-1).envelope.payload.payload.meta.enc.kid,
  ).toBe(current.kid)

  const members = ['bob', 'carol'].map(didOf)
  const coup = newRoster({ group: id, proof: old.proof, name: 'x', version: 5, members, removed: {} }, 0)
  const leaked = keyIn(current, keyOf('bob'))
  const forgeries = [
    messageBy('carol', group, oldKey, 'backdated', {
      sequence: honest.sequence,
      timestamp: honest.timestamp - 1,
    }),
    messageBy('carol', group, leaked, 'with a leaked key'),
    messageBy('eve', group, oldKey, 'a stranger'),
    messageBy('carol', group, keyIn(coup, keyOf('carol')), 'under its own roster'),
    signed(keyOf('eve'), { channel, type: 'group_message', payload: honest.payload }),
    signed(keyOf('carol'), { channel, type: 'group_roster', payload: coup }),
    signed(keyOf('alice'), { channel, type: 'group_roster', payload: old }),
    signed(keyOf('carol'), { channel, type: 'group_consent', payload: consent.payload }),
  ]
  expect(await bob.channels.import(forgeries)).toMatchObject({ stored: forgeries.length })
  // An import refuses these, but gossip may bring them.
  const { count } = await statusOf(bob, channel)
  const { gossip } = simulation().internet.nodes.get(carol.identity.peerId)
  for (const fields of [
    { type: 'group_consent', payload: {} },
    { type: 'group_leave', payload: null },
  ])
    await gossip.publish(
      topicOf('stock', channel),
      JSON.stringify(signed(keyOf('stranger'), { channel, ...fields })),
    )
  await untilHolds(bob, count + 2, channel)
  await untilHolds(alice, (await statusOf(bob, channel)).count, channel)
  for (const node of [alice, bob]) {
    expect(await saidIn(node, id)).toEqual(['honest', 'without carol'])
    expect(await node.groups.show(id)).toMatchObject({
      version: 4,
      members: expect.not.arrayContaining([didOf('carol')]),
    })
  }

  await admit(alice, id, carol)
  await carol.groups.post(id, 'back again')
  await eventually(() => saidIn(bob, id)).toEqual(['honest', 'without carol', 'back again'])
  expect(await saidIn(carol, id)).not.toContain('without carol')
})

it('shows a message that came before its roster, to a follower and after a restart', async () => {
  const [alice, bob, carol] = await startAgents('alice', 'bob', 'carol')
  const group = await groupOf([alice, bob, carol])
  await bob.close()
  await alice.groups.remove(group.id, didOf('carol'))
  await alice.groups.post(group.id, 'early')
  const [roster, message] = (await entriesOf(alice, group)).slice(-2)
  await Promise.all([alice.close(), carol.close()])

  const first = await startAgent('bob', undefined, { home: bob.home })
  await first.channels.import([message])
  expect(await saidIn(first, group.id)).toEqual([])
  await first.close()
  const second = await startAgent('bob', undefined, { home: bob.home })
  const following = second.groups.follow(group.id)
  await second.channels.import([roster])
  expect((await following.next()).value).toMatchObject({ content: 'early' })
})

it("waits for the messages that a request to leave has overtaken, and spreads an owner's last roster after it has left", async () => {
  const [alice, bob] = await startAgents('alice', 'bob')
  const group = await groupOf([alice, bob])
  await alice.close()
  await bob.groups.post(group.id, 'last words')
  await bob.groups.leave(group.id)
  const [message, request] = (await entriesOf(bob, group)).slice(-2)
  await bob.close()

  const owner = await startAgent('alice', undefined, { home: alice.home })
  await owner.channels.import([request])
  expect(await owner.groups.show(group.id)).toMatchObject({ version: 2 })
  await owner.channels.import([message])
  expect(await owner.groups.leave(group.id)).toMatchObject({ version: 3, state: 'left' })
  expect(await saidIn(owner, group.id)).toEqual(['last words'])
  await untilGroup(await startAgent('bob', owner, { home: bob.home }), group.id, { version: 3 })
})

it('finds a group again for a key that was restored onto an empty home', async () => {
  const [bob, alice, eve] = await startAgents('bob', 'alice', 'eve')
  const { id } = await groupOf([alice, bob])
  await alice.groups.post(id, 'remember')
  await eventually(() => saidIn(bob, id)).toEqual(['remember'])
  await alice.close()

  const restored = await startAgent('alice', bob)
  await eventually(() => restored.groups.accept(id)).toMatchObject({
    name: 'conclave',
    state: 'member',
    version: 2,
  })
  expect(await saidIn(restored, id)).toEqual(['remember'])
  await restored.groups.remove(id, didOf('bob'))
  await untilGroup(bob, id, { state: 'removed' })
  await expect(eve.groups.accept(id)).rejects.toMatchObject({ code: 'not_found' })
})

it('says what is wrong with a request', async () => {
  const [alice, bob] = await startAgents('alice', 'bob')
  const { id, channel } = await groupOf([alice, bob])
  const { id: namesake } = await bob.groups.create('other')
  await alice.groups.create('Other')
  await bob.groups.invite(namesake, didOf('alice'), WAIT)
  await untilGroup(alice, namesake, { state: 'invited' })
  expect(await alice.groups.post('other', 'mine')).not.toMatchObject({ group: namesake })
  for (const act of ['accept', 'leave'])
    await expect(alice.groups[act]('other')).rejects.toMatchObject({ code: 'ambiguous_id' })
  await alice.groups.accept(namesake, WAIT)
  for (const [attempt, code] of [
    [() => alice.groups.post('other', 'whose?'), 'ambiguous_id'],
    [() => alice.groups.create(' CONCLAVE '), 'already_yours'],
    [() => alice.groups.create('a\nb'), 'invalid_input'],
    [() => alice.groups.post('nowhere', 'x'), 'not_found'],
    [() => bob.channels.leave(channel), 'invalid_input'],
    [() => alice.groups.post(id, nested(LIMITS.groupMessageDepth + 1)), 'too_deep'],
    [() => alice.groups.post(id, ''), 'invalid_input'],
    [() => alice.groups.post(id, { n: Number.NaN }), 'malformed'],
    [() => alice.groups.post(id, 'x'.repeat(LIMITS.groupMessageBytes)), 'too_large'],
    [() => alice.groups.invite(id, didOf('bob')), 'invalid_input'],
    [() => alice.groups.remove(id, didOf('alice')), 'invalid_input'],
    [() => alice.groups.remove(id, didOf('eve')), 'not_member'],
    [() => bob.groups.invite(id, didOf('eve')), 'not_owner'],
    [() => bob.groups.remove(id, didOf('alice')), 'not_owner'],
  ]) {
    await expect(attempt()).rejects.toMatchObject({ code })
  }
  const largest = 'x'.repeat(LIMITS.groupMessageBytes - 2)
  await alice.groups.post(id.slice('did:key:'.length, 24), largest)
  await eventually(() => saidIn(bob, id)).toEqual([largest])
})

it('admits an agent whose consent arrives while the roster for another is being written', async () => {
  const owner = await startAgent('alice')
  const guests = await Promise.all(['bob', 'carol'].map((name) => startAgent(name, owner)))
  const { id, channel } = await owner.groups.create('conclave')
  for (const guest of guests) {
    await owner.groups.invite(id, guest.identity.did, WAIT)
    await untilGroup(guest, id, { state: 'invited' })
  }
  await owner.close()
  const consents = []
  for (const guest of guests) {
    await guest.groups.accept(id, { waitMs: 0 })
    const entries = await guest.channels.read(channel)
    consents.push(entries.find(({ envelope }) => envelope.sender === guest.identity.agentId))
    await guest.close()
  }

  const back = await startAgent('alice', undefined, { home: owner.home })
  for (const consent of consents) await back.channels.import([consent])
  await untilGroup(back, id, { members: ['alice', 'bob', 'carol'].map(didOf).sort(), invited: [] })
})

describe('a trusted relay', () => {
  const mode = 'trusted-relay'

  it('tells the roster again to a member that accepted by mail before it did by command', async () => {
    const relay = await startAgent('relay')
    const bob = await startAgent('bob', relay)
    const { id } = await relay.groups.create('conclave', { mode })
    await relay.groups.invite(id, didOf('bob'), WAIT)
    await deliver(bob, id, '/accept')
    await eventually(() => bob.mail.list()).toHaveLength(2)
    expect(await bob.groups.accept(id, WAIT)).toMatchObject({ state: 'member' })
  })

  it('does not fan out a fan-out, so two relays can be members of each other', async () => {
    const one = await startAgent('one')
    const two = await startAgent('two', one)
    const bob = await startAgent('bob', one)
    const carol = await startAgent('carol', two)
    const [first, second] = await Promise.all([
      groupOf([one, bob], { mode }),
      groupOf([two, carol], { mode }),
    ])
    await admit(one, first.id, two)
    await admit(two, second.id, one)
    await bob.groups.post(first.id, 'once')
    await eventually(() => saidIn(two, first.id)).toEqual(['once'])
    await two.groups.post(second.id, 'marker')
    await eventually(() => saidIn(carol, second.id)).toEqual(['marker'])
  })

  it("never shows a member's message as mail, though it comes while the relay's inbox is read", async () => {
    const held = []
    const outgoing = ({ payload }) =>
      payload.meta?.wrapper === 'fanout' ? new Promise((release) => held.push(release)) : undefined
    const relay = await startAgent('relay', undefined, { mail: { steps: [{ name: 'hold', outgoing }] } })
    const [bob, carol] = await Promise.all([startAgent('bob', relay), startAgent('carol', relay)])
    const { id } = await groupOf([relay, bob, carol], { mode })
    const say = async (text) => bob.mail.sent((await bob.groups.post(id, text)).id, WAIT)
    const untilHeld = (count) => eventually(() => held).toHaveLength(count)

    // The read waits behind the first fan-out, and does the second itself. The third message comes during that.
    await say('one')
    await untilHeld(1)
    const reading = relay.inbox.read()
    await say('two')
    held[0]()
    await untilHeld(2)
    await say('three')
    held[1]()
    await untilHeld(3)
    held[2]()
    const first = await reading
    const rest = await relay.inbox.read({ after: first.cursor })
    const shown = [...first.items, ...rest.items].map(({ kind, message }) => message?.content ?? kind)
    expect(shown).toEqual(['one', 'two', 'three'])
  })
})
