import { describe, expect, it } from 'vitest'
import { blockAfter, hashOf } from '../../../dist/protocol/record/block.js'
import { signRequest } from '../../../dist/protocol/record/request.js'
import { encodeTicket, parseTicket } from '../../../dist/protocol/team/ticket.js'
import { range } from '../../support/fixtures.js'
import { codeOf } from '../../support/limits.js'
import { certified, Puppet, recordOf, statusAt, warningsOf } from '../../support/puppet.js'
import { eventually, partition, sleep, startNode } from '../../support/simulated.js'
import { agree, leaderOf, startTeam } from '../../support/teams.js'

const next = ({ header }, content = {}, term = header.term) => blockAfter(header, term, header.time, content)

function lineOf({ machine }, { header }, sequence, operation) {
  const content = { team: header.team, epoch: 0, sequence, deadline: header.time, operations: [operation] }
  return signRequest(machine.key, content).line
}

/** What a block after `head` may not hold. */
const FAULTS = {
  'holds a forged request': (head, author) => ({
    body: lineOf(author, head, 1, { op: 'put', key: 'x', text: '"true"' }).replace('true', 'fake'),
  }),
  'holds a wrong hash of the state': () => ({ state: '0'.repeat(64) }),
  'does not follow from the state': (_, author) => ({
    statement: JSON.stringify({ removed: author.identity.publicKey }),
  }),
}

async function expectNamed(victim, handle, fault) {
  const message = expect.stringMatching(new RegExp(`^Refused what ${handle} sent\\. .*${fault}`))
  await eventually(() => warningsOf(victim)).toContainEqual(message)
  expect(await victim.doctor()).toContainEqual({ check: 'team', level: 'warning', message })
}

describe('what is fetched', () => {
  /** `d` can reach only `c`, which is a puppet. `a` and `b` go on without them. */
  async function cutOff() {
    const [a, b, c, d] = await startTeam(['a', 'b', 'c', 'd'])
    await a.kv.put('x', 'first')
    await agree([a, b, c, d])
    const { head, blocks } = await recordOf(d)
    partition(a, b)
    const puppet = await Puppet.of(c, [d])
    async function offer(parts, position = head.header.position + 1) {
      puppet.serveParts(parts)
      await (await puppet.link(d))(statusAt(head.header, position))
    }
    async function expectRefused(fault) {
      await expectNamed(d, 'c', fault)
      expect((await d.team.show()).position).toBe(head.header.position)
      await a.kv.put('x', 'true')
      partition()
      await eventually(() => d.kv.get('x', { stale: true })).toMatchObject({ value: 'true' })
      await agree([a, b, d])
    }
    return { a, b, c, d, head, blocks, offer, expectRefused }
  }

  it.each(Object.keys(FAULTS))('is refused if a certified block %s', async (fault) => {
    const { a, b, head, offer, expectRefused } = await cutOff()
    await offer([{ blocks: [certified(next(head, FAULTS[fault](head, a)), [a, b])] }])
    await expectRefused(fault)
  })

  it.each([
    ['has a short certificate', undefined, 'short of a majority'],
    ['is one seat’s, and drops another', 1, 'short of a majority'],
    ['is one seat’s, and drops both others', 2, "not the committee's"],
  ])('is refused if a block %s', async (_, dropped, fault) => {
    const { c, d, head, offer, expectRefused } = await cutOff()
    await offer([
      { blocks: [certified(next(head, { seats: dropped && head.header.seats.slice(dropped) }), [c, d])] },
    ])
    await expectRefused(fault)
  })

  it('is refused if it is malformed', async () => {
    const { offer, expectRefused } = await cutOff()
    await offer([{ blocks: [{ header: 7 }] }])
    await expectRefused('malformed')
  })

  it.each([
    [
      'altered',
      (rows) => rows.map(([key, text]) => [key, text.replace('"admin":false', '"admin":true')]),
      'wrong hash',
    ],
    ['missing', (rows) => rows.slice(1), 'wrong hash'],
    ['repeated', (rows) => [rows[0], ...rows], 'malformed'],
  ])('is refused if a row of a snapshot is %s', async (_, forge, fault) => {
    const { a, offer, expectRefused } = await cutOff()
    for (const key of ['p', 'q', 'r']) await a.kv.put(key, 'x'.repeat(150_000))
    const { parts } = await recordOf(a)
    await offer(parts.map((part) => (part.rows ? { rows: forge(part.rows) } : part)))
    await expectRefused(fault)
  })

  it('stops the record if the committee has certified another history, and keeps the evidence', async () => {
    const { a, b, d, head, blocks, offer } = await cutOff()
    const rival = certified(next(blocks.at(-2)), [a, b])
    await offer([{ blocks: [rival] }], head.header.position)
    const problem = { check: 'team', level: 'problem', message: expect.stringContaining('two histories') }
    await eventually(() => d.doctor()).toContainEqual(problem)

    partition()
    await d.close()
    const again = await startNode({ home: d.home })
    expect(await codeOf(again.kv.put('x', 1))).toBe('record_conflict')
    const { conflict } = (await recordOf(again)).heading
    expect(conflict.map(({ headers }) => hashOf(headers.at(-1)))).toEqual(
      [head, rival].map(({ header }) => hashOf(header)),
    )
  })

  it('says "upgrade" at newer rules, and skips nothing', async () => {
    const { a, b, d, head, offer } = await cutOff()
    // One of these has the admin's next sequence.
    const lines = range(head.header.position + 1).map((sequence) =>
      lineOf(a, head, sequence, { op: 'upgrade', version: 1000 }),
    )
    const asking = next(head, { body: lines.join('\n') })
    const stating = next(asking, { statement: '{"rules":1000}' })
    await offer([{ blocks: [asking, stating, next(stating)].map((block) => certified(block, [a, b])) }])
    await eventually(() => warningsOf(d)).toContainEqual(expect.stringContaining('Upgrade Rookery'))
    expect(await codeOf(d.kv.put('x', 1))).toBe('upgrade_needed')
    expect((await d.team.show()).position).toBe(asking.header.position)
  })
})

describe('what a leader appends', () => {
  const placeOf = ({ header }) => ({ position: header.position, hash: hashOf(header) })

  /** `b` can reach only `a`, which is a puppet that leads a new term. */
  async function misled() {
    const [a, b, c] = await startTeam(['a', 'b', 'c'])
    await agree([a, b, c])
    const { head } = await recordOf(b)
    partition(c)
    const puppet = await Puppet.of(a, [b])
    const [send, term] = [await puppet.link(b), head.header.term + 1]
    let round = 0
    async function append(fields, newest = head) {
      const known = { ...placeOf(newest), certificate: newest.certificate }
      await send(puppet.raft({ type: 'append', term, round: ++round, head: known, ...fields }))
      await sleep(100)
    }
    async function expectRefused(fault) {
      await expectNamed(b, 'a', fault)
      expect((await b.team.show()).position).toBe(head.header.position)
      partition()
      await c.kv.put('x', 'true')
      expect(await b.kv.get('x')).toMatchObject({ value: 'true' })
    }
    return { a, head, term, puppet, append, expectRefused }
  }

  it.each(Object.keys(FAULTS))('is not signed if it %s', async (fault) => {
    const { a, head, term, puppet, append, expectRefused } = await misled()
    const block = next(head, FAULTS[fault](head, a), term)
    await append({ block, last: placeOf(block) })
    await append({ last: placeOf(block) })
    expect(puppet.signatures).toEqual([])
    await expectRefused(fault)
  })

  it('is checked even if the message names another block as its last', async () => {
    const { a, head, term, puppet, append, expectRefused } = await misled()
    const block = next(head, FAULTS['holds a forged request'](head, a), term)
    await append({ block, last: placeOf(head) })
    await append({ last: placeOf(block) })
    expect(puppet.signatures).toEqual([])
    await expectRefused('forged request')
  })

  it('is signed if it is sound, but not applied on a short certificate', async () => {
    const { a, head, term, puppet, append, expectRefused } = await misled()
    const block = next(head, {}, term)
    await append({ block, last: placeOf(block) })
    expect(puppet.signatures).toHaveLength(1)
    await append({ last: placeOf(block) }, certified(block, [a]))
    await expectRefused('short of a majority')
  })
})

describe('a seat that is shown its own signature', () => {
  it('stands down if it has forgotten the block, and is seated anew', async () => {
    const members = await startTeam(['a', 'b', 'c'])
    const a = await leaderOf(members)
    const [b, c] = members.filter((member) => member !== a)
    const image = b.machine.disk.copy({ keepsBirth: true })
    const { seats } = (await recordOf(a)).head.header
    c.machine.kill()
    await a.kv.put('x', 1)
    b.machine.kill()
    b.machine.disk = image
    await startNode({ home: b.home })
    await eventually(() => warningsOf(b)).toContainEqual(expect.stringContaining('gives up its seat'))
    await startNode({ home: c.home })
    await eventually(() => a.team.show()).toMatchObject({ survives: 1 })
    expect((await recordOf(a)).head.header.seats.filter((seat) => !seats.includes(seat))).toHaveLength(1)
    expect(await b.machine.node.kv.get('x')).toMatchObject({ value: 1 })
  })

  it('keeps its seat if that signature is forged', async () => {
    const [a, b, c, d] = await startTeam(['a', 'b', 'c', 'd'])
    partition(a, b)
    const puppet = await Puppet.of(d, [c])
    await a.kv.put('x', 1)
    const { blocks, head } = await recordOf(a)
    head.certificate[head.header.seats[2]] = '0'.repeat(128)
    puppet.serveParts([{ blocks: blocks.slice(-1) }])
    await (await puppet.link(c))(statusAt(head.header, head.header.position))
    await eventually(() => c.kv.get('x', { stale: true })).toMatchObject({ value: 1 })
    expect(warningsOf(c)).toEqual([])
  })
})

it('refuses to join a history that lacks the ticket’s block', async () => {
  const [a] = await startTeam(['a'])
  const { ticket } = await a.team.invite()
  const contents = parseTicket(ticket)
  const joiner = await startNode()
  for (const other of [{ hash: '0'.repeat(32) }, { seats: '0'.repeat(32) }, { position: 99 }, { epoch: 1 }]) {
    const altered = encodeTicket({ ...contents, anchor: { ...contents.anchor, ...other } })
    await expect(joiner.team.join(altered, { as: 'b' })).rejects.toThrow(
      'does not hold the block that the ticket names',
    )
    expect(await codeOf(joiner.team.show())).toBe('needs_team')
  }
  expect(await joiner.team.join(ticket, { as: 'b' })).toMatchObject({ leader: 'a' })
})
