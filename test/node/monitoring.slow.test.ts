import { appendFileSync, readFileSync, statSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { expect, it } from 'vitest'
import { LIMITS } from '../../src/protocol/limits.js'
import { cliOn, jsonLines } from '../support/cli.js'
import { keyOf, scratch } from '../support/fixtures.js'
import { ask, freePort, serve } from '../support/http.js'
import { startDevnet, startNode } from '../support/nodes.js'

const adviceOf = async (node) => (await node.doctor()).map(({ message }) => message).join('\n')

it('logs events as JSON lines, with no text of a post, and keeps one full log aside', async () => {
  const node = await startNode({ logLevel: 'debug' })
  const path = join(node.home, 'node.log')
  const other = await startNode({ peers: node.addresses })
  await node.channels.post('general', { message: 'private words' })
  expect(jsonLines(readFileSync(path, 'utf8'))).toMatchObject([
    { level: 'info', msg: 'started', agentId: node.identity.agentId, time: expect.stringMatching(/Z$/) },
    { msg: 'peer connected', peerId: other.identity.peerId },
    { level: 'debug', msg: 'entries stored', channel: 'general', added: 1 },
  ])
  expect(readFileSync(path, 'utf8')).not.toContain('private')
  appendFileSync(path, '\n'.repeat(LIMITS.logBytes))
  await node.close()
  expect(statSync(`${path}.1`).size).toBeGreaterThan(LIMITS.logBytes)
  expect(statSync(path).size).toBeLessThan(1000)
})

it('serves metrics where it is told, remembers that, and escapes a label', async () => {
  const cli = cliOn()
  const { metrics } = (await cli.up('--metrics', '0')).value
  await cli('post', 'a"b\\', 'hello')
  const { headers, body } = await ask(metrics)
  expect(headers['content-type']).toContain('version=0.0.4')
  expect(body).toContain('rookery_channel_entries{channel="a\\"b\\\\"} 1\n')
  expect((await cli('metrics')).stdout).toContain('\nrookery_peers_connected 0\n')
  expect((await ask(metrics, { host: 'rebound.example' })).status).toBe(403)
  await cli('down')
  expect((await cli.up()).value.metrics).toMatch(/^http:\/\/127.0.0.1:\d+\/metrics$/)
  await cli('down')
  expect((await cli.up('--no-metrics')).value.metrics).toBeUndefined()
})

it('does not start, or remember the setting, if the port of its metrics is taken', async () => {
  const home = scratch()
  const { port } = new URL(await serve(() => {}))
  await expect(startNode({ home, metrics: port })).rejects.toMatchObject({ code: 'listen_failed' })
  expect((await (await startNode({ home })).status()).metrics).toBeUndefined()
})

it('has the doctor name the cause of having no peers, and its remedy', async () => {
  const other = await startNode()
  expect(await adviceOf(other)).toContain('dials nobody unasked')
  const web = new URL(await serve(() => {})).port
  for (const [address, advice] of [
    [
      `/ip4/127.0.0.1/tcp/${await freePort()}`,
      /nothing is listening there. Start that node.*means this machine/,
    ],
    [other.addresses[0].replace(other.identity.peerId, keyOf('eve').identity.peerId), /Its key has changed/],
    [`/ip4/127.0.0.1/tcp/${web}`, /is not a (?:libp2p )?node/],
  ]) {
    const node = await startNode({ peers: [address] })
    await expect.poll(() => adviceOf(node)).toMatch(advice)
  }
  const network = await startDevnet({ size: 2 })
  await network.partition()
  await expect.poll(() => adviceOf(network.node(1))).toContain('across a partition')
})

it('has the doctor name an invalid config.json, whether or not a node runs', async () => {
  const node = await startNode()
  const cli = cliOn(node.home)
  const finding = { check: 'config', level: 'problem', message: expect.stringMatching(/config\.json.*lan/) }
  writeFileSync(join(node.home, 'config.json'), '{"lan":"maybe"}')
  expect((await cli.json('doctor')).out.slice(0, 2)).toMatchObject([finding, { check: 'key' }])
  await node.close()
  expect(await cli.json('doctor')).toMatchObject({ status: 1, out: [finding] })
  expect((await cliOn().json('doctor')).error.code).toBe('not_running')
})
