import { hash } from 'node:crypto'
import { base58 } from '@scure/base'
import { expect, it } from 'vitest'
import { attestationText, inspectAttestation, provenOwnerOf } from '../../../src/protocol/alf/attestation.js'
import { canonicalAlf } from '../../../src/protocol/alf/canonical.js'
import { cardText } from '../../../src/protocol/alf/card.js'
import { agentSeedOf, derive, ownerFromPhrase, seedOfPhrase } from '../../../src/protocol/alf/derivation.js'
import { keyOfDid } from '../../../src/protocol/alf/did.js'
import { decryptPayload, encryptPayload, messageKeyOf } from '../../../src/protocol/alf/encryption.js'
import { withHop } from '../../../src/protocol/alf/hops.js'
import { messageText, parseMessage, payloadText } from '../../../src/protocol/alf/message.js'
import { seal } from '../../../src/protocol/alf/sealing.js'
import { isSignedBy, signText } from '../../../src/protocol/alf/signature.js'
import { parseStrictJson } from '../../../src/protocol/alf/strict-json.js'
import { verifyCard } from '../../../src/protocol/alf/verify-card.js'
import { SigningKey } from '../../../src/protocol/ed25519.js'
import { describeVectors } from '../../support/vectors.js'

const bytes = (text) => Buffer.from(text, 'hex')
const hex = (data) => Buffer.from(data).toString('hex')
const keyIn = ({ seed_hex }) => new SigningKey(bytes(seed_hex))

describeVectors('alf/canonical-json.json', ({ cases }) => {
  it.each(cases)('$name', ({ input, canonical, sha256, strict }) => {
    expect(canonicalAlf(JSON.parse(input))).toBe(canonical)
    expect(hash('sha256', canonical)).toBe(sha256)
    expect('value' in parseStrictJson(input)).toBe(strict?.valid ?? true)
  })
})

describeVectors('alf/identity.json', ({ keys, signatures, invalid_dids, weak_dids, did_key_spec }) => {
  it.each(Object.entries(keys))('derives the DID and X25519 key of %s', (_, key) => {
    expect(keyIn(key).identity).toMatchObject({ did: key.did, publicKey: key.public_key_hex })
    expect(hex(keyOfDid(key.did).agreementKey)).toBe(key.x25519_public_hex)
  })

  it.each(signatures)('signs $text', ({ signer, text, signature }) => {
    expect(signText(keyIn(keys[signer]), text)).toBe(signature)
    expect(isSignedBy(keys[signer].did, text, signature)).toBe(true)
  })

  it.each([...invalid_dids, ...weak_dids])('refuses a DID: $name', ({ did }) => {
    expect(keyOfDid(did)).toBeUndefined()
  })

  it.each(did_key_spec)('agrees with the did:key spec on $did', (key) => {
    expect(keyIn(key).identity.did).toBe(key.did)
    expect(base58.encode(keyOfDid(key.did).agreementKey)).toBe(key.x25519_public_base58)
  })
})

describeVectors('alf/derivation.json', ({ mnemonics, invalid_mnemonics, invalid_paths, slip10_spec }) => {
  it.each(mnemonics)('finds the owner $owner_did', ({ mnemonic, bip39_seed_hex, owner_did, nodes }) => {
    expect(hex(seedOfPhrase(mnemonic))).toBe(bip39_seed_hex)
    expect(ownerFromPhrase(mnemonic).did).toBe(owner_did)
    expect(agentSeedOf(mnemonic, 1)).toBe(nodes.find(({ path }) => path === "m/44'/0'/2'/1'").private_hex)
  })

  it.each([...mnemonics, ...slip10_spec])(
    'derives every node of seed %#',
    ({ seed_hex, bip39_seed_hex, nodes }) => {
      for (const { path, private_hex, chain_code_hex } of nodes) {
        const { key, chainCode } = derive(bytes(seed_hex ?? bip39_seed_hex), path)
        expect([hex(key), hex(chainCode)]).toEqual([private_hex, chain_code_hex])
      }
    },
  )

  it.each(invalid_mnemonics)('refuses the phrase %j', (phrase) => {
    expect(() => seedOfPhrase(phrase)).toThrow(/not a valid phrase/)
  })

  it.each(invalid_paths)('refuses the path %j', (path) => {
    expect(() => derive(Buffer.alloc(16), path)).toThrow(/hardened/)
  })
})

describeVectors('alf/attestations.json', ({ cases, owner_sig, keys, now }) => {
  it.each(cases)('$format: $name', ({ attestation, valid, format, signed_text }) => {
    const inspected = inspectAttestation(attestation, keys.alice.did, Date.parse(now))
    expect(inspected.state === 'valid').toBe(valid)
    if (valid) expect(inspected.format).toBe(format)
    if (valid && signed_text) expect(attestationText(attestation, keys.alice.did)).toBe(signed_text)
  })

  it.each(owner_sig)('owner_sig: $name', ({ agent, owner, owner_sig, valid }) => {
    expect(provenOwnerOf({ from: agent, meta: { owner, owner_sig } })).toBe(valid ? owner : undefined)
  })
})

describeVectors('alf/cards.json', ({ cases, now }) => {
  it.each(cases)('$name', ({ card, reference, strict, signed_text, attested_owner }) => {
    const verdict = verifyCard(card, Date.parse(now))
    expect(verdict.valid).toBe((strict ?? reference).valid)
    if (signed_text && reference.valid) expect(cardText(card)).toBe(signed_text)
    if (attested_owner === undefined) return
    const owner = verdict.attestations.find(({ role, state }) => role === 'owner' && state === 'valid')
    expect(owner?.issuer ?? null).toBe(attested_owner)
  })
})

// Their verdicts are checked on a running node, in test/features/mail/reference.test.ts.
describeVectors('alf/messages.json', ({ cases, keys }) => {
  it.each(cases.filter((each) => each.message_signed_text && each.signer))(
    'signs the same bytes: $name',
    ({ wire, signer, message_signed_text, payload_signed_text }) => {
      const message = JSON.parse(wire)
      expect([messageText(message), payloadText(message.payload)]).toEqual([
        message_signed_text,
        payload_signed_text,
      ])
      expect(JSON.parse(seal(message, 1, keyIn(keys[signer])).wire)).toEqual(message)
    },
  )

  it('signs the same hops', () => {
    const { transit, ...bare } = JSON.parse(cases.find((each) => each.hop_signed_texts).wire)
    const passed = transit.route.reduce(
      (message, { name, timestamp }) =>
        withHop(parseMessage(JSON.stringify(message)), keyIn(keys[name]), name, Date.parse(timestamp))
          .message,
      bare,
    )
    expect(passed.transit).toEqual(transit)
  })
})

describeVectors('alf/encrypted.json', ({ cases, keys }) => {
  it.each(cases.filter((each) => each.iv_hex))('encrypts to the same bytes: $name', (each) => {
    const { payload } = JSON.parse(each.wire)
    const random = bytes(each.ephemeral_private_hex + each.iv_hex)
    expect(decryptPayload(payload, messageKeyOf(payload, keyIn(keys.bob).twin))).toBe(each.plaintext)
    expect(encryptPayload(JSON.parse(each.plaintext), keyOfDid(keys.bob.did).agreementKey, random)).toEqual(
      payload,
    )
  })
})
