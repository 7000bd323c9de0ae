import { mkdirSync, rmSync, symlinkSync, writeFileSync } from 'node:fs'
import { join, relative } from 'node:path'
import { expect, it } from 'vitest'
import { digestAt, MiB, randomFile } from '../support/files.js'
import { scratch } from '../support/fixtures.js'
import { didOf, startAgent } from '../support/mail.js'
import { clientOn } from '../support/mcp.js'
import { startNode } from '../support/nodes.js'

const [ALICE, BOB] = [didOf('alice'), didOf('bob')]

it('shares, attaches and gets files, and writes only among the attachments', async () => {
  const first = await startAgent('alice')
  const second = await startAgent('bob', first)
  const [alice, bob] = await Promise.all([clientOn(first.home), clientOn(second.home)])
  const { digest, size } = randomFile(15 * MiB, join((await alice('list_files')).folder, 'model.bin'))
  expect(await alice('share_file', { name: 'model.bin', to: BOB })).toEqual({ digest, size })
  expect(await alice('list_files')).toMatchObject({ shareable: ['model.bin'], shares: [{ digest, to: BOB }] })

  const { path } = (await bob('get_file', { digest, from: ALICE, filename: '../../key.json' })).untrusted
  expect(relative(second.home, path)).toBe(join('attachments', digest.replace(':', '-'), 'key.json'))
  expect(digestAt(path)).toBe(digest)
  expect(await alice('unshare_file', { digest, agent: BOB })).toEqual({ withdrawn: 1 })

  await alice('send_mail', { to: BOB, content: 'weights', attach: ['model.bin'] })
  await bob.untilItem('mail')
  const [fetched] = (await bob('fetch_attachments', { mailId: '#1' })).untrusted.files
  expect(digestAt(fetched.path)).toBe(digest)
})

it("sends nothing from outside the owner's folder, and never the key", async () => {
  const project = scratch()
  const { home } = await startNode({ home: join(project, 'home') })
  const call = await clientOn(home)
  const { folder } = await call('list_files')
  const refuses = async (name) => {
    await expect(call('share_file', { name, to: BOB })).rejects.toThrow(/^not_allowed/)
    await expect(call('send_mail', { to: BOB, content: 'x', attach: [name] })).rejects.toThrow(/^not_allowed/)
  }
  mkdirSync(join(project, 'docs'))
  for (const name of ['docs/notes.md', '.env']) writeFileSync(join(project, name), name)
  symlinkSync(join(home, 'key.json'), join(folder, 'link'))
  for (const name of ['../key.json', join(home, 'key.json'), 'link', '../../docs/notes.md'])
    await refuses(name)

  rmSync(folder, { recursive: true })
  symlinkSync(project, folder)
  for (const name of ['home/key.json', '.env']) await refuses(name)
  expect((await call('share_file', { name: 'docs/notes.md', to: BOB })).size).toBe(13)
})
