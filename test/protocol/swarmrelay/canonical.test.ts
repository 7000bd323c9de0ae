import fc from 'fast-check'
import { expect, it } from 'vitest'
import { sha256Hex } from '../../../src/protocol/hash.js'
import { parseJson } from '../../../src/protocol/json.js'
import { canonicalJson } from '../../../src/protocol/swarmrelay/canonical.js'
import { describeVectors } from '../../support/vectors.js'

describeVectors('swarmrelay/canonical-json.json', ({ vectors, unparseable }) => {
  it.each(vectors)('spells $name', ({ payloadJson, canonical, sha256 }) => {
    const text = canonicalJson(JSON.parse(payloadJson))
    expect(text).toBe(canonical)
    expect(sha256Hex(text)).toBe(sha256)
  })

  it.each(unparseable)('refuses %j', (text) => {
    expect(parseJson(Buffer.from(text))).toMatchObject({ reason: 'malformed' })
  })
})

it('keeps the value, whatever order its members came in', () => {
  const property = fc.property(fc.dictionary(fc.string(), fc.jsonValue()), (object) => {
    const text = canonicalJson(object)
    expect(canonicalJson(Object.fromEntries(Object.entries(object).reverse()))).toBe(text)
    expect(JSON.parse(text)).toEqual(JSON.parse(JSON.stringify(object)))
  })
  fc.assert(property, { seed: 1 })
})
