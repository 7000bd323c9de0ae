// Sharing and getting files.

import { appendFileSync, readdirSync, readFileSync, rmSync, utimesSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { expect, it } from 'vitest'
import { digestAt, digestOf, MiB, partialIn, randomFile, UNDER_WAY } from '../../support/files.js'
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

it('says when a shared file has changed or gone, unless a copy is kept', async () => {
  const { alice, file, get } = await shared(1000)
  appendFileSync(file.path, 'a secret')
  await expect(get()).rejects.toMatchObject({ code: 'file_changed' })
  rmSync(file.path)
  await expect(get()).rejects.toMatchObject({ code: 'file_changed' })

  writeFileSync(file.path, file.data)
  await alice.files.share(file.path, { to: BOB, copy: true })
  rmSync(file.path)
  expect(digestAt((await get()).path)).toBe(file.digest)
  await alice.files.unshare(file.digest, { agent: BOB })
  expect(readdirSync(join(alice.home, 'copies'))).toEqual([])
})

it.each([
  ['file_changed', ({ file }) => appendFileSync(file.path, 'a secret')],
  ['not_found', ({ alice, file }) => alice.files.unshare(file.digest)],
])('ends a transfer that is under way with %s', async (code, interfere) => {
  const scene = await shared(16 * MiB, UNDER_WAY + MiB)
  const outcome = scene.get().catch((error) => error)
  await expect.poll(() => partialIn(scene.folder)?.size).toBeGreaterThan(0)
  await interfere(scene)
  scene.proxy.resume()
  expect(await outcome).toMatchObject({ code })
  expect(readdirSync(scene.folder)).not.toContain('out.bin')
})

it('replaces another file only when told to', async () => {
  const { file, folder, out, get } = await shared(1000)
  const onProgress = () => writeFileSync(out, 'mine')
  await expect(get({ onProgress })).rejects.toMatchObject({ code: 'file_exists' })
  await expect(get()).rejects.toMatchObject({ code: 'file_exists' })
  expect(readFileSync(out, 'utf8')).toBe('mine')
  await get({ overwrite: true })
  expect(digestAt(out)).toBe(file.digest)
  expect((await get()).transferred).toBe(0)

  await expect(get({ out: folder, overwrite: true })).rejects.toThrow('is a folder')
  await expect(get({ out: join(folder, 'no/such') })).rejects.toThrow('no such folder')
  await expect(get({ out: `${out}2`, maxBytes: 999 })).rejects.toMatchObject({ code: 'too_large' })
  await expect(get({}, 'sha256:abc')).rejects.toThrow('64 hex digits')
})

it('goes on by itself after the connection drops, and fetches no byte twice', async () => {
  const { proxy, file, folder, out, get } = await shared(16 * MiB, UNDER_WAY + 3 * MiB)
  const getting = get()
  await expect.poll(() => partialIn(folder)?.size).toBeGreaterThan(3 * MiB)
  proxy.cut()
  expect((await getting).transferred).toBe(file.size)
  expect(digestAt(out)).toBe(file.digest)
})

it.each([
  ['spoiled', 'junk'],
  ['too long', Buffer.alloc(3 * MiB)],
])('starts afresh from a part that is %s', async (_, junk) => {
  const { file, folder, out, get } = await shared(2 * MiB)
  const onProgress = () => {
    throw new Error('enough')
  }
  await expect(get({ onProgress })).rejects.toThrow('enough')
  writeFileSync(partialIn(folder).path, junk)
  await Promise.all([get(), get()])
  expect(digestAt(out)).toBe(file.digest)
  expect(readdirSync(folder)).toEqual(['out.bin'])
})

it('keeps shares across a restart, and tells others nothing of them', async () => {
  const { alice, bob, file, folder, get } = await shared(1000)
  const again = await alice.close().then(() => startAgent('alice', bob, { home: alice.home }))
  const carol = await startAgent('carol', again)
  const refusal = (digest) =>
    carol.files
      .get(digest, { from: ALICE, out: join(folder, 'x') })
      .catch(({ code, message }) => [code, message.replace(digest, '')])
  expect((await refusal(file.digest))[0]).toBe('not_found')
  expect(await refusal(file.digest)).toEqual(await refusal(digestOf('never shared')))
  expect(readdirSync(folder)).toEqual([])

  expect((await get()).size).toBe(1000)
  expect(await again.files.list()).toMatchObject([{ digest: file.digest, to: BOB, path: file.path }])
  await again.files.unshare(file.digest.slice(7, 15))
  await expect(get({ out: join(folder, 'y') })).rejects.toMatchObject({ code: 'not_found' })
})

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
