import { once } from 'node:events'
import { readFileSync, rmSync, statSync, writeFileSync } from 'node:fs'
import { createServer } from 'node:http'
import { join } from 'node:path'
import { preSharedKey } from '@libp2p/pnet'
import { expect, it, onTestFinished } from 'vitest'
import { createSwarmKey, readSwarmKey } from '../../src/node/home/swarm-key.js'
import { COMMAND, cliOn, run } from '../support/cli.js'
import { scratch } from '../support/fixtures.js'
import { startNode, untilHolds } from '../support/nodes.js'
import { StockPeer } from '../support/stock-peer.js'

const TCP = '/ip4/127.0.0.1/tcp/0'
const HEX = 'ab'.repeat(32)

async function newKey() {
  const path = join(scratch(), 'swarm.key')
  await createSwarmKey(path)
  return path
}

function fileOf(text) {
  const path = join(scratch(), 'swarm.key')
  writeFileSync(path, text)
  return path
}

it.each([TCP, `${TCP}/ws`])(
  'admits only holders of the key on %s, and tells the others why',
  async (address) => {
    const swarmKey = await newKey()
    const [member, fellow, rival, open] = await Promise.all(
      [swarmKey, swarmKey, await newKey(), false].map((swarmKey) =>
        startNode({ swarmKey, listen: [address], join: ['general'] }),
      ),
    )
    const refusals = [
      [rival, member, 'it holds another swarm key'],
      [open, member, 'this node has no swarm key'],
      [member, open, 'it has no swarm key'],
    ]
    for (const [from, to, cause] of refusals) {
      await expect(from.peers.connect(to.addresses[0])).rejects.toMatchObject({
        code: 'wrong_swarm_key',
        message: expect.stringContaining(cause),
      })
    }
    expect(await member.doctor()).toContainEqual(
      expect.objectContaining({
        check: 'swarm',
        message: expect.stringContaining('another swarm key, or none'),
      }),
    )

    await fellow.peers.connect(member.addresses[0])
    await member.channels.post('general', 'for members')
    await untilHolds(fellow, 1)
    expect((await member.status()).peers).toBe(1)
  },
)

it('does not blame the key for what is no node', async () => {
  const server = createServer().listen(0, '127.0.0.1')
  server.on('clientError', (_, socket) => socket.end('HTTP/1.1 400 Bad Request\r\n\r\n'))
  onTestFinished(() => server.close())
  await once(server, 'listening')
  const member = await startNode({ swarmKey: await newKey() })
  await expect(member.peers.connect(`/ip4/127.0.0.1/tcp/${server.address().port}`)).rejects.toMatchObject({
    code: 'unreachable',
  })
})

it("speaks libp2p's own pnet, with the same file", async () => {
  const swarmKey = await newKey()
  const node = await startNode({ swarmKey, join: ['general'] })
  const connectionProtector = preSharedKey({ psk: readFileSync(swarmKey) })
  const heard = []
  const stock = await StockPeer.start('general', ({ payload }) => heard.push(payload), {
    connectionProtector,
  })
  onTestFinished(() => stock.stop())
  await stock.dial(node.addresses[0])
  await expect.poll(async () => (await node.channels.list())[0].peers).toBe(1)
  const message = 'x'.repeat(100_001)
  await node.channels.post('general', { message })
  await expect.poll(() => heard).toEqual([{ message }])
})

it('makes a key once, remembers it from any folder, never shows it, and stays shut without it', async () => {
  const [cli, cwd] = [cliOn(), scratch()]
  const path = join(cwd, 'swarm.key')
  const made = await cli.json('swarm-key', path)
  expect(statSync(path).mode & 0o777).toBe(0o600)
  expect((await cli.json('swarm-key', path)).error.code).toBe('key_exists')
  const secret = (await readSwarmKey(path)).toString('hex')

  const up = [COMMAND, 'up', '--detach', '--home', cli.home, '--swarm-key', 'swarm.key']
  const first = await run(process.execPath, up, { cwd })
  await cli('down')
  expect(first.stdout).toContain('--swarm-key KEY_FILE')
  const again = await cli.up()
  expect(again.value.swarm).toBe(made.value.swarm)
  await cli('down')
  const kept = ['node.log', 'config.json'].map((name) => readFileSync(join(cli.home, name), 'utf8'))
  expect(JSON.stringify([made, first, again, kept])).not.toContain(secret.slice(0, 12))

  rmSync(path)
  const missing = expect.stringContaining(`Cannot read the swarm key ${path}`)
  expect((await cli.up()).error).toEqual({ code: 'file_error', message: missing })
  expect((await cli.json('doctor')).out).toMatchObject([{ level: 'problem', message: missing }])
  expect((await cli.up('--no-swarm-key')).value).not.toHaveProperty('swarm')
})

it.each([
  `/key/swarm/psk/1.0.0/\n/base16/\n${HEX}`,
  `\ufeff\r\n/key/swarm/psk/1.0.0/ \r\n\r\n/base16/\r\n${HEX.toUpperCase()}\r\n\r\n`,
  `/key/swarm/psk/1.0.0/\n/base16/\n${HEX}`.toUpperCase(),
  `/key/swarm/psk/1.0.0/\n/base64/\n${Buffer.from(HEX, 'hex').toString('base64')}\n`,
])('reads the key in %j', async (text) => {
  expect((await readSwarmKey(fileOf(text))).toString('hex')).toBe(HEX)
})

it.each(['', HEX, `/key/swarm/psk/1.0.0/\n/base16/\n${HEX.slice(1)}`])(
  'refuses %j, unquoted',
  async (text) => {
    await expect(startNode({ swarmKey: fileOf(text) })).rejects.toMatchObject({
      code: 'invalid_key',
      message: expect.not.stringContaining('abab'),
    })
  },
)

it('does not serve MCP for a closed swarm from a node that is open', async () => {
  const swarmKey = join(scratch(), 'swarm.key')
  await createSwarmKey(swarmKey)
  const { status, error } = await cliOn((await startNode()).home).json('mcp', '--swarm-key', swarmKey)
  expect({ status, code: error.code }).toEqual({ status: 1, code: 'wrong_swarm_key' })
})
