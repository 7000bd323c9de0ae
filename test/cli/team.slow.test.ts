import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { existsSync, readdirSync, readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { createInterface } from 'node:readline'
import { expect, it, onTestFinished } from 'vitest'
import { COMMAND, cliOn } from '../support/cli.js'
import { scratch } from '../support/fixtures.js'
import { startHub } from '../support/hub.js'
import { startNode } from '../support/nodes.js'

/** On a home that does not exist yet. A node that a command starts there is stopped when the test ends. */
function newCli() {
  const cli = cliOn(join(scratch(), 'agents', 'home'))
  const down = () => spawn(process.execPath, [COMMAND, 'down', '--home', cli.home], { stdio: 'ignore' })
  onTestFinished(() => once(down(), 'close'))
  return cli
}

async function startLead(options = {}) {
  const node = await startNode(options)
  const { recoveryFile } = await node.team.create('acme', { as: 'lead' })
  return Object.assign(cliOn(node.home), { node, recoveryFile })
}

it('goes from nothing to a team of two in three commands, and removes one again', async () => {
  const [lead, bob] = [newCli(), newCli()]
  const { value: created } = await lead.json('team', 'create', 'acme', '--as', 'lead', '--join', 'general')
  expect(created).toMatchObject({ name: 'acme', leader: 'lead', committee: ['lead'] })
  expect(existsSync(created.recoveryFile)).toBe(true)

  const { stdout, stderr } = await lead('team', 'invite')
  expect(stderr).toMatch(/work only on this machine.*--lan/)
  const [, ticket] = /rookery team join (\w+) --as NAME --home OTHER_HOME --join general\n/.exec(stdout)
  const words = ticket.match(/.{1,60}/g)
  const joined = await bob.json('team', 'join', ...words, '--as', 'bob', '--capability', 'review')
  expect(joined).toMatchObject({
    err: [],
    value: { id: created.id, members: [{ handle: 'lead' }, { handle: 'bob' }] },
  })
  expect((await lead.json('agents', '--capability', 'review', '--online')).out).toMatchObject([
    { handle: 'bob' },
  ])

  await bob('team', 'update', '--status', 'busy\u001b[2J')
  await expect
    .poll(async () => (await lead('team', 'show')).stdout)
    .toMatch(/bob .* online +review +busy\\u001b\[2J/)
  expect((await lead('status')).stdout).toMatch(/team +acme, as lead\nleader +lead\n.*#general/s)
  expect((await lead.json('team', 'remove', 'bob')).value.members).toHaveLength(1)
  await expect.poll(async () => (await bob('status')).stdout).toContain('removed from the team acme')
})

it('leaves no home behind for a bad name, a mistyped ticket, --public or a ticket that the team refuses', async () => {
  const [{ node }, bob] = [await startLead(), newCli()]
  const { ticket } = await node.team.invite()
  await node.team.revoke(ticket)
  for (const [code, ...args] of [
    ['invalid_input', 'create', 'two words', '--as', 'bob'],
    ['invalid_input', 'create', 'acme', '--as', 'bob', '--public'],
    ['invalid_ticket', 'join', ticket.slice(0, -1), '--as', 'bob'],
    ['ticket_revoked', 'join', ticket, '--as', 'bob'],
  ]) {
    expect(await bob.json('team', ...args)).toMatchObject({ status: 1, error: { code } })
    expect(existsSync(join(bob.home, '..'))).toBe(false)
  }
})

it('stops the node that a failed join started, and takes back its settings', async () => {
  const [{ node }, bob] = [await startLead(), newCli()]
  const { ticket } = await node.team.invite()
  await (await startNode({ home: bob.home })).close()
  const look = () => [readdirSync(bob.home), readFileSync(join(bob.home, 'config.json'), 'utf8')]
  const before = look()
  const failed = await bob.feed(
    ticket,
    'team',
    'join',
    '-',
    '--as',
    'lead',
    '--quota',
    '1GB',
    '--join',
    'general',
  )
  expect(failed.error).toMatchObject({ code: 'name_taken' })
  expect(look()).toEqual(before)
  const again = await startNode({ home: bob.home })
  expect([await again.channels.list(), await again.peers.list()]).toEqual([[], []])

  const joined = await bob.feed(`${ticket}\r\n`, 'team', 'join', '-', '--as', 'bob', '--quota', '1GB')
  expect(joined.value).toMatchObject({ handle: 'bob' })
  expect(joined.err).toMatchObject([{ warning: { message: expect.stringContaining('kept its settings') } }])
})

it('shows a used home to no outsider while it asks for consent, and joins with --yes', async () => {
  const [{ node }, bob, outsider] = [await startLead(), newCli(), await startNode({ join: ['general'] })]
  const used = await startNode({ home: bob.home })
  await outsider.peers.connect(used.addresses[0])
  await expect.poll(async () => (await used.peers.list())[0]?.addresses).toHaveLength(1)
  await outsider.channels.leave('general')
  await used.channels.post('general', 'private')
  await used.close()
  await outsider.channels.join('general')
  const args = ['team', 'join', (await node.team.invite()).ticket, '--as', 'bob']
  const { error } = await bob.json(...args)
  expect(error.message).toMatch(new RegExp(`#general.*${outsider.identity.agentId}.*--yes`))
  expect((await bob.json(...args, '--yes')).value).toMatchObject({ handle: 'bob', leader: 'lead' })
  await node.channels.join('general')
  await expect.poll(() => node.channels.read('general')).toHaveLength(1)
  expect(await outsider.channels.read('general')).toEqual([])
})

it('puts, gets, lists, watches and deletes values', async () => {
  const lead = await startLead()
  const watched = createInterface(lead.launch('kv', 'watch', 'a/', '--after', '0', '--json').stdout)[
    Symbol.asyncIterator
  ]()
  const next = async () => JSON.parse((await watched.next()).value)
  const { value: first } = await lead.feed('{\n"n": 1\n}\n', 'kv', 'put', 'a/1', '-', '--if-version', '0')
  expect(await next()).toMatchObject({ key: 'a/1', value: { n: 1 }, version: first.version })
  const [mismatch, inexact, missing, stale] = await Promise.all([
    lead.json('kv', 'put', 'a/1', '-2', '--if-version', '0'),
    lead.json('kv', 'put', 'a/2', '9007199254740993'),
    lead.json('kv', 'get', 'a/2'),
    lead.json('kv', 'get', 'a/1', '--stale'),
  ])
  expect([mismatch, inexact, missing].map(({ error }) => error.code)).toEqual([
    'version_mismatch',
    'invalid_input',
    'not_found',
  ])
  expect(stale.value).toEqual(first)
  await lead.node.kv.put('b', null)
  expect((await lead.json('kv', 'list', 'a/')).out).toEqual([first])
  await lead('kv', 'delete', 'a/1')
  expect(await next()).toMatchObject({ key: 'a/1', deleted: true })
})

it('exports a record with long lines that verifies offline, and recovers with a key from a pipe', async () => {
  const lead = await startLead()
  const text = '"é\u009b'.repeat(40_000)
  await Promise.all([...'abcdefghijkl'].map((key) => lead.node.kv.put(key, text)))
  const { stdout: record } = await lead('team', 'export')
  expect(Math.max(...record.split('\n').map(({ length }) => length))).toBeGreaterThan(2 ** 21)
  expect(readdirSync(lead.home).filter((name) => name.startsWith('.'))).toEqual([])
  const [offline, file] = [cliOn(), join(scratch(), 'record.jsonl')]
  writeFileSync(file, record)
  const { id } = await lead.node.team.show()
  expect(await offline.json('verify', file)).toMatchObject({ status: 0, out: [{ valid: true, team: id }] })
  expect(await offline.feed(record.slice(0, -100), 'verify', '-')).toMatchObject({
    status: 2,
    out: [{ valid: false, reason: 'invalid_record' }],
  })

  const key = readFileSync(lead.recoveryFile, 'utf8')
  expect((await lead.feed(key, 'team', 'recover', '-')).error).toMatchObject({ code: 'needs_consent' })
  expect((await lead.feed(key, 'team', 'recover', '-', '--yes')).value).toMatchObject({ epoch: 1 })
})

it('opens a team to HTTP and to a bridge only with consent', async () => {
  const [lead, hub] = [await startLead(), await startHub()]
  const bridge = ['bridge', 'hub', hub.origin, '--channel', 'general']
  expect((await lead.json(...bridge)).error).toMatchObject({ code: 'needs_consent' })
  expect((await lead.json(...bridge, '--yes')).value).toMatchObject({ url: hub.origin })
  await lead.node.close()
  expect((await lead.up('--http', '0')).error).toMatchObject({ code: 'needs_consent' })
  expect((await lead.up('--http', '0', '--expose-team')).value).toMatchObject({ team: { name: 'acme' } })

  const outsider = await startNode()
  await outsider.bridges.hub(hub.origin, ['general'])
  await expect(outsider.team.create('other', { as: 'lead' })).rejects.toThrow(
    `mirroring #general with ${hub.origin}`,
  )
})
