import { createCipheriv, hash } from 'node:crypto'
import { expect, it } from 'vitest'
import { SetHash } from '../../../src/protocol/record/set-hash.js'

/** The definition, one sum of 16 bits at a time, on OpenSSL's ChaCha20. */
function naiveDigest(elements) {
  const sums = Buffer.alloc(2048)
  for (const element of elements) {
    const stream = createCipheriv('chacha20', hash('sha256', element, 'buffer'), Buffer.alloc(16)).update(
      Buffer.alloc(2048),
    )
    for (let at = 0; at < 2048; at += 2)
      sums.writeUInt16LE((sums.readUInt16LE(at) + stream.readUInt16LE(at)) % 65_536, at)
  }
  return hash('sha256', sums, 'hex')
}

it('agrees with the definition after additions, removals and being saved', () => {
  const elements = Array.from({ length: 40 }, (_, index) => `row ${index}`)
  const set = new SetHash()
  for (const element of elements) set.add(element)
  const loaded = new SetHash(set.toString())
  for (const element of elements.slice(0, 15)) loaded.remove(element)
  expect([set.digest, loaded.digest]).toEqual([naiveDigest(elements), naiveDigest(elements.slice(15))])
})
