import { describe, expect, it } from 'vitest'
import { verifyBundle, verifyProof } from '../../../dist/protocol/index.js'
import { keyOf } from '../../support/fixtures.js'
import { codeOf, inTurn, lower } from '../../support/limits.js'
import { decide, patiently, question, sameFinalTally, titlesOf } from '../../support/polls.js'
import { eventually, partition, sleep, startNode } from '../../support/simulated.js'
import { addMember, agree, leaderOf, startTeam } from '../../support/teams.js'

const kindsOf = async (node) => (await node.inbox.read()).items.map(({ kind }) => kind)

describe("a team's poll", () => {
  it('closes, seals and proves with its creator, the leader, gone for good', async () => {
    const members = await startTeam(['a', 'b', 'c', 'd'])
    const creator = await leaderOf(members)
    const others = members.filter((member) => member !== creator)
    const opened = await creator.polls.open('plans', { ...question, closesInMs: 20_000 })
    const { pollId } = opened
    const hub = `team:${(await creator.team.show()).id}`
    expect(opened).toMatchObject({ order: 'team', ledger: { hub }, electorateBasis: 'list', final: false })
    creator.machine.kill()
    await sleep(5000)

    for (const [index, voter] of others.entries())
      expect(await voter.polls.vote(pollId.slice(0, 8), index ? 'yes' : 'no')).toMatchObject({
        state: 'counted',
      })
    expect(await codeOf(others[0].polls.vote(pollId, 'yes'))).toBe('already_voted')
    expect(await codeOf(others[0].polls.export(pollId))).toBe('incomplete_record')
    expect(await codeOf(others[0].polls.tally(pollId, { waitMs: 100 }))).toBe('timeout')
    const { tallyId, ...tally } = await sameFinalTally(others, pollId)
    expect(tally).toMatchObject({ counts: [2, 1], closedBy: 'deadline', outcome: { winner: 0 } })

    const last = others.at(-1)
    expect(await last.channels.list()).toEqual([])
    expect(await titlesOf(last, { channel: 'plans', status: 'closed' })).toEqual(['Ship it?'])
    expect(await last.polls.tally(pollId, { atSeq: 2 })).toMatchObject({
      counts: [0, 1],
      status: 'open',
      final: false,
    })
    const proof = await last.polls.prove(pollId, 'd')
    expect([verifyProof(proof), proof.tallyId]).toEqual([true, tallyId])
    expect(verifyBundle(await last.polls.export(pollId))).toMatchObject({ valid: true, final: true, tallyId })
  })

  it.each([3_600_000, -3_600_000])(
    "closes on time although its creator's clock is off by %i ms",
    async (errorMs) => {
      const [, bob] = await startTeam(['alice', 'bob'])
      await sleep(600_000)
      bob.machine.clock.errorMs = errorMs
      const { pollId } = await bob.polls.open('plans', {
        title: 'When?',
        options: ['a', 'b'],
        closesInMs: 60_000,
      })
      await sleep(55_000)
      expect(await bob.polls.tally(pollId)).toMatchObject({ status: 'open' })
      await sleep(10_000)
      expect(await bob.polls.tally(pollId)).toMatchObject({ closedBy: 'deadline', final: true })
    },
  )

  it('takes only what its terms allow', async () => {
    const [a, b, c] = await startTeam(['a', 'b', 'c'], { seats: 1 })
    const stranger = keyOf('eve').identity.did
    expect(await codeOf(a.polls.open('plans', { ...question, voters: ['a', stranger] }))).toBe('not_member')
    lower({ ballotsPerVoter: 2 })
    const pollId = await decide(a, [b], { voters: ['a', 'b'], revote: 'latest', creatorClose: true })
    await b.polls.vote(pollId, 'no')
    expect(await codeOf(b.polls.vote(pollId, 'yes'))).toBe('record_full')
    expect(await codeOf(c.polls.vote(pollId, 'yes'))).toBe('not_in_electorate')
    expect(await codeOf(b.polls.close(pollId))).toBe('invalid_close')
    expect(await codeOf(a.polls.resume(pollId))).toBe('not_ledger')
    expect(await a.polls.close(pollId)).toMatchObject({ closedBy: 'creator', counts: [0, 1], final: true })
    expect(await codeOf(a.polls.vote(pollId, 'yes'))).toBe('poll_closed')
    expect(verifyBundle(await c.polls.export(pollId))).toMatchObject({ valid: true, validBallots: 2 })
  })

  it('counts one of two ballots that a voter casts at once, and none without a quorum', async () => {
    const [a, b] = await startTeam(['a', 'b'])
    const pollId = await decide(a, [])
    await agree([a, b])
    partition(b)
    await sleep(90_000)
    expect(await codeOf(b.polls.vote(pollId, 'yes'))).toBe('no_quorum')
    const codes = await Promise.all(['yes', 'no'].map((option) => codeOf(a.polls.vote(pollId, option))))
    expect(codes.sort()).toEqual(['already_voted', 'taken'])
  })

  it("keeps a removed member's ballot, and does not wait for one that has none", async () => {
    const [a, b] = await startTeam(['a', 'b', 'c'], { seats: 1 })
    const voters = ['a', 'b', 'c']
    const [ending, later] = [await decide(a, [a, b], { voters }), await decide(a, [b], { voters })]
    for (const handle of ['b', 'c']) await a.team.remove(handle)
    expect(await a.polls.tally(later)).toMatchObject({ status: 'open' })
    await a.polls.vote(later, 'yes')
    for (const pollId of [ending, later])
      expect(verifyBundle(await a.polls.export(pollId))).toMatchObject({
        closedBy: 'allVoted',
        counts: [2, 0],
      })
  })

  it('stands beside polls with other ledgers, and is posted in its channel', async () => {
    const a = await startNode()
    const open = (title, terms) =>
      sleep(10).then(() => a.polls.open('plans', { ...question, title, ...terms }))
    const older = await open('older', { creatorClose: true })
    await a.team.create('acme', { as: 'a', yes: true })
    const alone = await open('alone')
    const b = await addMember(a, 'b', {}, { join: ['plans'] })
    const others = [
      await open('agent', { ledger: 'b' }),
      await open('none', { ledger: 'none', voters: ['a', 'b'] }),
    ]
    const { pollId } = await open('team')
    expect([older, alone, ...others].map(({ order }) => order)).toEqual([
      'receipts',
      'team',
      'receipts',
      'none',
    ])
    expect(await a.polls.close(older.pollId)).toMatchObject({ order: 'receipts', final: true })
    expect(await b.polls.vote(alone.pollId, 'yes')).toMatchObject({ state: 'counted' })
    expect(await titlesOf(a)).toEqual(['team', 'none', 'agent', 'alone', 'older'])
    await eventually(async () =>
      (await b.channels.read('plans')).map(({ envelope }) => envelope.id),
    ).toContain(pollId)
    expect(await kindsOf(b)).toEqual(['poll', 'poll', 'poll'])
  })

  it('raises no alarm when its ballots are brought into the channel', async () => {
    const [a, b] = await startTeam(['a', 'b'], { join: ['plans'] })
    const { ballots } = await a.polls.export(await decide(a, [a, b]))
    await a.channels.import(ballots)
    await eventually(() => b.channels.read('plans')).toHaveLength(3)
    expect(JSON.stringify(await b.doctor())).not.toContain('Another node')
  })
})

it("tells a poll's voters of it, and them and its creator of its end, once", async () => {
  lower({ snapshotIntervalBytes: 3000, recentBlockBytes: 3000 })
  const members = await startTeam(['a', 'b', 'c', 'd'], { seats: 1 })
  const [a, b, away, outsider] = members
  await away.close()
  const pollId = await decide(a, [], { voters: ['b', 'c'], closesInMs: 10_000 })
  await agree([a, b, outsider])
  expect(await inTurn([a, b, outsider], kindsOf)).toEqual([[], ['poll'], []])
  await b.polls.vote(pollId, 'no')
  const { items, cursor } = await b.inbox.read(patiently)
  expect(items).toMatchObject([{ kind: 'pollEnd', poll: { pollId, final: true, counts: [0, 1] } }])
  await b.inbox.ack(cursor)

  await a.team.recover(members.recoveryFile, { yes: true })
  b.machine.cutPower()
  const all = [a, await startNode({ home: b.home }), await startNode({ home: away.home }), outsider]
  await agree(all)
  expect(await inTurn(all, kindsOf)).toEqual([['pollEnd'], [], ['pollEnd'], []])
})

describe('a bundle', () => {
  const SECRETS = [
    'acme',
    'hidden-lead',
    'hidden-bob',
    'hidden-carol',
    'hidden-key',
    'hidden-value',
    'hidden-task',
  ]

  async function exported() {
    const members = await startTeam(SECRETS.slice(1, 4))
    const [lead] = members
    await lead.kv.put('hidden-key', 'hidden-value')
    await lead.tasks.create('ci', { title: 'hidden-task' })
    const other = await lead.polls.export(await decide(lead, members, { title: 'hidden-poll' }))
    const pollId = await decide(lead, members.slice(0, 2), { closesInMs: 5000 })
    await lead.polls.tally(pollId, patiently)
    return { bundle: await lead.polls.export(pollId), other }
  }

  it('shows nothing else of the team', async () => {
    const { bundle, other } = await exported()
    const text = JSON.stringify(bundle)
    for (const secret of [...SECRETS, 'hidden-poll', other.tally.pollId]) expect(text).not.toContain(secret)
    const headers = [...bundle.seal.committees, bundle.seal.proof].flatMap((proof) => proof.headers)
    expect(headers.map(({ committee }) => committee)).toEqual([0, 1, 2, 2])
    for (const { body } of headers) expect(body).toMatch(/^[0-9a-f]{64}$/)
    expect(headers.filter(({ statement }) => statement)).toEqual([headers[0], headers[3]])
  })

  it('fails with a reason if it is altered or forged', async () => {
    const { bundle, other } = await exported()
    const seats = Object.keys(bundle.seal.proof.certificate)
    const changes = {
      'a changed ballot': ['checksum_mismatch', ({ ballots }) => ballots[0].envelope.payload.choice++],
      'a changed opening': ['bad_signature', ({ poll }) => poll.envelope.timestamp++],
      'a missing ballot': ['tally_mismatch', ({ ballots }) => ballots.pop()],
      'a repeated ballot': ['tally_mismatch', ({ ballots }) => ballots.push(ballots[0])],
      "another poll's ballot": ['tally_mismatch', ({ ballots }) => ballots.push(other.ballots[2])],
      'another order': ['tally_mismatch', ({ ballots }) => ballots.reverse()],
      'another count': ['tally_mismatch', ({ tally }) => tally.counts.reverse()],
      'another end': ['tally_mismatch', ({ tally }) => Object.assign(tally, { closedBy: 'allVoted' })],
      "another poll's seal": ['tally_mismatch', (copy) => Object.assign(copy, { seal: other.seal })],
      'no seal': ['incomplete_record', (copy) => delete copy.seal],
      'an empty seal': ['malformed', (copy) => Object.assign(copy, { seal: null })],
      'a changed header': ['invalid_record', ({ seal }) => seal.proof.headers[0].time++],
      'no committees': ['invalid_record', ({ seal }) => seal.committees.splice(0)],
      'a missing committee': ['invalid_record', ({ seal }) => seal.committees.splice(1, 1)],
      "another team's first block": ['invalid_record', ({ seal }) => seal.committees[0].headers[0].time++],
      "a minority's certificate": [
        'invalid_record',
        ({ seal: { proof } }) =>
          Object.assign(proof, { certificate: { [seats[0]]: proof.certificate[seats[0]] } }),
      ],
      'a false signature': [
        'invalid_record',
        ({ seal }) => Object.assign(seal.committees[0].certificate, bundle.seal.proof.certificate),
      ],
    }
    expect(verifyBundle(JSON.parse(JSON.stringify(bundle))).valid).toBe(true)
    for (const [name, [reason, change]] of Object.entries(changes)) {
      const copy = structuredClone(bundle)
      change(copy)
      expect(verifyBundle(copy), name).toEqual({ valid: false, reason, message: expect.any(String) })
    }
  })
})
