import { readdirSync, rmSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { expect, it, onTestFinished, vi } from 'vitest'
import { Rookery } from '../../../dist/index.js'
import { LIMITS } from '../../../src/protocol/limits.js'
import { digestAt, MiB, randomFile } from '../../support/files.js'
import { deliver, didOf, startAgent } from '../../support/mail.js'

const [ALICE, BOB] = [didOf('alice'), didOf('bob')]
const copiesIn = ({ home }) => readdirSync(join(home, 'copies'))

it('sends what does not fit by reference, and keeps a copy until each mail has been fetched', async () => {
  const alice = await startAgent('alice')
  const bob = await startAgent('bob', alice)
  const [large, small] = [randomFile(15 * MiB), randomFile(100)]
  const mail = { content: 'files', attachments: [{ path: large.path }, { path: small.path, filename: 's' }] }
  const [first, second] = [await deliver(alice, BOB, mail), await deliver(alice, BOB, mail)]
  rmSync(large.path)
  expect((await bob.mail.show(first.id)).attachments).toMatchObject([
    { filename: 'data.bin', state: 'reference', digest: large.digest, size: large.size, path: null },
    { filename: 's', state: 'imported' },
  ])

  for (const { id } of [first, second]) {
    expect(copiesIn(alice)).toHaveLength(1)
    expect(digestAt((await bob.mail.fetch(id)).attachments[0].path)).toBe(large.digest)
  }
  expect(copiesIn(alice)).toEqual([])
  expect(await alice.files.list()).toEqual([])
})

it('takes more data than a request to the node holds, also in a mail to oneself', async () => {
  const alice = await Rookery.connect({ home: (await startAgent('alice')).home })
  onTestFinished(() => alice.close())
  const { data, digest } = randomFile(LIMITS.controlRequestBytes)
  const { id } = await deliver(alice, ALICE, { content: 'x', attachments: [{ filename: 'x', data }] })
  expect(digestAt((await alice.mail.fetch(id)).attachments[0].path)).toBe(digest)
  expect(copiesIn(alice)).toEqual([])
})

it('keeps no copy for a mail that is refused, cannot be sent, or is never fetched', async () => {
  const alice = await startAgent('alice')
  await startAgent('bob', alice, { mail: { block: [ALICE] } })
  const mail = { content: 'x', attachments: [{ path: randomFile(20 * MiB).path }] }
  expect((await deliver(alice, BOB, mail)).state).toBe('failed')
  await expect.poll(() => copiesIn(alice)).toEqual([])
  await expect(alice.mail.send(BOB, { ...mail, route: [BOB] })).rejects.toThrow('names no agent twice')
  await expect(alice.mail.send(didOf('web'), { ...mail, url: 'http://127.0.0.1:1/inbox' })).rejects.toThrow(
    'reached by URL',
  )
  expect(copiesIn(alice)).toEqual([])

  await alice.mail.send(didOf('carol'), mail)
  await alice.close()
  writeFileSync(join(alice.home, 'copies', 'left-by-a-crash.tmp'), '')
  const restarted = await startAgent('alice', undefined, { home: alice.home })
  expect(copiesIn(alice)).toEqual([expect.stringMatching(/^sha256-/)])
  await restarted.close()
  vi.useFakeTimers({ toFake: ['Date'], shouldAdvanceTime: true, now: Date.now() + LIMITS.attachmentKeptMs })
  onTestFinished(() => vi.useRealTimers())
  await startAgent('alice', undefined, { home: alice.home })
  await expect.poll(() => copiesIn(alice)).toEqual([])
})
