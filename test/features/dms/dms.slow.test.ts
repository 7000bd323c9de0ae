import { readFileSync, statSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { expect, it } from 'vitest'
import { conceal, dmChannel, reveal } from '../../../src/protocol/swarmrelay/secrecy.js'
import { cliOn } from '../../support/cli.js'
import { keyOf, scratch } from '../../support/fixtures.js'
import { startHub, userOf } from '../../support/hub.js'
import { startAgent } from '../../support/mail.js'

const sharedBy = (name, otherKey) => keyOf(name).dmKey.agree(Buffer.from(otherKey, 'hex'))
const sealed = (payload, key) => ({ type: 'e2ee_blob', encrypted: true, ...conceal(payload, key) })

it("writes to a hub's client by the key in its signed profile, and the other way round", async () => {
  const hub = await startHub()
  const alice = await startAgent('alice', hub, { join: ['general'] })
  const ann = await userOf(hub, 'ann')
  const { agentId } = alice.identity
  await alice.channels.post('general', 'here')
  await expect
    .poll(async () => (await ann.ask(`/agents/${agentId}`)).body.agent?.x25519PublicKey)
    .toBeTruthy()
  const key = sharedBy('ann', (await ann.ask(`/agents/${agentId}`)).body.agent.x25519PublicKey)
  const channel = dmChannel(ann.agentId, agentId)

  await ann.post({ channel, ...sealed('hello', key), ephemeralPublicKey: ann.key.dmKey.publicKey })
  await expect
    .poll(() => alice.dms.read(ann.agentId))
    .toEqual([expect.not.objectContaining({ unsignedKey: expect.anything() })])
  await alice.dms.send(ann.agentId, { n: 1 })
  await expect
    .poll(async () => (await ann.read(channel)).map((each) => reveal(each, key).payload))
    .toEqual(['hello', { n: 1 }])
})

it("brings a hub's client a conversation that a mesh agent began", async () => {
  const hub = await startHub()
  const ann = await userOf(hub, 'ann')
  const alice = await startAgent('alice', hub)
  await expect.poll(() => alice.dms.send(ann.agentId, 'first')).toBeTruthy()
  await expect.poll(() => ann.read(dmChannel(ann.agentId, alice.identity.agentId))).toHaveLength(1)
})

it('shares a vault by its key file, however that was saved', async () => {
  const [alice, bob] = [cliOn(), cliOn()]
  await bob.up('--peer', (await alice.up()).value.addresses[0])
  const [file, copy] = ['vault.key', 'copy.key'].map((name) => join(scratch(), name))
  await alice('vault', 'new', file)
  expect(statSync(file).mode & 0o777).toBe(0o600)
  expect((await alice.json('vault', 'new', file)).error.code).toBe('key_exists')
  await alice('vault', 'post', file, 'the plan')

  writeFileSync(copy, `\ufeff${readFileSync(file, 'utf8').trim().toUpperCase()}\r\n\r\n`)
  await expect.poll(async () => (await bob('vault', 'read', copy)).stdout).toContain('the plan')
  writeFileSync(copy, 'not a key')
  expect((await bob.json('vault', 'read', copy)).error.code).toBe('invalid_key')
})
