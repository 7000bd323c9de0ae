import { join } from 'node:path'
import { buffer, text } from 'node:stream/consumers'
import { expect, it } from 'vitest'
import { LIMITS } from '../../../src/protocol/limits.js'
import { digestAt, digestOf, MiB, randomFile } from '../../support/files.js'
import { scratch } from '../../support/fixtures.js'
import { didOf, startAgent } from '../../support/mail.js'

const [ALICE, BOB] = ['alice', 'bob'].map(didOf)

it('carries a shared file', async () => {
  const alice = await startAgent('alice')
  const bob = await startAgent('bob', alice)
  const { path, digest, size } = randomFile(2 * MiB + 1)
  await alice.files.share(path, { to: BOB })
  const out = join(scratch(), 'out.bin')
  expect(await bob.files.get(digest, { from: ALICE, out })).toEqual({
    digest,
    size,
    path: out,
    transferred: size,
  })
  expect(digestAt(out)).toBe(digest)
})

async function streamBetween(alice, bob) {
  const listener = await bob.streams.listen({ allow: [ALICE] })
  const ends = await Promise.all([alice.streams.open(BOB), listener.accept()])
  await listener.close()
  return ends
}

it('carries a stream both ways', async () => {
  const alice = await startAgent('alice')
  const [near, far] = await streamBetween(alice, await startAgent('bob', alice))
  const { data, digest } = randomFile(2 * LIMITS.streamWindowBytes)
  near.end(data)
  far.end(digestOf(await buffer(far)))
  expect(await text(near)).toBe(digest)
})
