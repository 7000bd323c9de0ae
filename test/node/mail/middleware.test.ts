import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { expect, it } from 'vitest'
import { attest, ownerFromPhrase, revoke } from '../../../dist/protocol/index.js'
import { mintStamp } from '../../../src/protocol/alf/hashcash.js'
import { keyOf } from '../../support/fixtures.js'
import {
  contentsOf,
  deliver,
  didOf,
  homeOf,
  letter,
  PHRASE,
  startAgent,
  startCaller,
  untilMailboxes,
  WAIT,
} from '../../support/mail.js'

const [ALICE, BOB] = ['alice', 'bob'].map(didOf)
const owner = ownerFromPhrase(PHRASE)

it("meets a card's demands for a stamp and encryption, even ones made since it last looked", async () => {
  const alice = await startAgent('alice')
  const bob = await startAgent('bob', alice)
  await deliver(alice, BOB, { content: 'before', level: 1 })
  await bob.mail.settings({ powBits: 12, requireEncryption: true })
  const { id, state } = await deliver(alice, BOB, { content: 'after', level: 1 })
  expect(state).toBe('delivered')
  expect((await bob.mail.list()).map(({ encrypted }) => encrypted)).toEqual([false, true])
  expect((await bob.mail.original(id)).meta.pow).toMatch(/^1:12:/)
})

it('stamps a mail and sends it again when it bounces for a card that has changed', async () => {
  const hub = await startAgent('hub')
  const away = await startAgent('bob', hub)
  await untilMailboxes(away, 1)
  await away.close()
  const alice = await startAgent('alice', hub)
  const { id, state } = await alice.mail.send(BOB, 'unstamped', WAIT)
  expect(state).toBe('held')

  const bob = await startAgent('bob', hub, { home: away.dir, mail: { powBits: 8 } })
  expect(await alice.mail.sent(id, WAIT)).toMatchObject({ state: 'delivered' })
  expect(await contentsOf(bob)).toEqual(['unstamped'])
  expect((await bob.mail.original(id)).meta.pow).toMatch(/^1:8:/)
})

it('takes a stamp once, and spends none on a forgery', async () => {
  const bob = await startAgent('bob', undefined, { mail: { powBits: 8 } })
  const meta = { pow: mintStamp({ to: BOB, timestamp: new Date().toISOString(), bits: 8 }, 'salt') }
  const [first, second] = [1, 2].map(() => letter('alice', 'bob', { meta }))
  const forged = second.replace('"1.0"', '"1.1"')
  expect(
    await (await startCaller('alice')).hand(bob, letter('alice', 'bob'), forged, first, second, first),
  ).toEqual(['pow_required', 'bad_signature', null, 'pow_spent', null])
  await bob.close()
  const back = await startAgent('bob', undefined, { home: bob.dir })
  expect(await (await startCaller('alice')).hand(back, second)).toEqual(['pow_spent'])
})

it("leaves mail past the rate in its sender's outbox, and takes it later", async () => {
  const alice = await startAgent('alice')
  const bob = await startAgent('bob', alice, { mail: { ratePerMinute: 1 } })
  await deliver(alice, BOB, 'one')
  const { id } = await alice.mail.send(BOB, 'two')
  await expect.poll(() => alice.mail.sent(id)).toMatchObject({ state: 'queued', reason: 'rate_limited' })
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

it('drops an attestation from the card when it expires', async () => {
  const alice = await startAgent('alice')
  const certifier = { did: didOf('carol'), sign: (bytes) => Buffer.from(keyOf('carol').sign(bytes), 'hex') }
  const expiresAt = new Date(Date.now() + 3000)
  await alice.mail.attestations.add(
    await attest(certifier, { subject: ALICE, role: 'audited', expiresAt, claims: { a: 1 } }),
  )
  await expect.poll(() => alice.mail.attestations.list()).toMatchObject([{ state: 'expired', format: 'v2' }])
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

it("runs the file's steps and then the library's, on the way out and in", async () => {
  const appending = (text) => (message) => ({
    message: { ...message, payload: { ...message.payload, content: message.payload.content + text } },
  })
  const home = await homeOf('bob', { mail: { steps: ['file.mjs'] } })
  writeFileSync(
    join(home, 'file.mjs'),
    `const text = ' file'\nexport default { name: 'file', incoming: ${appending()} }`,
  )
  const picky = {
    name: 'picky',
    incoming({ payload }, { verified }) {
      if (payload.content.includes('crash')) throw new Error('a private detail')
      return verified && !payload.content.includes('spam') ? undefined : { refuse: 'no spam' }
    },
  }
  const alice = await startAgent('alice', undefined, {
    mail: { steps: [{ name: 'out', outgoing: appending(' out') }] },
  })
  const steps = [picky, { name: 'library', incoming: appending(' library') }]
  const bob = await startAgent('bob', alice, { home, mail: { steps } })

  await deliver(alice, BOB, 'hello')
  expect(await deliver(alice, BOB, 'spam')).toMatchObject({
    reason: 'rejected',
    message: expect.stringContaining('no spam'),
  })
  expect((await deliver(alice, BOB, 'crash')).message).toMatch(/the step picky failed$/)
  expect(await contentsOf(bob)).toEqual(['hello out file library'])
})

it('lets nothing but the file change what the owner has locked', async () => {
  const home = await homeOf('bob', { mail: { block: [ALICE], locked: ['Lists', 'encryption', 'resolver'] } })
  const locked = { code: 'locked' }
  for (const mail of [
    { block: [] },
    { steps: [{ name: 'lists', incoming() {} }] },
    { resolver: async () => {} },
  ])
    await expect(startAgent('bob', undefined, { home, mail })).rejects.toMatchObject(locked)

  const bob = await startAgent('bob', undefined, { home })
  await expect(bob.mail.settings({ allow: [ALICE] })).rejects.toMatchObject(locked)
  await expect(bob.mail.settings({ locked: [] })).rejects.toMatchObject({ code: 'invalid_input' })
  await expect(bob.mail.send(ALICE, { content: 'x', level: 1 })).rejects.toMatchObject(locked)
  expect(await bob.mail.settings({ powBits: 4 })).toMatchObject({ powBits: 4, block: [ALICE] })
})
