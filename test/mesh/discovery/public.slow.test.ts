import { readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { afterEach, expect, it, vi } from 'vitest'
import { readBootstrapList } from '../../../src/node/home/bootstrap.js'
import { cliOn, ROOT } from '../../support/cli.js'
import { scratch } from '../../support/fixtures.js'
import { everythingIn, untilMailboxes } from '../../support/mail.js'
import { startNode, untilHolds } from '../../support/nodes.js'

afterEach(() => vi.unstubAllEnvs())

function list(text) {
  const path = join(scratch(), 'peers.txt')
  writeFileSync(path, text)
  vi.stubEnv('ROOKERY_BOOTSTRAP', path)
}

async function startStandIn() {
  const standIn = await startNode({ join: ['general'] })
  list(`\ufeff# ours\r\n\r\n ${standIn.addresses[0]} # a stand-in\r\n`)
  return standIn
}

const peerIdsOf = async (node) => (await node.peers.list()).map(({ peerId }) => peerId)

it('joins through the list, warns, and keeps nothing that would lead a later run back', async () => {
  const standIn = await startStandIn()
  const stranger = await startNode({ public: true, join: ['general'] })
  await stranger.channels.post('general', 'from outside')
  const warnings = []
  const node = await startNode({ public: true, join: ['general'], onWarning: (text) => warnings.push(text) })
  expect(warnings).toEqual([expect.stringMatching(/Every channel.*becomes public/)])
  await untilHolds(node, 1)
  await untilMailboxes(node, 2)
  await Promise.all([stranger.close(), standIn.close()])
  await node.close()

  const later = await startNode({ home: node.home })
  expect(await later.peers.list()).toEqual([])
  expect((await later.mail.resolve()).mailboxes).toEqual([])
  await later.close()
  const kept = await everythingIn(node.home)
  for (const { addresses } of [standIn, stranger]) expect(kept).not.toContain(addresses[0])
})

it('dials a listed peer in no other way: not by name, and not by way of a neighbour', async () => {
  const standIn = await startStandIn()
  const [address] = standIn.addresses
  const refusal = { code: 'invalid_input', message: expect.stringContaining('--public') }
  await expect(startNode({ peers: [address] })).rejects.toMatchObject(refusal)
  const neighbour = await startNode({ public: true, mail: { carry: false } })
  // With no port, so that the stand-in cannot be the one who dials.
  const node = await startNode({ peers: neighbour.addresses, listen: ['/p2p-circuit'] })
  await expect(node.peers.connect(address.replace(/\/p2p.*/, ''))).rejects.toMatchObject(refusal)

  await expect.poll(() => node.mail.resolve(standIn.identity.did)).toMatchObject({ addresses: [address] })
  const { id } = await node.mail.send(standIn.identity.did, 'hello')
  await expect.poll(() => node.mail.sent(id)).toMatchObject({ reason: 'unreachable' })
  expect(await peerIdsOf(node)).toEqual([neighbour.identity.peerId])
})

it('does not remember the flag', async () => {
  await startStandIn()
  const cli = cliOn()
  expect(await cli.up('--public')).toMatchObject({ value: { peers: 1 }, err: [{ warning: {} }] })
  expect(readFileSync(join(cli.home, 'config.json'), 'utf8')).not.toContain('public')
})

it('reads the list that it ships, and names what is wrong with another', async () => {
  list(readFileSync(join(ROOT, 'bootstrap/peers.txt')))
  expect(await readBootstrapList()).toEqual([expect.stringMatching(/^\/dns4\/.*\/p2p\/12D3KooW/)])
  list('/ip4/127.0.0.1/tcp/1\n')
  await expect(readBootstrapList()).rejects.toThrow(/peers\.txt: .* must end in \/p2p/)
})
