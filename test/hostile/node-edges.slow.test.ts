// The limits on what a node's owner and its HTTP clients ask of it.
import { once } from 'node:events'
import { connect } from 'node:net'
import { join } from 'node:path'
import { text } from 'node:stream/consumers'
import { expect, it, onTestFinished } from 'vitest'
import { connectTo } from '../../dist/control/client.js'
import { LIMITS } from '../../src/protocol/limits.js'
import { COMMAND, launch } from '../support/cli.js'
import { randomFile } from '../support/files.js'
import { range, scratch } from '../support/fixtures.js'
import { call } from '../support/hub.js'
import { didOf, startAgent } from '../support/mail.js'
import { clientOn } from '../support/mcp.js'
import { startNode } from '../support/nodes.js'
import { FILE, framed, keyFor, startStranger } from './stranger.js'
import { startSubject } from './subject.js'

const [ALICE, BOB] = [didOf('alice'), didOf('bob')]
const codeOf = (attempt) =>
  attempt.then(
    () => 'taken',
    ({ code }) => code,
  )

it("takes the most of each operation's limits, and refuses one more", async () => {
  const node = await startSubject()
  const link = await connectTo(node.home)
  onTestFinished(() => link.close())
  const settings = (changes) => ['mail.settings', { changes }]
  for (const [name, request] of [
    ['pageEntries', (limit) => ['channels.page', { channel: 'general', after: 0, limit }]],
    ['searchResults', (limit) => ['channels.search', { text: 'a', limit }]],
    ['searchWords', (n) => ['channels.search', { text: range(n).join(' ') }]],
    ['listResults', (limit) => ['polls.list', { limit }]],
    ['importBatchEntries', (n) => ['channels.import', { entries: range(n) }]],
    ['devnetNodes', (n) => ['peers.cutOff', { peerIds: range(n).map(String) }]],
    ['longestWaitMs', (waitMs) => ['pulse', { seen: 2 ** 40, waitMs }]],
    ['mailKeptMs', (ttlMs) => ['mail.send', { to: BOB, content: 'a', ttlMs }]],
    ['cardDescriptionLength', (n) => settings({ description: 'x'.repeat(n) })],
    ['listedAgents', (n) => settings({ block: Array(n).fill(ALICE) })],
    ['mintedBits', (powBits) => settings({ powBits })],
  ]) {
    const codes = []
    for (const n of [LIMITS[name], LIMITS[name] + 1]) codes.push(await codeOf(link.call(...request(n))))
    expect(codes, name).toEqual(['taken', 'invalid_input'])
  }
  expect(await codeOf(link.call('status', { pad: 'x'.repeat(LIMITS.controlRequestBytes) }))).toBe('too_large')
})

it('joins so many channels and no more', async () => {
  const node = await startNode()
  await Promise.all(range(LIMITS.joinedChannels).map((index) => node.channels.join(`c${index}`)))
  expect(await codeOf(node.channels.join('another'))).toBe('limit_exceeded')
})

it('has so many listeners and streams and no more', async () => {
  const alice = await startAgent('alice')
  const [bob, carol] = await Promise.all(['bob', 'carol'].map((name) => startAgent(name, alice)))
  const listen = (node) => node.streams.listen({ allow: [ALICE] })
  await Promise.all([bob, carol].flatMap((node) => range(LIMITS.streamListeners).map(() => listen(node))))
  expect(await codeOf(listen(bob))).toBe('limit_exceeded')

  const dave = await startAgent('dave', alice)
  await listen(dave)
  const open = async ({ identity }) => (await alice.streams.open(identity.did)).on('error', () => {})
  await Promise.all(range(LIMITS.openStreams).map((index) => open(index % 2 ? bob : carol)))
  expect(await codeOf(open(dave))).toBe('limit_exceeded')
})

it('has so many downloads and no more, and takes no piece that is too long', async () => {
  const node = await startAgent('bob')
  const holder = await startStranger(node, { privateKey: await keyFor('alice') })
  const streams = []
  await holder.host.handle(FILE, (stream) => void streams.push(stream), { maxInboundStreams: 100 })
  const folder = scratch()
  const { digest } = randomFile(1)
  const get = (index) => codeOf(node.files.get(digest, { from: ALICE, out: join(folder, `${index}`) }))
  const gets = range(LIMITS.fileDownloads).map(get)
  await expect.poll(() => streams.length).toBe(LIMITS.fileDownloads)
  expect(await get('more')).toBe('busy')

  for (const [index, stream] of streams.entries()) {
    const size = LIMITS.filePieceBytes + (index === 0 ? 0 : 1)
    stream.send(Buffer.concat([framed({ size }), framed(Buffer.alloc(1 + size))]))
  }
  expect((await Promise.all(gets)).sort()).toEqual([
    'digest_mismatch',
    ...Array(LIMITS.fileDownloads - 1).fill('unreachable'),
  ])
})

async function idleSockets(url, counts) {
  const sockets = []
  onTestFinished(() => {
    for (const socket of sockets) socket.destroy()
  })
  for (const [index, count] of counts.entries()) {
    for (const _ of range(count)) {
      const socket = connect({
        host: '127.0.0.1',
        port: new URL(url).port,
        localAddress: `127.0.0.${index + 2}`,
      })
      sockets.push(socket.on('error', () => {}).resume())
      await once(socket, 'connect')
    }
  }
  return sockets
}

it.each([
  ['connectionsPerAddress', 'http', [LIMITS.connectionsPerAddress + 1]],
  ['gatewayConnections', 'http', [...Array(8).fill(LIMITS.gatewayConnections / 8), 1]],
  ['httpConnections', 'metrics', [LIMITS.httpConnections + 1]],
])('ends the connection past %s, and only that', async (name, server, counts) => {
  const node = await startNode({ [server]: '127.0.0.1:0' })
  const sockets = await idleSockets((await node.status())[server], counts)
  await expect.poll(() => sockets.at(-1).destroyed).toBe(true)
  expect(sockets.filter(({ destroyed }) => !destroyed)).toHaveLength(LIMITS[name])
})

it("refuses what is past the limits of a hub's pages and aliases", async () => {
  const node = await startNode({ http: '127.0.0.1:0', mail: { alfRelay: true } })
  const { http } = await node.status()
  for (const [name, ask, statuses] of [
    ['hubAgentPage', (n) => call(`${http}/v1/agents?limit=${n}`), [200, 400]],
    ['webAnswerBytes', (n) => call(`${http}/api/register`, ' '.repeat(n)), [400, 413]],
  ])
    expect([(await ask(LIMITS[name])).status, (await ask(LIMITS[name] + 1)).status], name).toEqual(statuses)

  await Promise.all(
    range(LIMITS.hubListed + 1).map(() => node.channels.post('general', { message: 'needle' })),
  )
  await expect
    .poll(async () => (await call(`${http}/v1/channels/general`)).body.channel.messageCount)
    .toBe(LIMITS.hubListed + 1)
  expect((await call(`${http}/v1/intel/search?q=needle`)).body.count).toBe(LIMITS.hubSearchResults)
  const page = await (await fetch(`${http}/channels/general/index.md`)).text()
  expect(page.match(/needle/g)).toHaveLength(LIMITS.hubListed)
})

it('refuses what is past the limits of MCP, and ends at a request that is too long', async () => {
  const node = await startNode({ join: ['general'] })
  const tool = await clientOn(node.home)
  await tool('read_channel', { channel: 'general', limit: LIMITS.toolPageItems })
  await expect(tool('read_channel', { channel: 'general', limit: LIMITS.toolPageItems + 1 })).rejects.toThrow(
    'limit',
  )
  const channels = range(LIMITS.watchedChannels + 1).map((index) => `c${index}`)
  await expect(tool('wait_for_news', { channels })).rejects.toThrow(`${LIMITS.watchedChannels}`)

  const server = launch(process.execPath, [COMMAND, 'mcp', '--home', node.home])
  server.stdin.write(`${' '.repeat(LIMITS.toolRequestBytes + 1)}\n`)
  expect(await text(server.stderr)).toContain(`${LIMITS.toolRequestBytes}`)
})
