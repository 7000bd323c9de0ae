// Teams whose members open no port, and teams with a swarm key. `npm run nat` shows the former behind real NAT.
import { join } from 'node:path'
import { expect, it } from 'vitest'
import { createSwarmKey } from '../../../dist/node/home/swarm-key.js'
import { encodeTicket, parseTicket } from '../../../dist/protocol/team/ticket.js'
import { scratch } from '../../support/fixtures.js'
import { codeOf } from '../../support/limits.js'
import { startNode } from '../../support/nodes.js'
import { admit, onlineAt, startTeam, textsIn } from '../../support/real-teams.js'

const HIDDEN = { listen: ['/p2p-circuit'], join: ['general'] }
const loadOf = async (relay) => (await relay.status()).relay
const addressesOf = async (node) => (await node.status()).addresses

it('works through a relay that is no member, which learns nothing, also after restarts', async () => {
  const relay = await startNode({ relay: true, join: ['general'] })
  // Without the relay's peer id, as people write it.
  const options = { ...HIDDEN, peers: [relay.addresses[0].replace(/\/p2p\/.*/, '')] }
  const [alice, bob] = [await startNode(options), await startNode(options)]
  await alice.team.create('acme', { as: 'alice', yes: true })
  await bob.team.join((await alice.team.invite()).ticket, { as: 'bob', yes: true })
  await expect.poll(() => onlineAt(alice)).toEqual(['alice', 'bob'])

  await relay.channels.post('general', 'theirs')
  await alice.close()
  const again = await startNode({ home: alice.home })
  expect(await addressesOf(again)).toEqual([expect.stringContaining('p2p-circuit')])
  await again.channels.post('general', 'ours')
  await expect.poll(() => textsIn(bob)).toEqual(['ours'])
  await bob.kv.put('x', 1)
  expect(await textsIn(relay)).toEqual(['theirs'])
  expect(await bob.status()).toMatchObject({ peers: 1, channels: [{ name: 'general', peers: 1 }] })

  await relay.close()
  const restarted = await startNode({ home: relay.home })
  await expect.poll(() => loadOf(restarted)).toMatchObject({ slots: 2 })
  await bob.kv.put('x', 2, { timeoutMs: 90_000 })
})

it('gives slots at a member’s relay to members alone, and carries a joiner to one of them', async () => {
  const [relay] = await startTeam(['relay'], { relay: true })
  const alice = await admit(relay, await startNode(HIDDEN), 'alice')
  await expect.poll(() => addressesOf(alice)).toHaveLength(1)
  const [circuit] = await addressesOf(alice)

  const stranger = await startNode(HIDDEN)
  await stranger.peers.connect(circuit)
  expect(await loadOf(relay)).toEqual({ slots: 1, circuits: 1 })
  await expect(
    (await startNode()).peers.connect(circuit.replace(/\w+$/, stranger.identity.peerId)),
  ).rejects.toMatchObject({
    code: 'unreachable',
  })

  // The relay is left out of the ticket, so that the circuit is the only way in.
  const ticket = parseTicket((await relay.team.invite()).ticket)
  const contacts = [{ key: alice.identity.publicKey, addresses: [circuit.replace(/\/p2p\/\w+$/, '')] }]
  const bob = await startNode(HIDDEN)
  await bob.team.join(encodeTicket({ ...ticket, contacts }), { as: 'bob' })
  await expect.poll(() => loadOf(relay)).toMatchObject({ slots: 2 })
  await bob.channels.post('general', 'hello')
  await expect.poll(() => textsIn(alice)).toEqual(['hello'])
  expect(await textsIn(stranger)).toEqual([])

  await relay.team.remove('bob')
  await expect.poll(() => codeOf(bob.team.show())).toBe('not_member')
  expect(await loadOf(relay)).toMatchObject({ slots: 1 })
})

it('admits only a joiner that has the swarm key too', async () => {
  const [swarmKey, otherKey] = [join(scratch(), 'swarm.key'), join(scratch(), 'swarm.key')]
  await Promise.all([swarmKey, otherKey].map((path) => createSwarmKey(path)))
  const [alice] = await startTeam(['alice'], { swarmKey })
  const { ticket } = await alice.team.invite()
  const joinWith = async (options) => codeOf((await startNode(options)).team.join(ticket, { as: 'bob' }))
  expect(await joinWith({})).toBe('wrong_swarm_key')
  await expect(
    (await startNode({ swarmKey: otherKey })).team.join(ticket, { as: 'bob' }),
  ).rejects.toMatchObject({ code: 'unreachable', message: expect.stringContaining('another swarm key') })
  expect(await joinWith({ swarmKey })).toBe('taken')
  await expect.poll(() => onlineAt(alice)).toEqual(['alice', 'bob'])
})
