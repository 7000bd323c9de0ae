import { execFileSync } from 'node:child_process'
import { once } from 'node:events'
import { readFileSync } from 'node:fs'
import { connect } from 'node:net'
import { join } from 'node:path'
import { pipeline } from 'node:stream'
import { createServer } from 'node:tls'
import { webSockets } from '@libp2p/websockets'
import { expect, it, onTestFinished, vi } from 'vitest'
import { WebSocket } from 'ws'
import { portOf } from '../../src/mesh/addresses.js'
import { cliOn } from '../support/cli.js'
import { scratch } from '../support/fixtures.js'
import { startNode } from '../support/nodes.js'
import { StockPeer } from '../support/stock-peer.js'

const listen = ['/ip4/127.0.0.1/tcp/0/ws']

it("dials libp2p's own transport, and is dialled by it", async () => {
  vi.stubGlobal('WebSocket', WebSocket)
  onTestFinished(() => vi.unstubAllGlobals())
  const stock = await StockPeer.start('general', () => {}, {
    transports: [webSockets()],
    addresses: { listen },
  })
  onTestFinished(() => stock.stop())
  const [dialler, listener] = [
    await startNode({ join: ['general'] }),
    await startNode({ listen, join: ['general'] }),
  ]
  await dialler.peers.connect(stock.node.getMultiaddrs()[0].toString())
  await stock.dial(listener.addresses[0])
  for (const node of [dialler, listener])
    await expect.poll(async () => (await node.channels.list())[0].peers).toBe(1)
})

it('turns away a web page and a broken frame, and serves on', async () => {
  const node = await startNode({ listen })
  const origin = `127.0.0.1:${portOf(node.addresses[0])}`
  expect((await fetch(`http://${origin}`)).status).toBe(426)
  const socket = new WebSocket(`ws://${origin}`)
  await once(socket, 'open')
  socket.send('unmasked', { mask: false })
  await once(socket, 'close')
  expect(await (await startNode()).peers.connect(node.addresses[0])).toMatchObject({ connected: true })
})

it('dials through a TLS proxy, if it trusts the certificate', async () => {
  const [key, cert] = [join(scratch(), 'key.pem'), join(scratch(), 'cert.pem')]
  const request = 'req -x509 -newkey ed25519 -nodes -subj /CN=proxy -addext subjectAltName=IP:127.0.0.1'
  execFileSync('openssl', [...request.split(' '), '-keyout', key, '-out', cert], { stdio: 'ignore' })
  const node = await startNode({ listen })
  const proxy = createServer({ key: readFileSync(key), cert: readFileSync(cert) }, (socket) =>
    pipeline(socket, connect(portOf(node.addresses[0]), '127.0.0.1'), socket, () => {}),
  ).listen(0, '127.0.0.1')
  onTestFinished(() => proxy.close())
  await once(proxy, 'listening')
  const address = `/ip4/127.0.0.1/tcp/${proxy.address().port}`
  await expect((await startNode()).peers.connect(`${address}/wss`)).rejects.toThrow('certificate')

  vi.stubEnv('NODE_EXTRA_CA_CERTS', cert)
  onTestFinished(() => vi.unstubAllEnvs())
  expect((await cliOn().up('--peer', `${address}/tls/ws`)).value.peers).toBe(1)
})
