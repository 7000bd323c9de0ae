import { expect, it, onTestFinished, vi } from 'vitest'
import { homeOf, startAgent, startCaller } from '../../support/mail.js'
import { describeVectors } from '../../support/vectors.js'

for (const file of ['alf/messages.json', 'alf/encrypted.json']) {
  describeVectors(file, ({ cases, keys, now }) => {
    // Each case has a node of its own, because many share an id.
    it.each(cases)(
      '$name',
      async ({ wire, policy, reference, strict, inner, owner_sig_valid, hop_signed_texts }) => {
        vi.useFakeTimers({ toFake: ['Date'], now: new Date(now), shouldAdvanceTime: true })
        onTestFinished(() => vi.useRealTimers())
        const signedPayloads = {
          name: 'signed payloads',
          incoming: ({ payload }) =>
            payload.signature ? undefined : { refuse: 'the payload is not signed' },
        }
        const bob = await startAgent('bob', undefined, {
          home: await homeOf('bob', undefined, Buffer.from(keys.bob.seed_hex, 'hex')),
          mail: {
            requireSignature: policy === 'require_message_signature',
            steps: policy === 'require_payload_signature' ? [signedPayloads] : [],
          },
        })
        const caller = await startCaller('carrier')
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
