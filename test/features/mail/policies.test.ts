// What a recipient can demand of mail, in the simulator.

import { expect, it } from 'vitest'
import { attest, ownerFromPhrase, revoke } from '../../../dist/protocol/index.js'
import { mintStamp } from '../../../src/protocol/alf/hashcash.js'
import { keyOf } from '../../support/fixtures.js'
import { deliver, didOf, letter, PHRASE, WAIT } from '../../support/messages.js'
import { eventually, now, sleep } from '../../support/simulated.js'
import { startAgent, startCaller } from '../../support/simulated-mail.js'

const [ALICE, BOB] = ['alice', 'bob'].map(didOf)

const owner = ownerFromPhrase(PHRASE)

it('takes a stamp once, and spends none on a forgery', async () => {
  const bob = await startAgent('bob', undefined, { mail: { powBits: 8 } })
  const meta = { pow: mintStamp({ to: BOB, timestamp: new Date(now()).toISOString(), bits: 8 }, 'salt') }
  const [first, second] = [1, 2].map(() => letter('alice', 'bob', { meta }))
  const forged = second.replace('"1.0"', '"1.1"')
  expect(
    await (await startCaller('alice')).hand(bob, letter('alice', 'bob'), forged, first, second, first),
  ).toEqual(['pow_required', 'bad_signature', null, 'pow_spent', null])
  await bob.close()
  const back = await startAgent('bob', undefined, { home: bob.home })
  expect(await (await startCaller('alice')).hand(back, second)).toEqual(['pow_spent'])
})

it("leaves mail past the rate in its sender's outbox, and takes it later", async () => {
  const alice = await startAgent('alice')
  const bob = await startAgent('bob', alice, { mail: { ratePerMinute: 1 } })
  await deliver(alice, BOB, 'one')
  const { id } = await alice.mail.send(BOB, 'two')
  await eventually(() => alice.mail.sent(id)).toMatchObject({ state: 'queued', reason: 'rate_limited' })
  await bob.mail.settings({ ratePerMinute: 2 })
  expect(await alice.mail.sent(id, WAIT)).toMatchObject({ state: 'delivered' })
})

it("takes mail from an owner's agent until its attestation is revoked", async () => {
  const alice = await startAgent('alice')
  const bob = await startAgent('bob', alice, { mail: { owners: [owner.did] } })
  expect(await deliver(alice, BOB, 'ownerless')).toMatchObject({ state: 'failed', reason: 'policy_unmet' })

  const elsewhere = { did: owner.did, sign: async (bytes) => owner.sign(bytes) }
  const grant = await attest(elsewhere, { subject: ALICE })
  await expect(bob.mail.attestations.add(grant)).rejects.toThrow(/invalid/)
  await alice.mail.attestations.add(grant)
  await deliver(alice, BOB, 'owned')
  expect(await bob.mail.list()).toMatchObject([{ owner: { did: owner.did, attested: true } }])

  const revocation = await revoke(owner, grant.attestation)
  const forged = { ...revocation, payload: { ...revocation.payload, sent_at: '' } }
  await expect(bob.mail.attestations.revoke(forged)).rejects.toMatchObject({ code: 'invalid_input' })
  const [notice] = await bob.mail.attestations.revoke(revocation)
  await bob.mail.sent(notice.id, WAIT)
  expect(await alice.mail.attestations.list()).toMatchObject([{ state: 'revoked' }])
  expect((await alice.mail.resolve()).card.attestations).toEqual([])

  // The proof on the wire never expires, so an agent can go on showing it.
  await alice.close()
  const kept = letter('alice', 'bob', { meta: { owner: owner.did, owner_sig: grant.ownerSig } })
  expect(await (await startCaller('alice')).hand(bob, kept)).toEqual(['owner_required'])
})

it("refuses a revoked attestation that is still on its subject's card", async () => {
  const alice = await startAgent('alice')
  const grant = await attest(owner, { subject: ALICE })
  await alice.mail.attestations.add(grant)
  const bob = await startAgent('bob', alice, { mail: { owners: [owner.did] } })
  expect(await deliver(alice, BOB, 'owned')).toMatchObject({ state: 'delivered' })
  await alice.close()

  const caller = await startCaller('alice')
  const owned = () => letter('alice', 'bob', { meta: { owner: owner.did, owner_sig: grant.ownerSig } })
  expect(await caller.hand(bob, owned())).toEqual([null])
  await bob.mail.attestations.revoke(await revoke(owner, grant.attestation))
  expect(await caller.hand(bob, owned())).toEqual(['owner_required'])
})

it('counts the rate over the last minute', async () => {
  const bob = await startAgent('bob', undefined, { mail: { ratePerMinute: 1 } })
  const alice = await startCaller('alice')
  const handAfter = async (ms) => {
    await sleep(ms)
    return (await alice.hand(bob, letter('alice', 'bob')))[0]
  }
  expect([await handAfter(0), await handAfter(59_000), await handAfter(2000)]).toEqual([
    null,
    'rate_limited',
    null,
  ])
})

it('drops an attestation from the card when it expires', async () => {
  const alice = await startAgent('alice')
  const certifier = { did: didOf('carol'), sign: (bytes) => Buffer.from(keyOf('carol').sign(bytes), 'hex') }
  const expiresAt = new Date(now() + 3000)
  await alice.mail.attestations.add(
    await attest(certifier, { subject: ALICE, role: 'audited', expiresAt, claims: { a: 1 } }),
  )
  await eventually(() => alice.mail.attestations.list()).toMatchObject([{ state: 'expired', format: 'v2' }])
  await alice.mail.settings({})
  expect((await alice.mail.resolve()).card.attestations).toEqual([])
})

it("flags mail that lacks what its sender's card promises", async () => {
  const alice = await startAgent('alice')
  const bob = await startAgent('bob', alice, { mail: { requireSignature: false } })
  await bob.mail.resolve(ALICE)
  await (await startCaller('mallory')).hand(bob, letter('alice', 'bob', { level: 0 }))
  expect(await bob.mail.list()).toMatchObject([{ brokenPromises: ['signing'] }])
})
