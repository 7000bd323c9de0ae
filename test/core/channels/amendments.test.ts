import { describe, expect, it, onTestFinished, vi } from 'vitest'
import { retractionOf } from '../../../dist/protocol/amendments.js'
import { signEntry } from '../../../dist/protocol/swarmrelay/entry.js'
import { AMENDMENT_TAG } from '../../../dist/protocol/tags.js'
import { ChannelLog } from '../../../dist/store/channel-log.js'
import { keyOf } from '../../support/fixtures.js'
import { groupOf } from '../../support/groups.js'
import {
  converged,
  eventually,
  partition,
  sleep,
  startNode,
  startNodes,
  untilHolds,
} from '../../support/simulated.js'
import { everythingOn } from '../../support/simulated-mail.js'
import { addMember, agree, startTeam } from '../../support/teams.js'

const textsOn = async (node) =>
  (await node.channels.read('general', { after: 0 })).map(({ envelope, retracts }) =>
    retracts ? `retracted ${retracts.id}` : (envelope.payload.message ?? envelope.type),
  )
const say = (node, message, options) => node.channels.post('general', { message }, options)
const codeOf = (call) =>
  call.then(
    () => 'ok',
    ({ code }) => code,
  )

describe('a retraction', () => {
  it('drops the post at a peer, at one that was away and at a newcomer, and leaves no gap', async () => {
    const [alice, bob, away] = await startNodes(3)
    await say(alice, 'before')
    for (const node of [bob, away]) await untilHolds(node, 1)
    const leak = await say(alice, 'the token is hunter2x')
    // A newcomer gets the posts of one millisecond in any order.
    await sleep(1)
    await say(alice, 'after')
    for (const node of [bob, away]) await untilHolds(node, 3)
    for (const node of [alice, bob, away]) expect(await node.channels.search('hunter2x')).toHaveLength(1)
    await away.close()

    const { id } = leak.envelope
    const retraction = await alice.channels.retract('general', id.slice(0, 8))
    expect(retraction.retracts).toEqual({ id, sender: alice.identity.agentId })
    expect(await alice.channels.retract('general', id)).toEqual(retraction)
    const late = await startNode({ join: ['general'], peers: bob.addresses })
    const nodes = [alice, bob, await startNode({ home: away.home }), late]
    for (const node of nodes)
      await eventually(() => textsOn(node)).toEqual(['before', 'after', `retracted ${id}`])
    await converged(nodes)
    for (const node of nodes) {
      expect(await node.channels.audit('general')).toMatchObject({ complete: true, total: 3, notes: [] })
      expect(await node.channels.search('token')).toEqual([])
      expect(await node.channels.import([leak])).toMatchObject({ stored: 0, duplicates: 1 })
    }
    for (const node of nodes) {
      await node.close()
      expect(await everythingOn(node.machine)).not.toContain('hunter2x')
    }
  })

  it('holds if it comes first, through a crash, and through a change of the rules', async () => {
    const alice = await startNode()
    const leak = await say(alice, 'secret')
    const retraction = await alice.channels.retract('general', leak.envelope.id)
    const first = await startNode()
    await first.channels.import([retraction])
    first.machine.kill()
    const bob = await startNode({ home: first.home })
    await bob.channels.block(keyOf('eve').identity.agentId)
    await bob.channels.unblock(keyOf('eve').identity.agentId)
    await converged([alice, bob])
    expect(await bob.channels.import([leak])).toMatchObject({ stored: 0 })

    const carol = await startNode()
    await carol.channels.import([retraction, leak])
    await eventually(() => textsOn(carol)).toEqual([`retracted ${leak.envelope.id}`])
    await converged([alice, carol])
  })

  it('is looked for at a start only in the channels that have grown since the last look', async () => {
    let alice = await startNode()
    const tagged = vi.spyOn(ChannelLog.prototype, 'tagged')
    onTestFinished(() => tagged.mockRestore())
    const searchedAtRestart = async () => {
      await alice.close()
      tagged.mockClear()
      alice = await startNode({ home: alice.home })
      await sleep(1000)
      const { calls, contexts } = tagged.mock
      return contexts.filter((_, index) => calls[index][0] === AMENDMENT_TAG).map(({ name }) => name)
    }
    await alice.channels.post('quiet', { message: 'hello' })
    await say(alice, 'hello')
    expect((await searchedAtRestart()).sort()).toEqual(['general', 'quiet'])
    expect(await searchedAtRestart()).toEqual([])
    await say(alice, 'again')
    expect(await searchedAtRestart()).toEqual(['general'])
  })

  it('changes nothing if it is by another, or of a ballot', async () => {
    const [alice, bob] = await startNodes(2)
    const post = await say(alice, 'mine')
    const poll = await alice.polls.open('general', { title: 'Go?', options: ['yes', 'no'] })
    await alice.polls.vote(poll.pollId, 'yes', { waitMs: 60_000 })
    await converged([alice, bob])
    const entries = await alice.channels.read('general')
    expect(await codeOf(bob.channels.retract('general', post.envelope.id))).toBe('not_allowed')
    for (const { envelope } of entries.slice(1))
      expect(await codeOf(alice.channels.retract('general', envelope.id))).toBe('invalid_input')

    expect(await codeOf(alice.channels.retract('general', '#0'))).toBe('not_found')

    const { retracts } = retractionOf(post)
    const ballot = entries.find(({ envelope }) => envelope.type === 'vote')
    const { payload, ...header } = ballot.envelope
    const send = (node, retracts) => node.channels.post('general', { retracts }, { type: 'retraction' })
    await send(bob, retracts)
    await send(bob, { ...retracts, sender: bob.identity.agentId })
    await send(alice, { ...header, senderPublicKey: ballot.senderPublicKey })
    await sleep(15_000)
    for (const node of [alice, bob]) {
      expect((await node.channels.read('general')).slice(0, entries.length)).toEqual(entries)
      expect(await node.channels.audit('general')).toMatchObject({ complete: true })
      expect((await node.channels.read('general')).filter(({ retracts }) => retracts)).toEqual([])
      expect((await node.inbox.read()).items.filter(({ entry }) => entry)).toEqual([])
    }
    await converged([alice, bob])
  })

  it('keeps the thread around the post', async () => {
    const alice = await startNode()
    const root = await say(alice, 'root')
    const middle = await say(alice, 'middle', { replyTo: root.envelope.id })
    const leaf = await say(alice, 'leaf', { replyTo: middle.envelope.id })
    const retraction = await alice.channels.retract('general', middle.envelope.id)
    for (const { storedSeq } of [root, leaf]) {
      const { entries } = await alice.machine.link.call('channels.thread', { channel: 'general', storedSeq })
      expect(entries.map((each) => each.storedSeq).sort()).toEqual([1, 3, retraction.storedSeq])
    }
  })

  it('still brings its author the replies to the post', async () => {
    const [alice, bob] = await startNodes(2)
    const { id } = (await say(alice, 'secret')).envelope
    await alice.channels.retract('general', id)
    await eventually(() => textsOn(bob)).toEqual([`retracted ${id}`])
    await say(bob, 'I saw that', { replyTo: id.slice(0, 8) })
    await eventually(async () => (await alice.inbox.read()).items).toMatchObject([{ kind: 'reply' }])
  })

  it("lets a team's admin take back anyone's post, for a member who joins after that admin has gone", async () => {
    const [lead, bob, carol] = await startTeam(['lead', 'bob', 'carol'], { seats: 1, join: ['general'] })
    const admin = await addMember(lead, 'admin', { admin: true }, { join: ['general'] })
    const { envelope } = await say(bob, 'secret')
    for (const node of [carol, admin]) await untilHolds(node, 1)
    expect(await codeOf(carol.channels.retract('general', envelope.id))).toBe('not_admin')
    partition(carol)
    const retraction = await admin.channels.retract('general', envelope.id)
    // It reaches her before the record does.
    await carol.channels.import([retraction])
    expect(await textsOn(carol)).toEqual(['secret', 'retraction'])
    partition()
    await lead.team.remove('admin')
    const members = [lead, bob, carol, await addMember(lead, 'dave', {}, { join: ['general'] })]
    await agree(members)
    for (const node of members) await eventually(() => textsOn(node)).toEqual([`retracted ${envelope.id}`])
    await converged(members)
  })

  it("takes back a group's message, also from a node that only carries it", async () => {
    const [alice, bob, carrier] = await startNodes(3, {})
    const group = await groupOf([alice, bob])
    await carrier.channels.join(group.channel)
    await bob.groups.post(group.id, 'stays')
    const { id } = await bob.groups.post(group.id, 'goes')
    const saidTo = async (node) =>
      (await node.groups.read(group.id)).map((each) => (each.retracted ? each.id : each.content))
    await eventually(() => saidTo(alice)).toEqual(['stays', 'goes'])
    expect(await codeOf(alice.groups.retract(group.id, id))).toBe('not_found')
    expect(await bob.groups.retract(group.id, id)).toMatchObject({ id, retracted: true })
    for (const node of [alice, bob]) await eventually(() => saidTo(node)).toEqual(['stays', id])
    await converged([alice, bob, carrier], group.channel)
    const types = async () =>
      (await carrier.channels.read(group.channel)).map(({ envelope }) => envelope.type)
    await eventually(async () => (await types()).filter((type) => type === 'group_message')).toHaveLength(1)
  })
})

describe('a correction', () => {
  it('gives the post its newest text, in whatever order they come, and goes with a retraction', async () => {
    const [alice, bob] = [await startNode(), await startNode()]
    const post = await say(alice, 'at 3')
    const { id } = post.envelope
    const second = await say(alice, 'at 4', { replaces: id })
    const third = await say(alice, 'at 5', { replaces: second.envelope.id })
    expect(third).toMatchObject({ replaces: id, envelope: { payload: { message: 'at 5', replaces: id } } })
    const draft = {
      id: 'x',
      channel: 'general',
      type: 'intel',
      sequence: 9,
      timestamp: 1,
      payload: { message: 'at 6', replaces: id },
    }
    await bob.channels.import([third, second, signEntry(draft, keyOf('eve')), post])
    const seen = async () =>
      (await bob.channels.read('general')).map((each) => [
        each.replaces,
        each.replacedBy?.envelope.payload.message,
      ])
    await eventually(seen).toEqual([
      [id, undefined],
      [id, 'at 5'],
      [undefined, undefined],
      [undefined, 'at 5'],
    ])
    expect(await codeOf(say(bob, 'at 7', { replaces: id }))).toBe('not_allowed')

    expect((await alice.channels.retract('general', third.envelope.id)).retracts.id).toBe(id)
    expect((await textsOn(alice)).filter((text) => text.startsWith('at'))).toEqual([])
    expect(await codeOf(say(alice, 'at 8', { replaces: id }))).toBe('not_found')
  })
})
