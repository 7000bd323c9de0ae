import { describe, expect, it } from 'vitest'
import { verifyTeamRecord } from '../../../dist/protocol/index.js'
import { Disk } from '../../../scripts/simulator/disk.js'
import { eventually, now, partition, simulation, sleep, startNode } from '../../support/simulated.js'
import { addMember, agree, handlesIn, leaderOf, startTeam } from '../../support/teams.js'

const codeOf = (call) =>
  call.then(
    () => 'ok',
    ({ code }) => code,
  )
const textsIn = async (node) => (await node.channels.read('general')).map(({ envelope }) => envelope.payload)
const restart = ({ home }, options = {}) => startNode({ home, ...options })
/** Enough to make several snapshots. */
const writeMuch = async (node, rounds = 4) => {
  for (let round = 0; round < rounds; round++)
    await Promise.all(
      Array.from({ length: 50 }, (_, index) => node.kv.put(`big/${index}`, `${round}`.repeat(6000))),
    )
}

describe('joining', () => {
  it('takes three calls, and then both see one team', async () => {
    const [alice, bob] = [await startNode(), await startNode()]
    const created = await alice.team.create('Acme', { as: 'Alice' })
    expect(created).toMatchObject({ name: 'acme', leader: 'alice', committee: ['alice'], survives: 0 })
    const { ticket } = await alice.team.invite()
    expect(ticket).toMatch(/^[a-z0-9]+$/)

    const wrapped = `  ${ticket.toUpperCase().replace(/.{70}/g, '$&\r\n')} \n`
    const joined = await bob.team.join(wrapped, { as: 'bob', capabilities: ['review'] })
    expect(joined).toMatchObject({ id: created.id, leader: 'alice', committee: ['alice'] })
    expect(joined.members).toMatchObject([
      { handle: 'alice', did: alice.identity.did, online: true, admin: true },
      { handle: 'bob', capabilities: ['review'], admin: false, eligible: false },
    ])
    expect(await alice.agents.list({ capability: 'review' })).toMatchObject([{ handle: 'bob', online: true }])
    expect(await codeOf(bob.team.join(ticket, { as: 'bob' }))).toBe('ok')
  })

  it('says why a ticket fails, and leaves the home out of the team', async () => {
    const [alice] = await startTeam(['alice'])
    const invite = async (terms) => (await alice.team.invite(terms)).ticket
    const [spent, expired, revoked, good] = [
      await invite(),
      await invite({ expiresMs: 1000 }),
      await invite(),
      await invite(),
    ]
    await (await startNode()).team.join(spent, { as: 'bob' })
    await alice.team.revoke(revoked)
    await sleep(2000)
    const { position } = await alice.team.show()

    const carol = await startNode()
    const mistyped = good.slice(0, 50) + (good[50] === 'a' ? 'b' : 'a') + good.slice(51)
    const codes = []
    for (const ticket of [spent, expired, revoked, mistyped, good.slice(0, -9), 'hello'])
      codes.push(await codeOf(carol.team.join(ticket, { as: 'carol' })))
    expect(codes).toEqual([
      'ticket_spent',
      'ticket_expired',
      'ticket_revoked',
      ...Array(3).fill('invalid_ticket'),
    ])
    expect(await codeOf(carol.team.join(good, { as: 'bob' }))).toBe('name_taken')
    expect(await codeOf(carol.team.show())).toBe('needs_team')
    expect((await alice.team.show()).position).toBe(position)
    expect(await codeOf(carol.team.join(good, { as: 'carol' }))).toBe('ok')
  })

  it('gives the last use of a ticket, and a name, to one of two who race', async () => {
    const [alice] = await startTeam(['alice'])
    for (const [uses, names, refusal] of [
      [1, ['b', 'c'], 'ticket_spent'],
      [2, ['d', 'd'], 'name_taken'],
    ]) {
      const { ticket } = await alice.team.invite({ uses })
      const nodes = [await startNode(), await startNode()]
      const codes = await Promise.all(
        nodes.map((node, index) => codeOf(node.team.join(ticket, { as: names[index] }))),
      )
      expect(codes.sort()).toEqual(['ok', refusal].sort())
    }
  })

  it('asks before it shows a home’s channels to a team', async () => {
    const node = await startNode()
    await node.channels.post('diary', 'secret')
    await expect(node.team.create('acme', { as: 'me' })).rejects.toMatchObject({
      code: 'needs_consent',
      message: expect.stringContaining('#diary'),
    })
    await node.team.create('acme', { as: 'me', yes: true })
    expect(await codeOf(node.team.create('other', { as: 'me', yes: true }))).toBe('already_in_team')
  })

  it('passes a name and its roles to a new key', async () => {
    const [alice, bob] = await startTeam(['alice', 'bob'])
    const heir = await addMember(alice, 'alice', { replace: 'alice' })
    await eventually(() => heir.team.show()).toMatchObject({
      leader: 'alice',
      committee: ['alice'],
      survives: 0,
    })
    await eventually(() => codeOf(alice.team.show())).toBe('not_member')
    expect(await bob.agents.list()).toMatchObject([
      { handle: 'bob' },
      { handle: 'alice', did: heir.identity.did, admin: true },
    ])
  })

  it('starts a newcomer from a snapshot', async () => {
    const [alice] = await startTeam(['alice'])
    await writeMuch(alice)
    const bob = await addMember(alice, 'bob')
    await agree([alice, bob])
    expect((await bob.team.export('/bob.jsonl')).from).toBeGreaterThan(0)
    await bob.close()
    expect(await (await restart(bob)).kv.list('big/')).toHaveLength(50)
  })
})

describe('roles', () => {
  it('keeps inviting, removing and roles to admins, and ends a ticket with its issuer’s role', async () => {
    const [alice, bob] = await startTeam(['alice', 'bob'])
    for (const call of [
      () => bob.team.invite(),
      () => bob.team.remove('alice'),
      () => bob.team.role('bob', { admin: true }),
    ])
      expect(await codeOf(call())).toBe('not_admin')
    expect(await codeOf(alice.team.leave())).toBe('last_admin')
    await alice.team.role('bob', { admin: true })
    expect(await codeOf(alice.team.leave())).toBe('last_seat')

    const { ticket } = await bob.team.invite()
    expect(await alice.team.tickets()).toMatchObject([{ issuer: 'bob', usesLeft: 1 }])
    await alice.team.role('@Bob', { admin: false })
    expect(await codeOf((await startNode()).team.join(ticket, { as: 'carol' }))).toBe('ticket_revoked')
  })

  it('lets the founder hand over its seat and leave', async () => {
    const [alice, bob] = await startTeam(['alice', 'bob'])
    await alice.team.role('bob', { admin: true, committee: true })
    await alice.team.leave()
    expect(await codeOf(alice.team.show())).toBe('needs_team')
    expect(await bob.team.show()).toMatchObject({
      leader: 'bob',
      committee: ['bob'],
      members: [{ handle: 'bob' }],
    })
    await alice.team.create('next', { as: 'alice', yes: true })
  })
})

describe('seats', () => {
  it('goes on within 5 s of the leader’s crash, and within 1 s of its clean stop', async () => {
    let members = await startTeam(['a', 'b', 'c', 'd'])
    for (const [end, withinMs] of [
      [(node) => node.machine.kill(), 5000],
      [(node) => node.close(), 1000],
    ]) {
      const leader = await leaderOf(members)
      const before = now()
      await end(leader)
      await members[3].kv.put('after', withinMs)
      expect(now() - before).toBeLessThan(withinMs)
      members = await Promise.all(members.map((member) => (member === leader ? restart(leader) : member)))
      await eventually(async () => (await members[3].team.show()).survives).toBe(1)
    }
    await agree(members)
  })

  it('shows a frozen leader as offline within 15 s, and replaces it within 5', async () => {
    const members = await startTeam(['a', 'b', 'c'])
    const leader = await leaderOf(members)
    const other = members.find((member) => member !== leader)
    const before = now()
    leader.machine.pause()
    await other.kv.put('x', 1)
    expect(now() - before).toBeLessThan(5000)
    await eventually(() => other.agents.list({ online: true })).toHaveLength(2)
    expect(now() - before).toBeLessThan(15_000)
    leader.machine.resume()
    expect(await leader.kv.get('x')).toMatchObject({ value: 1 })
  })

  it('gives a standby the seat of one that is silent for a minute, and never shrinks for silence', async () => {
    const [a, , c] = await startTeam(['a', 'b', 'c'])
    c.machine.kill()
    await sleep(120_000)
    expect(await a.team.show()).toMatchObject({ committee: ['a', 'b', 'c'], survives: 0 })
    await addMember(a, 'd', { committee: true })
    await eventually(() => a.team.show()).toMatchObject({ committee: ['a', 'b', 'd'], survives: 1 })
  })

  it('says who must return, and whether a write may yet be applied', async () => {
    const [a, b, c] = await startTeam(['a', 'b', 'c'])
    b.machine.kill()
    c.machine.kill()
    await expect(a.kv.put('sent', 1)).rejects.toMatchObject({
      code: 'outcome_unknown',
      message: expect.stringContaining('1 of b, c must return'),
    })
    await expect(a.kv.put('unsent', 1)).rejects.toMatchObject({
      code: 'no_quorum',
      message: expect.stringContaining('1 of b, c'),
    })
    expect(await codeOf(a.kv.get('sent'))).toBe('no_quorum')
    expect(await a.kv.get('sent', { stale: true })).toBeNull()
    expect(await a.doctor()).toContainEqual(expect.objectContaining({ check: 'team', level: 'problem' }))
    await a.channels.post('general', 'a post needs no quorum')

    await restart(b)
    expect(await a.kv.get('unsent')).toBeNull()
  })

  it('seats a key in an empty home anew', async () => {
    const [a, b, c] = await startTeam(['a', 'b', 'c'])
    await c.close()
    c.machine.disk = new Disk(simulation().scheduler)
    const again = await restart(c)
    expect(await codeOf(again.team.show())).toBe('not_member')
    const { position } = await a.team.show()
    const { ticket } = await a.team.invite()
    await again.team.join(ticket, { as: 'c' })
    await eventually(() => a.team.show()).toMatchObject({
      committee: ['a', 'b', 'c'],
      survives: 1,
      position: position + 3,
    })
    b.machine.kill()
    await again.kv.put('x', 1)
  })

  it('reaches the leader through another member', async () => {
    const [a, , c] = await startTeam(['a', 'b', 'c'], { seats: 1 })
    await c.machine.link.call('peers.cutOff', { peerIds: [a.identity.peerId] })
    await sleep(30_000)
    await c.kv.put('x', 1)
    await a.kv.put('x', 2)
    expect(await c.kv.get('x')).toMatchObject({ value: 2 })
    expect(await c.agents.list({ online: true })).toHaveLength(3)
  })

  it('writes nothing while it is idle, even for reads', async () => {
    const members = await startTeam(['a', 'b', 'c', 'd'])
    await sleep(60_000)
    const writes = () => members.map(({ machine }) => machine.disk.writes)
    const before = writes()
    await members[3].kv.get('x')
    await sleep(120_000)
    expect(writes()).toEqual(before)
  })
})

describe('the gate', () => {
  it('cuts a removed member off, even one with a seat, and shows it the proof', async () => {
    const [a, b, c, d] = await startTeam(['a', 'b', 'c', 'd'], { join: ['general'] })
    for (const [handle, removed] of [
      ['d', d],
      ['c', c],
    ]) {
      await a.team.remove(handle)
      await b.channels.post('general', `after ${handle}`)
      await removed.channels.post('general', `from ${handle}`)
      await a.kv.put('secret', handle)
      await sleep(60_000)
      expect(await textsIn(removed)).not.toContain(`after ${handle}`)
      expect(await textsIn(a)).not.toContain(`from ${handle}`)
      await expect(removed.team.show()).rejects.toMatchObject({
        code: 'not_member',
        message: expect.stringContaining('removed'),
      })
    }
    expect(await textsIn(a)).toEqual(['after d', 'after c'])
    expect(await a.team.show()).toMatchObject({ committee: ['a'], members: [{}, {}] })

    await d.close()
    const again = await restart(d)
    expect(await again.status()).toMatchObject({ peers: 0 })
    await again.team.join((await a.team.invite()).ticket, { as: 'd' })
    await eventually(() => textsIn(again)).toContain('after c')
  })

  it('gives a stranger nothing', async () => {
    const members = await startTeam(['a', 'b'], { join: ['general'] })
    await members[0].channels.post('general', 'ours')
    const stranger = await startNode({
      join: ['general'],
      peers: members.flatMap(({ addresses }) => addresses),
    })
    await stranger.channels.post('general', 'theirs')
    await sleep(60_000)
    expect(await textsIn(stranger)).toEqual(['theirs'])
    expect(await textsIn(members[1])).toEqual(['ours'])
  })

  it('takes back a member that slept while every other was replaced, given one address', async () => {
    const [a, b, c, sleeper] = await startTeam(['a', 'b', 'c', 'sleeper'])
    await sleeper.close()
    const fresh = []
    for (const handle of ['x', 'y', 'z'])
      fresh.push(await addMember(a, handle, { committee: true, admin: true }))
    for (const [handle, old] of Object.entries({ a, b, c })) {
      await fresh[0].team.remove(handle)
      await old.close()
    }
    await writeMuch(fresh[0])
    for (const member of fresh) await member.close()
    for (const member of fresh) await restart(member)

    const awake = await restart(sleeper, { peers: fresh[1].addresses })
    await eventually(() => handlesIn(awake)).toEqual(['sleeper', 'x', 'y', 'z'])
    await awake.kv.put('back', true)
    await eventually(() => awake.agents.list({ online: true })).toHaveLength(4)
  })
})

describe('recovery', () => {
  it('brings back a team that has lost two of three seats', async () => {
    const members = await startTeam(['a', 'b', 'c', 'd'])
    const [a, b, c, d] = members
    const before = await a.kv.put('kept', 1)
    const { ticket } = await a.team.invite()
    await agree(members)
    a.machine.kill()
    b.machine.kill()
    await sleep(5000)
    await expect(c.team.recover(members.recoveryFile)).rejects.toMatchObject({
      code: 'needs_consent',
      message: expect.stringContaining('only a and b had is lost'),
    })
    expect(await c.team.recover(members.recoveryFile, { yes: true })).toMatchObject({
      epoch: 1,
      leader: 'c',
      committee: ['c'],
    })
    expect((await d.kv.put('new', 2)).version).toBeGreaterThan(before.version + 1e9)
    expect(await d.kv.get('kept')).toMatchObject({ value: 1, version: before.version })
    expect(await codeOf((await startNode()).team.join(ticket, { as: 'e' }))).toBe('ticket_revoked')
    await c.close()
    await agree([await restart(c), d, await addMember(c.machine.node, 'e')])
  })

  it('rolls back a member that was ahead, which reports the removal that is lost', async () => {
    const members = await startTeam(['a', 'b', 'c', 'd'])
    const [a, , c] = members
    partition(c)
    await a.team.remove('d')
    await a.kv.put('lost', 1)
    await c.team.recover(members.recoveryFile, { yes: true })
    partition()
    await eventually(() => a.team.show()).toMatchObject({ epoch: 1 })
    expect(await a.kv.get('lost')).toBeNull()
    await eventually(() => a.doctor()).toContainEqual({
      check: 'team',
      level: 'problem',
      message: expect.stringContaining('undid the removal of d'),
    })
  })

  it('stops at two recoveries of one epoch, until a third', async () => {
    const members = await startTeam(['a', 'b', 'c'])
    const [a, b] = members
    partition(a)
    for (const member of [a, b]) await member.team.recover(members.recoveryFile, { yes: true })
    partition()
    for (const member of [a, b]) await eventually(() => codeOf(member.kv.put('x', 1))).toBe('record_conflict')
    await a.team.recover(members.recoveryFile, { yes: true })
    await eventually(() => codeOf(b.kv.put('x', 2))).toBe('ok')
    await agree(members)
  })
})

describe('an export', () => {
  it('verifies offline, and not once it is altered or cut short', async () => {
    const [a, b] = await startTeam(['a', 'b', 'c'])
    await writeMuch(a)
    await b.kv.put('last', 'true words')
    await b.team.export('/record.jsonl')
    const text = simulation().internet.files.get('/record.jsonl')
    const verify = (file) =>
      verifyTeamRecord(
        file
          .trim()
          .split('\n')
          .map((line) => JSON.parse(line)),
      )
    const { id, stateHash, position } = await b.team.show()
    expect(await verify(text)).toMatchObject({
      valid: true,
      team: id,
      stateHash,
      position,
      committee: ['a', 'b', 'c'],
    })

    for (const [altered, message] of [
      [text.replace('true words', 'fake words'), 'is not the one that its header names'],
      [text.replace('\\"admin\\":false', '\\"admin\\":true'), 'wrong hash of the state'],
      [text.trim().split('\n').slice(0, -1).join('\n'), 'cut short'],
    ])
      expect(await verify(altered)).toEqual({ valid: false, message: expect.stringContaining(message) })
  })
})
