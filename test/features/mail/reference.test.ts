// The ALF reference runtime's messages, as a node takes them.

import { expect, it, onTestFinished, vi } from 'vitest'
import { SigningKey } from '../../../dist/protocol/ed25519.js'
import * as real from '../../support/mail.js'
import { now, simulation } from '../../support/simulated.js'
import { startCaller } from '../../support/simulated-mail.js'
import { describeVectors } from '../../support/vectors.js'

/** A simulated node cannot write attachments. */
const WITH_FILES = ['every payload field', 'object content and an attachment']

async function startSimulated(seed, date, mail) {
  const machine = simulation().addMachine()
  machine.key = new SigningKey(seed)
  machine.clock.errorMs = date - now()
  return [await machine.start({ mail }), await startCaller('caller')]
}

async function startReal(seed, date, mail) {
  vi.useFakeTimers({ toFake: ['Date'], now: date, shouldAdvanceTime: true })
  onTestFinished(() => vi.useRealTimers())
  const home = await real.homeOf('bob', undefined, seed)
  return [await real.startAgent('bob', undefined, { home, mail }), await real.startCaller('caller')]
}

for (const file of ['alf/messages.json', 'alf/encrypted.json']) {
  describeVectors(file, ({ cases, keys, now: vectorTime }) => {
    // Each case has a node of its own, because many share an id.
    it.each(cases)(
      '$name',
      async ({ name, wire, policy, reference, strict, inner, owner_sig_valid, hop_signed_texts }) => {
        const signedPayloads = {
          name: 'signed payloads',
          incoming: ({ payload }) =>
            payload.signature ? undefined : { refuse: 'the payload is not signed' },
        }
        const mail = {
          requireSignature: policy === 'require_message_signature',
          steps: policy === 'require_payload_signature' ? [signedPayloads] : [],
        }
        const start = WITH_FILES.includes(name) ? startReal : startSimulated
        const [bob, caller] = await start(Buffer.from(keys.bob.seed_hex, 'hex'), new Date(vectorTime), mail)
        const { header } = await caller.talk(bob, [{ op: 'deliver' }, [wire.replaceAll('\n', ' ')]])
        const status = header.results[0]?.status ?? 202
        const mails = await bob.mail.list()

        if (strict) expect(status === 202).toBe(strict.valid)
        else expect(status).toBe(reference.status)
        expect(mails).toHaveLength(status === 202 ? 1 : 0)
        for (const mail of mails) {
          expect(mail).toMatchObject({ verified: reference.message_verified, encrypted: reference.encrypted })
          expect(mail.owner !== null).toBe(owner_sig_valid ?? false)
          if (hop_signed_texts)
            expect(mail.hops).toMatchObject(hop_signed_texts.map(() => ({ verified: true })))
          expect(mail.wrapped.map(({ headerVerified, verified }) => [headerVerified, verified])).toEqual(
            (inner ?? []).map((each) => [each.message_signature_valid, each.payload_signature_valid]),
          )
        }
      },
    )
  })
}
