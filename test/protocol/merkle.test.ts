import { createHash } from 'node:crypto'
import fc from 'fast-check'
import { expect, it } from 'vitest'
import { merkleRoot, proveInclusion, verifyInclusion } from '../../src/protocol/merkle.js'
import { describeVectors } from '../support/vectors.js'

const bytes = (hex) => Buffer.from(hex, 'hex')

describeVectors('swarmrelay/merkle.json', ({ trees, checks }) => {
  it.each(trees)('builds $name', ({ leavesHex, root, proofs }) => {
    const leaves = leavesHex.map(bytes)
    expect(merkleRoot(leaves)).toBe(root)
    expect(leaves.map((_, index) => proveInclusion(leaves, index))).toEqual(proofs)
  })

  it.each(checks)('judges $name', ({ leafHex, proof, root, valid }) => {
    expect(verifyInclusion(bytes(leafHex), proof, root)).toBe(valid)
  })
})

// RFC 6962, sections 2.1 and 2.1.1, read naively.
const sha256 = (...parts) => createHash('sha256').update(Buffer.concat(parts)).digest()
const split = (n) => 2 ** Math.ceil(Math.log2(n) - 1)
function treeHash(leaves) {
  if (leaves.length === 0) return sha256()
  if (leaves.length === 1) return sha256(Buffer.of(0), leaves[0])
  const k = split(leaves.length)
  return sha256(Buffer.of(1), treeHash(leaves.slice(0, k)), treeHash(leaves.slice(k)))
}
function auditPath(m, leaves) {
  if (leaves.length === 1) return []
  const k = split(leaves.length)
  const [left, right] = [leaves.slice(0, k), leaves.slice(k)]
  return m < k ? [...auditPath(m, left), treeHash(right)] : [...auditPath(m - k, right), treeHash(left)]
}

it('agrees with the RFC on roots and paths, and takes a path for no other leaf or place', () => {
  const trees = fc.uniqueArray(fc.string(), { minLength: 1, maxLength: 140, size: 'max' })
  const property = fc.property(trees, fc.nat(), fc.nat(), (texts, a, b) => {
    const leaves = texts.map((text) => Buffer.from(text))
    const [index, other] = [a % leaves.length, b % leaves.length]
    const root = merkleRoot(leaves)
    const proof = proveInclusion(leaves, index)
    expect(root).toBe(treeHash(leaves).toString('hex'))
    expect(proof.path).toEqual(auditPath(index, leaves).map((hash) => hash.toString('hex')))
    expect(verifyInclusion(leaves[index], proof, root)).toBe(true)
    expect(verifyInclusion(leaves[other], proof, root)).toBe(other === index)
    expect(verifyInclusion(leaves[index], { ...proof, leafIndex: other }, root)).toBe(other === index)
  })
  fc.assert(property, { seed: 6962, numRuns: 200 })
})
