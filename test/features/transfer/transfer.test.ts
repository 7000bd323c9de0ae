// One short path through files and through streams, on real nodes.
import { readdirSync, utimesSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { buffer, text } from 'node:stream/consumers'
import { expect, it } from 'vitest'
import { LIMITS } from '../../../src/protocol/limits.js'
import { digestAt, digestOf, MiB, randomFile } from '../../support/files.js'
import { scratch } from '../../support/fixtures.js'
import { didOf, startAgent } from '../../support/mail.js'
import { startProxy } from '../../support/proxy.js'

const [ALICE, BOB] = ['alice', 'bob'].map(didOf)

/** Alice has shared a file with Bob. With `stallAt`, his link to her stalls after that many bytes. */
async function shared(size, stallAt) {
  const alice = await startAgent('alice')
  const proxy = stallAt && (await startProxy(alice.addresses[0], stallAt))
  const bob = await startAgent('bob', proxy ? { addresses: [proxy.address] } : alice)
  const file = randomFile(size)
  await alice.files.share(file.path, { to: BOB })
  const folder = scratch()
  const out = join(folder, 'out.bin')
  const get = (options, digest = file.digest) => bob.files.get(digest, { from: ALICE, out, ...options })
  return { alice, bob, proxy, file, folder, out, get }
}

it.each([0, 1, 5 * MiB + 1])('carries %i bytes, with progress', async (size) => {
  const { file, folder, out, get } = await shared(size)
  const reports = []
  const typed = ` ${file.digest.slice(7).toUpperCase()}\n`
  const got = await get({ onProgress: (progress) => reports.push(progress) }, typed)
  expect(got).toEqual({ digest: file.digest, size, path: out, transferred: size })
  expect(digestAt(out)).toBe(file.digest)
  expect(reports.findLast(({ phase }) => phase === 'receiving')).toEqual(
    size > 0 ? { phase: 'receiving', bytes: size, size } : undefined,
  )
  expect(readdirSync(folder)).toEqual(['out.bin'])
})

it('leaves nothing of a file whose digest is wrong', async () => {
  const { alice, file, folder, get } = await shared(1000)
  utimesSync(file.path, 1, 1)
  await alice.files.share(file.path, { to: BOB })
  writeFileSync(file.path, Buffer.alloc(1000))
  utimesSync(file.path, 1, 1)
  await expect(get()).rejects.toMatchObject({ code: 'digest_mismatch' })
  expect(readdirSync(folder)).toEqual([])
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
