// What `main.ts` runs, once it is inside its namespaces. Every node is the built command.
import assert from 'node:assert/strict'
import { execFile, spawn } from 'node:child_process'
import { once } from 'node:events'
import { join } from 'node:path'
import { setTimeout as delay } from 'node:timers/promises'
import { promisify } from 'node:util'
import { type Peer, Rookery } from '../../dist/index.js'
import { buildInternet, House, type Machine } from './internet.js'

const COMMAND = join(import.meta.dirname, '../../dist/cli/main.js')
const STOCK_PROGRAMS = join(import.meta.dirname, 'stock-programs.ts')
const TIMEOUT_MS = 60_000
const WAIT = { waitMs: TIMEOUT_MS }
const KEY = '/run/swarm.key'
const TCP = ['--listen', '/ip4/0.0.0.0/tcp/4001']
const GENERAL = ['--join', 'general']

assert.equal(process.pid, 1, 'This changes the network that it runs in. Start it with "npm run nat".')

async function rookery({ name }: Machine, ...args: string[]): Promise<void> {
  await promisify(execFile)('ip', ['netns', 'exec', name, process.execPath, COMMAND, ...args])
}

async function up(machine: Machine, ...flags: string[]): Promise<Rookery> {
  const home = `/run/${machine.name}`
  await rookery(machine, 'up', '--detach', '--home', home, '--swarm-key', KEY, ...flags)
  return Rookery.connect({ home })
}

async function until(what: string, isSo: () => Promise<unknown>): Promise<void> {
  for (const deadline = Date.now() + TIMEOUT_MS; !(await isSo()); await delay(50))
    assert(Date.now() < deadline, `Not so after ${TIMEOUT_MS} ms: ${what}`)
}

async function show(what: string, isSo: () => Promise<unknown>): Promise<void> {
  await until(what, isSo)
  console.log(`  ok  ${what}`)
}

async function linkOf(node: Rookery, other: Rookery): Promise<'none' | 'relayed' | 'direct'> {
  const peer = (await node.peers.list()).find(({ peerId }: Peer) => peerId === other.identity.peerId)
  if (!peer?.connected) return 'none'
  return peer.relayed ? 'relayed' : 'direct'
}

async function showPost(what: string, from: Rookery, to: Rookery): Promise<void> {
  await from.channels.post('general', what)
  await show(what, async () =>
    (await to.channels.read('general')).some(({ envelope }) => envelope.payload === what),
  )
}

/** At the machine's own address, and at its router's. */
async function showNoDial(from: Rookery, name: string, ips: string[]): Promise<void> {
  const dials = ips.map((ip) =>
    assert.rejects(from.peers.connect(`/ip4/${ip}/tcp/4001`), { code: 'unreachable' }),
  )
  await Promise.all(dials)
  console.log(`  ok  ${name} cannot be dialled at ${ips.join(' or ')}`)
}

async function startRelay(): Promise<Rookery> {
  const relay = await up(server, '--relay', ...TCP, '--listen', '/ip4/0.0.0.0/tcp/80/ws')
  await relay.mail.settings({ carry: false })
  return relay
}

async function throughRelay(): Promise<void> {
  console.log("Behind strict NAT. Bob's network passes only port 80.")
  const houses = [new House(1, { ports: 'random' }), new House(2, { ports: 'random', onlyTo: 80 })]
  const machines = [houses[0].addMachine('alice'), houses[1].addMachine('bob')]
  const [relay, alice, bob] = await Promise.all([
    startRelay(),
    ...machines.map((machine) => up(machine, ...TCP, ...GENERAL)),
  ])
  await Promise.all([
    showNoDial(bob, 'Alice', [machines[0].ip, houses[0].outsideIp]),
    showNoDial(alice, 'Bob', [machines[1].ip, houses[1].outsideIp]),
  ])

  await alice.peers.connect(`/ip4/${server.ip}/tcp/4001`)
  await bob.peers.connect(`/ip4/${server.ip}/tcp/80/ws`)
  await show(
    'given only the relay, they find each other through it',
    async () => (await linkOf(alice, bob)) === 'relayed',
  )
  await showPost("Alice's post reaches Bob", alice, bob)
  await showPost("Bob's post reaches Alice", bob, alice)

  const voters = [alice, bob].map(({ identity }) => identity.did)
  const { pollId } = await alice.polls.open('general', { title: 'Ship?', options: ['yes', 'no'], voters })
  await until('Bob has the poll', async () => (await bob.polls.list()).length > 0)
  await Promise.all([alice, bob].map((node) => node.polls.vote(pollId, 'yes', WAIT)))
  const tallies = await Promise.all([alice, bob].map((node) => node.polls.tally(pollId, WAIT)))
  assert.deepEqual(
    tallies.map(({ final, counts }) => [final, counts]),
    Array(2).fill([true, [2, 0]]),
  )
  console.log('  ok  both vote in a poll, and both hold its final tally')

  const { id } = await alice.mail.send(bob.identity.did, 'over the wall')
  await show("Alice's mail is delivered", async () => (await alice.mail.sent(id)).state === 'delivered')
  assert.equal((await bob.mail.show(id)).content, 'over the wall')

  await showHttpServices(alice, bob, machines)

  const { channels, relay: load } = await relay.status()
  assert.deepEqual([channels, load?.slots, await linkOf(bob, alice)], [[], 2, 'relayed'])
  console.log('  ok  they are still relayed, and the relay is in no channel and holds no mail')
  await relay.stop()
  await show('without the relay they are cut off', async () => (await linkOf(alice, bob)) === 'none')
  await Promise.all([alice.stop(), bob.stop()])
}

async function throughHole(): Promise<void> {
  console.log('Behind home routers, which keep port numbers. Neither node listens beyond loopback.')
  const relay = await startRelay()
  const machines = ['carol', 'dave'].map((name, index) =>
    new House(3 + index, { ports: 'kept' }).addMachine(name),
  )
  const [carol, dave] = await Promise.all(
    machines.map((machine) => up(machine, '--peer', `/ip4/${server.ip}/tcp/4001`, ...GENERAL)),
  )
  await show('they punch a hole', async () => (await linkOf(carol, dave)) === 'direct')
  await show('the circuit is given up', async () => (await relay.status()).relay?.circuits === 0)
  await relay.stop()
  await showPost("with the relay gone, Carol's post reaches Dave", carol, dave)
  await Promise.all([carol.stop(), dave.stop()])
}

async function onOneNetwork(): Promise<void> {
  console.log('On one network, with --lan and no address.')
  const house = new House(5, { ports: 'kept' })
  const [erin, frank] = await Promise.all(
    ['erin', 'frank'].map((name) => up(house.addMachine(name), '--lan', ...GENERAL)),
  )
  await show('they find each other by mDNS', async () => (await linkOf(erin, frank)) === 'direct')
  await showPost("Erin's post reaches Frank", erin, frank)
  await Promise.all([erin.stop(), frank.stop()])
}

/** Each member writes a value, which the next one reads. */
async function showTakingPart(...members: Rookery[]): Promise<void> {
  for (const [index, member] of members.entries()) {
    await member.kv.put('turn', index, { timeoutMs: TIMEOUT_MS })
    assert.equal((await members[(index + 1) % members.length].kv.get('turn'))?.value, index)
  }
  await show('each writes to the record, and all see each other online', async () => {
    const lists = await Promise.all(members.map((member) => member.agents.list({ online: true })))
    return lists.every(({ length }) => length === members.length)
  })
}

async function joinTeam(admin: Rookery, joiner: Rookery, handle: string): Promise<void> {
  await joiner.team.join((await admin.team.invite()).ticket, { as: handle })
}

/** The arguments of `ip` that run one of the stock programs on a machine. */
function stockProgram({ name }: Machine, ...args: string[]): string[] {
  return ['netns', 'exec', name, process.execPath, ...process.execArgv, STOCK_PROGRAMS, ...args]
}

async function showHttpServices(
  host: Rookery,
  caller: Rookery,
  [hostMachine, callerMachine]: Machine[],
): Promise<void> {
  const servers = spawn('ip', stockProgram(hostMachine, 'serve'), { stdio: ['ignore', 'pipe', 'inherit'] })
  const [line] = await once(servers.stdout, 'data', { signal: AbortSignal.timeout(TIMEOUT_MS) })
  const urls = JSON.parse(String(line))
  for (const name of ['a2a', 'mcp']) {
    const { did } = caller.identity
    await host.services.expose(name, urls[name], { allow: did, a2a: name === 'a2a' })
    const { url } = await caller.services.forward(host.identity.did, name)
    await promisify(execFile)('ip', stockProgram(callerMachine, name, url, did), { timeout: TIMEOUT_MS })
    console.log(
      `  ok  the official ${name.toUpperCase()} client calls the official server through a forward, with streaming`,
    )
  }
  servers.kill()
}

async function inTeamThroughRelay(): Promise<void> {
  console.log('A team behind strict NAT. Its relay is no member, and only the founder has named it.')
  const relay = await startRelay()
  const [grace, heidi] = await Promise.all([
    up(
      new House(6, { ports: 'random' }).addMachine('grace'),
      '--peer',
      `/ip4/${server.ip}/tcp/4001`,
      ...GENERAL,
    ),
    up(new House(7, { ports: 'random' }).addMachine('heidi'), ...GENERAL),
  ])
  await grace.team.create('acme', { as: 'grace' })
  await joinTeam(grace, heidi, 'heidi')
  await show('Heidi joins with the ticket alone', async () => (await linkOf(heidi, grace)) === 'relayed')
  await showTakingPart(grace, heidi)
  await showPost("Heidi's post reaches Grace", heidi, grace)
  await Promise.all([relay, grace, heidi].map((node) => node.stop()))
}

async function inTeamThroughMember(): Promise<void> {
  console.log(
    'A team whose founder is a relay. Nobody has named it. Ivan is behind strict NAT, and the others behind home routers.',
  )
  const relay = await startRelay()
  await relay.team.create('acme', { as: 'relay', yes: true })
  const [ivan, judy, karl] = await Promise.all(
    ['ivan', 'judy', 'karl'].map((name, index) =>
      up(new House(8 + index, { ports: index === 0 ? 'random' : 'kept' }).addMachine(name), ...GENERAL),
    ),
  )
  for (const [as, node] of Object.entries({ ivan, judy, karl })) await joinTeam(relay, node, as)
  await show(
    'each joins by ticket, and gets a slot by itself',
    async () => (await relay.status()).relay?.slots === 3,
  )
  await showTakingPart(relay, ivan, judy, karl)
  await show('Ivan reaches Judy through the relay', async () => (await linkOf(ivan, judy)) === 'relayed')
  await showPost("Ivan's post reaches Judy", ivan, judy)
  await show('Judy and Karl punch a hole', async () => (await linkOf(judy, karl)) === 'direct')
  await Promise.all([relay, ivan, judy, karl].map((node) => node.stop()))
}

async function inTeamOnOneNetwork(): Promise<void> {
  console.log('A team on one network, with --lan. A neighbour has --lan too, and is no member.')
  const house = new House(11, { ports: 'kept' })
  const start = (name: string): Promise<Rookery> => up(house.addMachine(name), '--lan', ...GENERAL)
  const lena = await start('lena')
  await lena.team.create('acme', { as: 'lena' })
  const members = [lena]
  // A ticket names three members, so the last to join has found one more than that.
  for (const name of ['mike', 'nina', 'olga', 'paul']) {
    const joiner = await start(name)
    await until(
      'the joiner has found every member',
      async () => (await joiner.status()).peers === members.length,
    )
    await joinTeam(lena, joiner, name)
    members.push(joiner)
  }
  const neighbour = await start('quinn')
  await showTakingPart(...members)
  await showPost("Lena's post reaches Mike", lena, members[1])
  await until('the neighbour has dialled Lena', async () => (await linkOf(neighbour, lena)) === 'direct')
  assert.deepEqual([await neighbour.channels.read('general'), await linkOf(lena, neighbour)], [[], 'none'])
  console.log('  ok  the neighbour finds them, and gets nothing')
  await Promise.all([...members, neighbour].map((node) => node.stop()))
}

const server = buildInternet()
await rookery(server, 'swarm-key', KEY)
await throughRelay()
await throughHole()
await onOneNetwork()
await inTeamThroughRelay()
await inTeamOnOneNetwork()
// Last, because it leaves the server's home in a team.
await inTeamThroughMember()
