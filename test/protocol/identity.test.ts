import { inspect } from 'node:util'
import { expect, it } from 'vitest'
import { SigningKey } from '../../src/protocol/ed25519.js'
import { agentIdOf, identityIn, identityOf } from '../../src/protocol/identity.js'
import { parseIdentityFile } from '../../src/protocol/swarmrelay/identity-file.js'
import { messageKey } from '../../src/protocol/swarmrelay/names.js'
import { keyOf, seedOf } from '../support/fixtures.js'
import { describeVectors } from '../support/vectors.js'

const identityFromSeed = (seed) => new SigningKey(Buffer.from(seed, 'hex')).identity

describeVectors('swarmrelay/identity.json', ({ identities, agentIds, messageIds }) => {
  it.each(identities)('derives the names of $name', ({ seed, agentId, peerId, signingPublicKey }) => {
    expect(identityFromSeed(seed)).toMatchObject({ agentId, peerId, publicKey: signingPublicKey })
  })

  it.each(identities)('imports both identity files of $name', ({ seed, x25519Seed, ...file }) => {
    expect(parseIdentityFile(file)).toEqual({ seed, x25519Secret: x25519Seed })
    expect(
      parseIdentityFile({ privateKeyHex: file.signingPrivateKey, publicKeyHex: file.signingPublicKey }),
    ).toEqual({ seed })
  })

  it.each(agentIds)('hashes the text of $publicKey', ({ publicKey, agentId }) => {
    expect(agentIdOf(publicKey.toLowerCase())).toBe(agentId)
  })

  it.each(messageIds)('matches the id $input', ({ input, key }) => {
    expect(messageKey(input)).toBe(key)
  })
})

describeVectors('alf/identity.json', ({ keys, did_key_spec }) => {
  it.each([...Object.values(keys), ...did_key_spec])('derives $did', ({ seed_hex, did }) => {
    expect(identityFromSeed(seed_hex).did).toBe(did)
  })
})

it('recovers an identity from its peer id', () => {
  const { identity } = keyOf('alice')
  expect(identityIn(identity.peerId)).toEqual(identityOf(identity.publicKey))
  expect(identityIn('QmYyQSo1c1Ym7orWxLYvCrM2EmxFTANf8wXmmE7DWjhx5N')).toBeUndefined()
})

it('refuses an identity file whose public key is not that of its secret', () => {
  const privateKeyHex = `302e020100300506032b657004220420${seedOf('alice').toString('hex')}`
  const publicKeyHex = keyOf('bob').identity.publicKey
  expect(() => parseIdentityFile({ privateKeyHex, publicKeyHex })).toThrow('public key does not match')
})

it('shows only public values when a key is logged', () => {
  const key = keyOf('alice')
  expect(JSON.parse(JSON.stringify(key))).toEqual({ identity: key.identity, twin: {}, dmKey: {} })
  expect(inspect(key, { showHidden: true })).not.toContain('Buffer')
})
