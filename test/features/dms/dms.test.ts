import { expect, it } from 'vitest'
import { conceal, dmChannel } from '../../../src/protocol/swarmrelay/secrecy.js'
import { keyOf, signed } from '../../support/fixtures.js'
import { eventually, startNode } from '../../support/simulated.js'
import { everythingOn, startAgent } from '../../support/simulated-mail.js'

const saidIn = async (reading) => (await reading).map(({ payload }) => payload)
const sharedBy = (name, otherKey) => keyOf(name).dmKey.agree(Buffer.from(otherKey, 'hex'))
const sealed = (payload, key) => ({ type: 'e2ee_blob', encrypted: true, ...conceal(payload, key) })

it('exchanges direct messages on the mesh, and stores only ciphertext', async () => {
  const alice = await startAgent('alice')
  const bob = await startAgent('bob', alice)
  await alice.dms.send(bob.identity.did, { message: 'at the old oak' })
  await eventually(() => saidIn(bob.dms.read(alice.identity.did))).toEqual([{ message: 'at the old oak' }])
  await bob.dms.send(alice.identity.agentId, 'agreed')
  await eventually(() => saidIn(alice.dms.read(bob.identity.agentId, { after: 1 }))).toEqual(['agreed'])
  expect(await bob.dms.list()).toMatchObject([{ agentId: alice.identity.agentId, count: 2 }])
  await bob.close()
  expect(await everythingOn(bob.machine)).not.toContain('old oak')
})

it('never writes to a key that nobody signed, and leaves out what a third agent wrote', async () => {
  const alice = await startAgent('alice')
  const [bob, own] = [keyOf('bob'), keyOf('alice').dmKey.publicKey]
  const { agentId } = bob.identity
  const entryBy = (name) =>
    signed(keyOf(name), {
      channel: dmChannel(agentId, alice.identity.agentId),
      ...sealed(name, sharedBy(name, own)),
      ephemeralPublicKey: keyOf(name).dmKey.publicKey,
    })
  await alice.channels.import([entryBy('bob'), entryBy('eve')])
  expect(await alice.dms.read(agentId)).toMatchObject([{ payload: 'bob', unsignedKey: bob.dmKey.publicKey }])
  await expect(alice.dms.send(agentId, 'x')).rejects.toMatchObject({ code: 'not_found' })
  await expect(alice.dms.send(agentId, 'x', { key: '0'.repeat(64) })).rejects.toMatchObject({
    code: 'invalid_key',
  })
  await alice.dms.send(agentId, 'x', { key: bob.dmKey.publicKey })
  expect(await saidIn(alice.dms.read(agentId))).toEqual(['bob', 'x'])
})

it('takes a name that only looks like a private one', async () => {
  const node = await startNode()
  for (const channel of ['group-chat', 'sec_notes', 'sec-research'])
    expect((await node.channels.post(channel, 'hello')).storedSeq).toBe(1)
})
