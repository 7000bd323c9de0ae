import { expect, it } from 'vitest'
import { SigningKey } from '../../../src/protocol/ed25519.js'
import { checkEntry } from '../../../src/protocol/swarmrelay/entry.js'
import { conceal, dmChannel, reveal, vaultChannel } from '../../../src/protocol/swarmrelay/secrecy.js'
import { keyOf, signed } from '../../support/fixtures.js'
import { describeVectors } from '../../support/vectors.js'

const bytes = (hex) => Buffer.from(hex, 'hex')

describeVectors('swarmrelay/encryption.json', ({ agents, dm, vault, invalid, admission }) => {
  const keys = Object.fromEntries(
    agents.map(({ name, seed, x25519Seed }) => [name, new SigningKey(bytes(seed), bytes(x25519Seed))]),
  )
  const agreed = (name, otherKey) => keys[name].dmKey.agree(bytes(otherKey))

  function expectBothWays({ payload, nonce, envelope, decrypted }, key) {
    expect(conceal(payload, key, bytes(nonce))).toEqual({ payload: envelope.payload, nonce })
    expect(reveal(envelope, key)).toEqual({ payload: decrypted })
  }

  it.each(dm)('writes and reads the direct message $name', (vector) => {
    const { from, to, aesKey, channel } = vector
    expect(dmChannel(keys[from].identity.agentId, keys[to].identity.agentId)).toBe(channel)
    expect(agreed(from, keys[to].dmKey.publicKey)).toEqual(bytes(aesKey))
    expectBothWays(vector, agreed(to, keys[from].dmKey.publicKey))
  })

  it.each(vault)('writes and reads the vault post $name', (vector) => {
    expect(vaultChannel(vector.key)).toBe(vector.channel)
    expectBothWays(vector, bytes(vector.key))
  })

  it.each(invalid)(
    'does not open $name',
    ({ key, to, senderEncryptionPublicKey: other, nonce, ciphertext }) => {
      const open = () => reveal({ payload: { ciphertext }, nonce }, key ? bytes(key) : agreed(to, other))
      if (/^0+$/.test(other)) expect(open).toThrow()
      else expect(open()).toBeUndefined()
    },
  )

  it.each(admission)('judges the form $name', ({ fields, encryptionRequired, reason }) => {
    const { envelope, senderPublicKey } = signed(keyOf('alice'))
    const channel = encryptionRequired ? 'dm-a-b' : 'general'
    const verdict = checkEntry({ envelope: { ...envelope, channel, ...fields }, senderPublicKey })
    // The payload is not the one that was signed, so a good form gets as far as the checksum.
    const expected = { invalid_envelope_metadata: 'malformed' }[reason] ?? reason ?? 'checksum_mismatch'
    expect(verdict.reason).toBe(expected)
  })
})
