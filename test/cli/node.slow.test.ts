import { readFileSync, statSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { expect, it } from 'vitest'
import { x25519PublicKeyOf } from '../../src/protocol/swarmrelay/identity-file.js'
import { COMMAND, cliOn, run } from '../support/cli.js'
import { keyOf, scratch, seedOf } from '../support/fixtures.js'
import { ask } from '../support/http.js'
import { startNode } from '../support/nodes.js'

const seed = seedOf('alice').toString('hex')
const { identity } = keyOf('alice')

it('makes a key that only its owner can read, and never overwrites it', async () => {
  const cli = cliOn()
  expect((await cli.json('id')).error.code).toBe('no_key')
  expect((await cli.feed(`\ufeff${seed.toUpperCase()}\r\n\r\n`, 'init', '--seed-file', '-')).value).toEqual(
    identity,
  )
  expect(statSync(join(cli.home, 'key.json')).mode & 0o777).toBe(0o600)
  expect(await cli.json('init')).toMatchObject({ status: 1, error: { code: 'key_exists' } })
  expect((await cli.json('id')).value).toEqual(identity)
})

it('imports a SwarmRelay identity, keeping its X25519 key', async () => {
  const cli = cliOn()
  const secret = seedOf('dm').toString('hex')
  const file = {
    signingPrivateKey: `302e020100300506032b657004220420${seed}`,
    encryptionPrivateKey: `302e020100300506032b656e04220420${secret}`,
    encryptionPublicKey: x25519PublicKeyOf(secret),
  }
  expect((await cli.feed(JSON.stringify(file), 'init', '--import', '-')).value).toEqual(identity)
  expect(JSON.parse(readFileSync(join(cli.home, 'key.json'), 'utf8')).x25519.secret).toBe(secret)
})

it.each([
  ['cut short', (text) => text.slice(0, 70)],
  [
    'with one digit changed',
    (text) => text.replace(seed, `${seed.slice(0, -1)}${seed.endsWith('0') ? 1 : 0}`),
  ],
])('refuses a key file %s, leaves it, and does not print it', async (_, damage) => {
  const cli = cliOn()
  await cli.feed(seed, 'init', '--seed-file', '-')
  const path = join(cli.home, 'key.json')
  const damaged = damage(readFileSync(path, 'utf8'))
  writeFileSync(path, damaged)
  const { status, error } = await cli.up()
  expect({ status, code: error.code }).toEqual({ status: 1, code: 'invalid_key' })
  expect(error.message).not.toContain(seed.slice(0, 8))
  expect(readFileSync(path, 'utf8')).toBe(damaged)
})

it('runs in the foreground, prints a command that joins it, and stops on a signal', async () => {
  const [alice, bob] = [cliOn(), cliOn()]
  const child = alice.launch('up', '--join', 'general')
  let printed = ''
  child.stdout.on('data', (chunk) => {
    printed += chunk
  })
  await expect.poll(() => printed).toContain('reachable only from this machine')

  const second = await alice.json('up')
  expect(second.error).toMatchObject({
    code: 'already_running',
    message: expect.stringContaining(`pid ${child.pid}`),
  })

  const flags = /rookery up --home OTHER_HOME (.*)/.exec(printed)[1].split(' ')
  expect((await bob.up(...flags)).value).toMatchObject({ peers: 1, channels: [{ name: 'general' }] })
  child.kill('SIGINT')
  expect(await child.closed).toEqual([0, null])
})

it('remembers its settings, and takes an unreachable peer as a warning', async () => {
  const cli = cliOn()
  const gone = (await cliOn().up()).value
  await cliOn(gone.home)('down')
  const first = await cli.up('--peer', gone.addresses[0], '--join', 'general')
  expect(first).toMatchObject({
    status: 0,
    err: [{ warning: { message: expect.stringContaining('Cannot reach') } }],
  })
  expect((await cli.json('down')).value.pid).toBe(first.value.pid)
  expect((await cli.json('status')).error).toMatchObject({
    code: 'not_running',
    message: expect.stringContaining('rookery up'),
  })

  expect((await cli.up()).value.channels).toMatchObject([{ name: 'general' }])
  expect((await cli.json('peers')).out).toMatchObject([{ peerId: gone.peerId, connected: false }])
  expect((await cli('doctor')).status).toBe(1)
})

it('names the home in a command that it suggests, unless that is the default', async () => {
  const cli = cliOn(join(scratch(), 'my node'))
  await cli.up()
  expect((await cli('up')).stderr).toContain(`"rookery down --home '${cli.home}'"`)
  const env = { ...process.env, ROOKERY_HOME: cli.home }
  expect((await run(process.execPath, [COMMAND, 'repair'], { env })).stderr).toContain('"rookery down"')
})

it('warns at the start of a quota that leaves no room', async () => {
  expect((await cliOn().up('--quota', '5')).err).toMatchObject([
    { warning: { message: expect.stringContaining('quota of 5 B') } },
  ])
})

it('names the member of the settings that is wrong', async () => {
  const cli = cliOn()
  writeFileSync(join(cli.home, 'config.json'), '{"peer": []}')
  expect((await cli.up()).error).toMatchObject({
    code: 'invalid_config',
    message: expect.stringMatching(/"peer".* peers, .*"rookery join"/),
  })
})

it('reports a mistake in the arguments as JSON too', async () => {
  expect(await cliOn().json('read', 'general', '--after', 'x')).toMatchObject({
    status: 1,
    out: [],
    error: { code: 'invalid_input' },
  })
})

it('runs a devnet whose homes any command can use, and partitions and heals it', async () => {
  const dir = scratch()
  const devnet = (...args) => cliOn().json('devnet', ...args, '--dir', dir)
  const counts = async () => (await devnet('status')).value.nodes.map(({ channels }) => channels[0].count)
  try {
    const { nodes } = (await devnet('up', '3', '--join', 'general', '--detach', '--processes', '2')).value
    expect(new Set(nodes.map(({ pid }) => pid)).size).toBe(2)
    expect((await devnet('up', '3', '--detach')).error.code).toBe('already_running')
    await devnet('partition', '0-1')
    await cliOn(nodes[0].home)('post', 'general', 'hello')
    await expect.poll(counts).toEqual([1, 1, 0])
    await devnet('heal')
    await expect.poll(counts).toEqual([1, 1, 1])
  } finally {
    expect((await devnet('down')).value.nodes.map(({ running }) => running)).toEqual([false, false, false])
  }
})

it('runs the demo', async () => {
  expect(await cliOn()('demo')).toMatchObject({
    status: 0,
    stderr: '',
    stdout: expect.stringMatching(/is killed.*Merge +by (bob|carol) +{"pages":2100}/s),
  })
})

it("keeps the console's address until it is stopped, and then has a new token", async () => {
  const node = await startNode()
  const cli = cliOn(node.home)
  const { url } = await node.openConsole()
  expect((await cli.json('console')).value).toEqual({ url })
  await cli('console', '--stop')
  await expect(ask(url)).rejects.toMatchObject({ code: 'ECONNREFUSED' })
  const second = (await cli.json('console', '--port', new URL(url).port)).value
  expect([(await ask(url)).status, (await ask(second.url)).status]).toEqual([401, 200])
  await node.close()
  await expect(ask(second.url)).rejects.toMatchObject({ code: 'ECONNREFUSED' })
})
