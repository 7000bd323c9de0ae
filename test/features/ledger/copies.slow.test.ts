import { execFileSync } from 'node:child_process'
import { cpSync, rmSync } from 'node:fs'
import { join } from 'node:path'
import { expect, it } from 'vitest'
import { Rookery } from '../../../dist/index.js'
import { withoutIdentity } from '../../../src/protocol/ledger/bare-entry.js'
import { cliOn } from '../../support/cli.js'
import { range, scratch } from '../../support/fixtures.js'
import { bob, hubOf, openingOf } from '../../support/ledger.js'
import { codeOf, inTurn } from '../../support/limits.js'
import { startNode, untilHolds } from '../../support/nodes.js'
import { ballotIn, patiently, question } from '../../support/polls.js'

const job = { title: 'Index the archive', description: 'All of it' }

function copyOf(home, flags = '-a') {
  const copy = join(scratch(), 'copy')
  execFileSync('cp', [flags, home, copy])
  return copy
}

async function startHeard(options) {
  const warnings = []
  return Object.assign(await startNode({ ...options, onWarning: (text) => warnings.push(text) }), {
    warnings,
  })
}

it('goes on answering after chmod, chown and a snapshot of hard links', async () => {
  const first = await startNode()
  const { id } = await first.tasks.create('general', job)
  await first.close()
  execFileSync('chmod', ['-R', 'go=', first.home])
  execFileSync('chown', ['-R', String(process.getuid()), first.home])
  copyOf(first.home, '-al')

  const node = await startHeard({ home: first.home })
  expect((await node.tasks.claim(id, patiently)).status).toBe('claimed')
  expect(node.warnings).toEqual([])
})

it('says at every way in that a copy holds its tasks back, and resumes them all', async () => {
  const original = await startNode()
  const [done, ...open] = await inTurn(range(3), () => original.tasks.create('general', job))
  await original.tasks.claim(done.id)
  await original.tasks.submit(done.id, 'finished')
  const { pollId } = await original.polls.open('general', { title: 'Ship?', options: ['yes', 'no'] })
  await original.close()

  const cli = cliOn(copyOf(original.home))
  const up = await cli.up()
  expect(up.value).toMatchObject({ copied: true, held: 3 })
  expect(JSON.stringify(up.err)).toContain('rookery resume --all --home')
  expect((await cli('status')).stdout).toContain('3 polls and tasks get no answers')
  const doctor = await cli.json('doctor')
  expect(doctor.status).toBe(1)
  expect(doctor.out).toContainEqual(expect.objectContaining({ check: 'ledger', level: 'problem' }))

  expect((await cli.json('poll', 'resume', '--all')).out).toEqual([
    { kind: 'poll', id: pollId, channel: 'general' },
  ])
  expect((await cli.json('resume', '--all')).out.map(({ id }) => id).sort()).toEqual(
    open.map(({ id }) => id).sort(),
  )
  expect((await cli.json('task', 'claim', open[0].id, '--wait', '60s')).value.status).toBe('claimed')
  const { copied, held } = (await cli.json('status')).value
  expect([copied, held]).toEqual([undefined, undefined])
})

it('lets only the home that opened a task answer for it, and both homes say that there is a twin', async () => {
  const worker = await startNode({ join: ['general'] })
  const first = await startNode({ peers: worker.addresses, join: ['general'] })
  await first.close()
  const home = copyOf(first.home)
  const twins = [await startHeard({ home: first.home }), await startHeard({ home })]

  const tasks = await inTurn(range(10), (n) => twins[n % 2].tasks.create('general', job))
  const poll = await worker.polls.open('general', {
    title: 'Ship?',
    options: ['yes', 'no'],
    ledger: first.identity.did,
  })
  await Promise.all(tasks.map(({ id }) => worker.tasks.claim(id, patiently)))
  for (const twin of twins) {
    await expect.poll(() => twin.warnings.join()).toContain("Another node is running with this agent's key")
    expect(await twin.doctor()).toContainEqual(expect.objectContaining({ check: 'twin', level: 'problem' }))
    await untilHolds(twin, 31)
  }
  expect((await worker.tasks.list()).map(({ status }) => status)).toEqual(Array(10).fill('claimed'))
  expect((await worker.polls.tally(poll.pollId)).faults).toEqual([])
})

it('does not let a restored voter vote a second time in a poll with no ledger', async () => {
  const creator = await startNode({ join: ['general'] })
  const voter = await startNode({ peers: creator.addresses, join: ['general'] })
  const voters = [creator, voter].map(({ identity }) => identity.did)
  const { pollId } = await creator.polls.open('general', {
    title: 'Ship?',
    options: ['yes', 'no'],
    voters,
    ledger: 'none',
  })
  await untilHolds(voter, 1)
  const { folder } = await voter.backup(join(scratch(), 'backup'))
  await voter.polls.vote(pollId, 'yes')
  await untilHolds(creator, 2)
  await Promise.all([voter.close(), creator.close()])

  const home = scratch()
  await Rookery.restore(folder, { home })
  const restored = await startNode({ home })
  expect(await codeOf(restored.polls.vote(pollId, 'no', { waitMs: 1 }))).toBe('busy')
  await restored.resumeAll()
  expect(await codeOf(restored.polls.vote(pollId, 'no', { waitMs: 1 }))).toBe('busy')
  const second = codeOf(restored.polls.vote(pollId, 'no', patiently))
  await startNode({ home: creator.home, peers: restored.addresses })
  expect(await second).toBe('already_voted')
})

it('notices an idle twin by the record that it has signed', async () => {
  const peer = await startNode()
  const first = await startNode({ peers: peer.addresses })
  await first.close()
  const home = copyOf(first.home)
  const original = await startNode({ home: first.home })
  const isAlarmed = async () => (await original.doctor()).some(({ check }) => check === 'twin')
  expect(await isAlarmed()).toBe(false)
  await startNode({ home })
  await expect.poll(isAlarmed).toBe(true)
})

it.each(['a key', 'a backup'])(
  'issues no receipt from a home rebuilt from %s, until it is resumed',
  async (source) => {
    const first = await startNode()
    const poll = await first.polls.open('general', question)
    const record = await first.channels.read('general')
    await first.close()
    const home = scratch()
    cpSync(first.home, home, { recursive: true, preserveTimestamps: true })
    // From Node 22 on, a copy drops a folder's mode, and this one must be private.
    rmSync(join(home, 'run'), { recursive: true })
    if (source === 'a key') rmSync(join(home, 'store'), { recursive: true })

    const warnings = []
    const node = await startNode({ home, onWarning: (message) => warnings.push(message) })
    await node.channels.import([...record, ballotIn(poll, bob)])
    await expect.poll(() => warnings.join()).toContain(`rookery poll resume ${poll.pollId}`)
    expect(await node.doctor()).toContainEqual(expect.objectContaining({ check: 'ledger' }))
    expect((await node.polls.tally(poll.pollId)).pending).toHaveLength(1)

    const newer = openingOf({ hub: hubOf(node), closesInMs: 1 }, { now: Date.now() })
    await node.channels.import([withoutIdentity(newer)])
    // A copy's original may still run, and would answer for a new poll too.
    if (source === 'a backup') await node.polls.resume(newer.envelope.id)
    expect((await node.polls.tally(newer.envelope.id, patiently)).final).toBe(true)
    await node.polls.resume(poll.pollId)
    await expect.poll(async () => (await node.polls.tally(poll.pollId)).counts).toEqual([1, 0])
  },
)
