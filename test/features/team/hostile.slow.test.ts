import { describe, expect, it } from 'vitest'
import { HANDSHAKE_PROTOCOL } from '../../../dist/features/team/handshake.js'
import { LINK_PROTOCOL } from '../../../dist/features/team/links.js'
import { RECORD_PROTOCOL } from '../../../dist/features/team/record/serving.js'
import { blockAfter, hashOf } from '../../../dist/protocol/record/block.js'
import { range } from '../../support/fixtures.js'
import { codeOf, lower } from '../../support/limits.js'
import { Puppet, recordOf, statusAt, warningsOf } from '../../support/puppet.js'
import { eventually, now, simulation, sleep, startNode } from '../../support/simulated.js'
import { addMember, agree, startTeam } from '../../support/teams.js'

describe('one member', () => {
  it('cannot keep another’s write waiting behind its own', async () => {
    const [, b, c] = await startTeam(['a', 'b', 'c'])
    const flood = range(10_000).map((index) => b.kv.put('flood', index))
    await flood[0]
    const { version } = await c.kv.put('x', 1)
    await Promise.all(flood)
    expect(version).toBeLessThan(5000)
  })

  it('cannot use up the reads that the leader keeps open', async () => {
    lower({ openReads: 5 })
    const [a, b, , d] = await startTeam(['a', 'b', 'c', 'd'])
    const send = await (await Puppet.of(d, [a])).link(a)
    async function flood() {
      for (const ms of range(400)) {
        await send(...range(10).map((index) => ({ type: 'read', id: `${ms} ${index}`, isPassedOn: false })))
        await sleep(1)
      }
    }
    const flooding = flood()
    await sleep(50)
    for (const _ of range(5)) expect(await b.kv.get('x', { timeoutMs: 400 })).toBeNull()
    await flooding
  })

  it('cannot hold another back by promising blocks that never come', async () => {
    const [a, b, c] = await startTeam(['a', 'b', 'c'], { seats: 1 })
    const { header } = (await recordOf(b)).head
    const puppet = await Puppet.of(c, [b])
    let asked = 0
    puppet.serve = async (frames) => {
      for (asked++; ; await frames.write('{}')) await simulation().scheduler.delay(1000)
    }
    await (await puppet.link(b))(statusAt(header, 0, { epoch: 1 }))
    await eventually(() => asked).toBe(1)
    await a.kv.put('x', 1)
    expect(await b.kv.get('x', { timeoutMs: 2000 })).toMatchObject({ value: 1 })
  })

  it('is not heard for long after its removal, if it promises blocks that never come', async () => {
    const [a, b] = await startTeam(['a', 'b'])
    const { id: team } = await a.team.show()
    const puppet = await Puppet.of(b, [a])
    await a.team.remove('b')
    await a.peers.connect(b.addresses[0])
    puppet.serve = async (frames) => {
      for (; ; await frames.write('{}')) await simulation().scheduler.delay(1000)
    }
    await sleep(100)
    const before = now()
    const greeting = JSON.stringify({ team, has: { epoch: 0, position: 999, committee: 0 } })
    const answer = await puppet.open(a, HANDSHAKE_PROTOCOL, (frames) =>
      frames.write(greeting).then(frames.read),
    )
    expect([Math.round((now() - before) / 1000), Object.keys(JSON.parse(answer))]).toEqual([20, ['notice']])
  })

  it.each([
    ['is not eligible', false],
    ['stands by', true],
  ])('that %s cannot order the record, or draw requests to itself', async (_, committee) => {
    const seats = await startTeam(['a', 'b', 'c'])
    const d = await addMember(seats[0], 'd', { committee })
    await agree([...seats, d])
    const { header, certificate } = (await recordOf(d)).head
    const puppet = await Puppet.of(d, seats)
    const term = header.term + 1
    const block = blockAfter(header, term, header.time, {})
    const [head, last] = [header, block.header].map((each) => ({
      position: each.position,
      hash: hashOf(each),
    }))
    for (const seat of seats) {
      await (await puppet.link(seat))(
        statusAt(header, head.position, {
          hash: head.hash,
          leader: { key: d.identity.publicKey, term, time: 0 },
        }),
        puppet.raft({ type: 'requestVote', kind: 'handOver', term, lastTerm: term, lastPosition: 999 }),
        puppet.raft({ type: 'append', term, round: 1, head: { ...head, certificate }, last, block }),
      )
    }
    await sleep(100)
    await seats[1].kv.put('x', 1)
    expect(puppet.heard.filter(({ type }) => type === 'raft' || type === 'request')).toEqual([])
    expect((await recordOf(seats[1])).head.header).toMatchObject({
      term: header.term,
      position: last.position,
    })
  })

  it('does no harm with malformed frames, on any protocol', async () => {
    const [a, b, c] = await startTeam(['a', 'b', 'c'], { seats: 1 })
    const { id: team, stateHash } = await a.team.show()
    const puppet = await Puppet.of(c, [a])
    const values = [
      null,
      7,
      [
        null,
        {},
        { type: 'raft' },
        { type: 'status', position: -1 },
        { type: 'seen', members: [{ key: 'x' }] },
      ],
      [{ type: 'request', line: 'x', isPassedOn: false }],
      [puppet.raft({ type: 'append', term: 1e99 }), { type: 'position', id: '', epoch: 0, position: 9 }],
      { team, has: { epoch: -1 }, isLive: 'yes' },
      { team, application: { key: 7 } },
      { team, has: { epoch: 0, origin: team, position: 2 ** 53 - 1, committee: 0 }, isLive: false },
    ]
    const frames = [
      '',
      '{',
      '['.repeat(100_000),
      Buffer.from([0xff, 0xfe]),
      ...values.map((value) => JSON.stringify(value)),
    ]
    for (const protocol of [LINK_PROTOCOL, RECORD_PROTOCOL, HANDSHAKE_PROTOCOL]) {
      for (const frame of [...frames, Buffer.alloc(protocol.frameBytes + 1)])
        await puppet
          .open(a, protocol, (stream) => stream.write(frame).then(() => stream.read()))
          .catch(() => {})
    }
    await sleep(1000)
    expect(warningsOf(a)).toEqual(['Refused what c sent. A request is forged or malformed.'])
    expect(await a.team.show()).toMatchObject({ leader: 'a', stateHash })
    expect(await b.kv.put('x', 1)).toMatchObject({ version: 1 })
  })
})

it('keeps the record whatever the quota, the retention and the lists of agents say', async () => {
  const [a, b, c] = await startTeam(['a', 'b', 'c'], { quota: 1_000_000 })
  await b.channels.join('general', { keepMs: 60_000, allow: [c.identity.did] })
  await b.channels.block(a.identity.did)
  c.machine.kill()
  for (const index of range(10)) await a.kv.put(`${index}`, 'x'.repeat(150_000))
  await sleep(5000)
  expect(await codeOf(b.channels.post('general', 'hello'))).toBe('quota_exceeded')
  await sleep(600_000)
  await b.close()
  a.machine.kill()
  expect(await (await startNode({ home: b.home })).kv.list()).toHaveLength(10)
})

describe('a seat whose disk is full', () => {
  it('signs nothing, and goes on once there is room', async () => {
    const [a, b, c] = await startTeam(['a', 'b', 'c'])
    b.machine.disk.capacityBytes = 0
    await a.kv.put('x', 1)
    c.machine.kill()
    expect(await codeOf(a.kv.put('x', 2))).toBe('outcome_unknown')
    b.machine.disk.capacityBytes = Infinity
    await b.kv.put('x', 3)
    expect(await a.kv.get('x')).toMatchObject({ value: 3 })
  })

  it('does not stop the others if it leads', async () => {
    const [a, b] = await startTeam(['a', 'b', 'c'])
    a.machine.disk.capacityBytes = 0
    await b.kv.put('x', 1)
    expect(await a.kv.get('x')).toMatchObject({ value: 1 })
  })

  it('goes on even if the others have written more than its store takes at once', async () => {
    const [a, b, c] = await startTeam(['a', 'b', 'c'])
    lower({ unflushedBytes: 4_000_000, commitBytes: 500_000 })
    b.machine.disk.capacityBytes = 0
    for (const index of range(25)) await a.kv.put('x', `${index}`.padEnd(200_000))
    b.machine.disk.capacityBytes = Infinity
    c.machine.kill()
    expect(await b.kv.put('x', 1, { timeoutMs: 60_000 })).toMatchObject({ version: 26 })
  })
})

it('keeps the seat of a member that is away, although the new leader last saw its old store', async () => {
  const [a, b, c, d, e] = await startTeam(['a', 'b', 'c', 'd', 'e'], { seats: 5 })
  for (const member of [b, c, d])
    await member.machine.link.call('peers.cutOff', { peerIds: [e.identity.peerId] })
  const { position } = await a.team.show()
  await e.close()
  e.machine.disk = e.machine.disk.copy()
  await startNode({ home: e.home })
  await eventually(() => a.team.show()).toMatchObject({ position: position + 2 })
  e.machine.kill()
  await a.close()
  await sleep(10_000)
  expect((await b.team.show()).committee).toHaveLength(5)
})
