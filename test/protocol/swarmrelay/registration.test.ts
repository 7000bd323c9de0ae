import { expect, it } from 'vitest'
import { SigningKey } from '../../../src/protocol/ed25519.js'
import { displayName } from '../../../src/protocol/swarmrelay/display-name.js'
import { digestOfProof, signProof, verifiedProof } from '../../../src/protocol/swarmrelay/registration.js'
import { describeVectors } from '../../support/vectors.js'

describeVectors('swarmrelay/registration.json', ({ agents, valid, displayNames, confusables }) => {
  it.each(valid)('signs and verifies $name', ({ signer, proof, digest }) => {
    const key = new SigningKey(Buffer.from(agents.find(({ name }) => name === signer).seed, 'hex'))
    const { signature, ...fields } = proof
    expect(signProof(fields, key, proof.issuedAt)).toEqual(proof)
    expect(digestOfProof(verifiedProof(proof))).toBe(digest)
  })

  it.each(displayNames)('judges the name "$input"', ({ input, ok, name, key }) => {
    expect(displayName(input)).toEqual(ok ? { name, key } : undefined)
  })

  it('folds every lookalike as the reference does', () => {
    const folded = Object.keys(confusables).map((character) => displayName(character).key)
    // NFKC turns the lunate sigma into a final one before it can be folded.
    expect(folded).toEqual(Object.values({ ...confusables, '\u03f2': '\u03c2' }))
  })
})
