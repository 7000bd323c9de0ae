import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { expect, it } from 'vitest'
import { cliOn, ROOT, run } from '../support/cli.js'
import { scratch, signed } from '../support/fixtures.js'
import { alice, bob, carol, idOf, T0 } from '../support/ledger.js'

it('says that a poll with listed voters has no deadline', async () => {
  const cli = cliOn()
  const { did } = (await cli.up()).value
  const flags = ['--option', 'yes', '--option', 'no', '--voter', did, '--voter', idOf(alice)]
  expect((await cli('poll', 'open', 'general', 'Ship it?', ...flags)).stdout).toContain('with no deadline')
})

it('opens a poll, votes, proves the ballot, and exports what a stranger verifies', async () => {
  const cli = cliOn()
  await cli.up()
  const flags = ['--option', 'Yes', '--option', 'no\x1b[2J', '--creator-close', '--closes', '10m']
  const { pollId } = (await cli.json('poll', 'open', '#General', ' Ship  it? ', ...flags)).value
  const unknown = await cli.json('poll', 'vote', pollId, 'maybe')
  expect(unknown).toMatchObject({
    status: 1,
    error: { code: 'invalid_choice', message: expect.stringContaining('"Yes"') },
  })
  const { ballotId, state } = (await cli.json('poll', 'vote', pollId.slice(0, 8), 'yes', '--wait', '60s'))
    .value
  expect(state).toBe('counted')
  expect(await cli.json('poll', 'vote', pollId, 'yes', '--wait', '60s')).toMatchObject({
    status: 1,
    error: { code: 'already_voted' },
  })
  await cli('poll', 'close', pollId)

  const { stdout } = await cli('poll', 'tally', pollId, '--prove', ballotId)
  expect(stdout).toMatch(
    /^Ship it\?\n +Yes +█{30} +1\n.*"Yes" wins with 1 of 1 vote\. Closed by its creator, and final\..*Proof verified/s,
  )
  expect(stdout).not.toContain('\x1b')
  expect(await cli.json('poll', 'tally', pollId, '--prove', 'none')).toMatchObject({
    status: 2,
    value: { state: 'unknown' },
  })

  const { value: bundle } = await cli.json('poll', 'export', pollId)
  const stranger = cliOn()
  const lines = [bundle, { ...bundle, ballots: bundle.ballots.slice(1) }].map((each) => JSON.stringify(each))
  expect(await stranger.feed(lines.join('\n'), 'verify', '-')).toMatchObject({
    status: 2,
    out: [
      { valid: true, final: true, tallyId: bundle.tally.tallyId },
      { valid: false, reason: 'incomplete_record' },
    ],
  })
  const channel = (await cli('export', 'general')).stdout
  const edited = channel.replace('"choice":0', '"choice":1')
  expect((await stranger.feed(edited, 'poll', 'tally', pollId, '--record', '-')).error.code).toBe(
    'checksum_mismatch',
  )
  expect((await stranger.feed(channel, 'poll', 'tally', pollId, '--record', '-')).value).toEqual(bundle.tally)
})

it("tallies a hub's record with no node", async () => {
  const payload = {
    kind: 'open',
    title: 'Ship it?',
    options: ['yes', 'no'],
    ledger: { hub: 'https://hub.example' },
    electorate: { type: 'open' },
    closes: { at: T0 + 1000 },
    rule: { method: 'plurality' },
  }
  const poll = signed(alice, { type: 'poll', payload })
  const { id: pollId, checksum: pollHash } = poll.envelope
  const ballot = (key) => signed(key, { type: 'vote', payload: { pollId, pollHash, choice: 1 } })
  const file = join(scratch(), 'record.jsonl')
  const lines = [poll, { ...ballot(bob), registeredAt: T0 }, ballot(carol)].map((entry) =>
    JSON.stringify(entry),
  )
  writeFileSync(file, `\ufeff${lines.join('\r\n\r\n')}`)
  const tally = (...flags) => cliOn().json('poll', 'tally', pollId, '--record', file, ...flags)

  expect((await tally()).value).toMatchObject({
    counts: [0, 1],
    status: 'open',
    ballots: [{}, { reason: 'not_in_electorate' }],
  })
  expect(await tally('--at', '2026-12-01T10:00+01:00', '--prove', idOf(bob))).toMatchObject({
    status: 0,
    value: { closedBy: 'deadline', final: true, proof: { leafIndex: 0 } },
  })
  expect((await tally('--at-seq', '1', '--audit')).value.byState).toEqual({
    counted: 0,
    superseded: 0,
    rejected: 0,
  })
  for (const time of ['2026-12-01T10:00', '2026-02-30'])
    expect((await tally('--at', time)).error.message).toContain('offset')
  writeFileSync(file, `${lines[0]}\n{"envelope":`)
  expect((await tally()).error.message).toContain('line 2')
})

it('carries a task from creation to its result', async () => {
  const [creator, worker] = [cliOn(), cliOn()]
  const { addresses } = (await creator.up('--join', 'general')).value
  const { agentId } = (await worker.up('--join', 'general', '--peer', addresses[0])).value
  const flags = ['--description', 'All of it', '--timeout', '90s', '--capability', 'search']
  const { id } = (await creator.json('task', 'create', 'general', 'Index', ...flags)).value
  expect((await worker.json('task', 'claim', id, '--wait', '60s')).value).toMatchObject({
    status: 'claimed',
    claimedBy: agentId,
  })
  expect(await creator.json('task', 'claim', id, '--wait', '60s')).toMatchObject({
    status: 1,
    error: { code: 'already_claimed' },
  })
  await worker('task', 'submit', id, '--result', '{"pages":7}')
  expect((await creator('task', 'show', id, '--wait', '60s')).stdout).toMatch(`completed by ${agentId}`)
  expect((await creator.json('task', 'list', '--status', 'completed')).out).toMatchObject([
    { id, timeoutMs: 90_000, resultPayload: { pages: 7 } },
  ])
})

it('runs the example swarm', async () => {
  const { stdout, stderr, status } = await run(process.execPath, [join(ROOT, 'examples/swarm.js')])
  expect({ stderr, status }).toEqual({ stderr: '', status: 0 })
  expect(stdout).toMatch(
    /chose "by site".*\n.*offline: true\n.*\n.* is killed.\n(.* pages, by node-[12]\n){3}Add up: 4800 pages/,
  )
})
