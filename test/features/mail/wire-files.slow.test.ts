import { existsSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { setImmediate } from 'node:timers/promises'
import { expect, it } from 'vitest'
import { decryptText } from '../../../src/protocol/alf/cipher.js'
import { Store } from '../../../src/store/store.js'
import { digestAt, MiB, randomFile } from '../../support/files.js'
import { range, scratch } from '../../support/fixtures.js'
import { deliver, didOf, startAgent, untilMailboxes, WAIT } from '../../support/mail.js'

const BOB = didOf('bob')
const folderOf = ({ home }) => join(home, 'attachments', 'outgoing')
const filesOf = (node) => readdirSync(folderOf(node)).map((name) => join(folderOf(node), name))
const mailWith = ({ path }) => ({ content: 'Here.', attachments: [{ path }] })
const digestIn = async (node, id) => digestAt((await node.mail.show(id)).attachments[0].path)

it('sends a large mail from a backup, seals it anew at level 3, and leaves no file behind', async () => {
  const [alice, file, home] = [await startAgent('alice'), randomFile(MiB), join(scratch(), 'backup')]
  const { id, level } = await alice.mail.send(BOB, mailWith(file))
  expect(level).toBe(2)
  await alice.backup(home)
  await alice.close()
  writeFileSync(join(folderOf({ home }), 'left-by-a-crash'), 'x')

  const restored = await startAgent('alice', undefined, { home })
  expect(filesOf(restored)).toHaveLength(1)
  expect((await restored.status()).store.bytes).toBeGreaterThan((16 / 9) * MiB)
  const bob = await startAgent('bob')
  await restored.peers.connect(bob.addresses[0])
  expect(await restored.mail.sent(id, WAIT)).toMatchObject({ state: 'delivered', level: 3 })
  expect(await digestIn(bob, id)).toBe(file.digest)
  await expect.poll(() => filesOf(restored)).toEqual([])
  expect((await restored.status()).store.bytes).toBeLessThan(MiB)
})

it('counts the files toward the quota, and removes that of a mail which is deleted', async () => {
  const alice = await startAgent('alice', undefined, { quota: 3 * MiB })
  const mail = mailWith(randomFile(MiB))
  const { id } = await alice.mail.send(BOB, mail)
  await expect(alice.mail.send(BOB, mail)).rejects.toMatchObject({ code: 'quota_exceeded' })
  expect(filesOf(alice)).toHaveLength(1)
  await alice.mail.delete(id)
  expect(filesOf(alice)).toEqual([])
  expect(await alice.mail.send(BOB, mail)).toMatchObject({ state: 'queued' })
})

it('fails a mail whose file is missing or damaged, and sends the next', async () => {
  const alice = await startAgent('alice')
  const send = () => alice.mail.send(BOB, { ...mailWith(randomFile(MiB)), level: 2 })
  const sent = [await send(), await send()]
  const [missing, damaged] = filesOf(alice)
  rmSync(missing)
  writeFileSync(damaged, readFileSync(damaged).fill('A', 1000, 1100))
  await startAgent('bob', alice)
  for (const { id } of sent)
    expect(await alice.mail.sent(id, WAIT)).toMatchObject({
      state: 'failed',
      message: expect.stringContaining('missing or damaged'),
    })
  expect(await deliver(alice, BOB, 'next')).toMatchObject({ state: 'delivered' })
  expect(filesOf(alice)).toEqual([])
})

it('leaves a large mail at a mailbox, and sends one to itself', async () => {
  const [hub, file] = [await startAgent('carol'), randomFile(MiB)]
  const away = await startAgent('bob', hub, { mail: { mailboxes: [didOf('carol')] } })
  await untilMailboxes(away, 1)
  const alice = await startAgent('alice', hub)
  await alice.mail.resolve(BOB)
  await away.close()
  const { id } = await alice.mail.send(BOB, mailWith(file))
  await expect.poll(async () => (await alice.mail.sent(id)).state).toBe('held')
  await alice.close()
  const bob = await startAgent('bob', hub, { home: away.home })
  await expect.poll(() => digestIn(bob, id)).toBe(file.digest)
  expect(await digestIn(bob, (await deliver(bob, BOB, mailWith(file))).id)).toBe(file.digest)
})

it.each([
  ['without forward secrecy', 2],
  ['with its payload in the clear', 3],
])('sends a large mail that an older node left in the store, %s', async (_, level) => {
  const [alice, file] = [await startAgent('alice'), randomFile(MiB)]
  const { id } = await alice.mail.send(BOB, mailWith(file))
  await alice.close()
  const wire = readFileSync(filesOf(alice)[0], 'utf8')
  const store = await Store.open(join(alice.home, 'store'))
  const { file: _file, own, ...label } = store.records('outgoing').get(id)
  const payload = decryptText(JSON.parse(wire).payload.content, Buffer.from(own.secrecy.messageKey, 'hex'))
  const secrecy = level === 3 ? { isRequired: false } : undefined
  await store.records('outgoing').put(id, { ...label, own: { ...own, secrecy } })
  await store.texts('outgoingWires').put(id, wire)
  if (secrecy) await store.texts('outgoingPayloads').put(id, payload)
  await store.close()

  const bob = await startAgent('bob')
  const upgraded = await startAgent('alice', bob, { home: alice.home })
  expect(await upgraded.mail.sent(id, WAIT)).toMatchObject({ state: 'delivered', level })
  expect(await digestIn(bob, id)).toBe(file.digest)
})

it("shows a custom step each file's base64", async () => {
  const [file, seen] = [randomFile(MiB), []]
  const outgoing = ({ payload }) => void seen.push(payload.attachments[0].data)
  const alice = await startAgent('alice', undefined, { mail: { steps: [{ name: 'look', outgoing }] } })
  const bob = await startAgent('bob', alice)
  expect(await digestIn(bob, (await deliver(alice, BOB, mailWith(file))).id)).toBe(file.digest)
  expect(seen).toEqual([file.data.toString('base64')])
})

it('completes a backup while the files that it is copying are removed', async () => {
  const [alice, home] = [await startAgent('alice'), scratch()]
  mkdirSync(folderOf(alice), { recursive: true })
  for (const index of range(500)) writeFileSync(join(folderOf(alice), `${index}`), 'x')
  const hasCopiedOne = () =>
    readdirSync(home).some((draft) => existsSync(join(folderOf({ home: join(home, draft) }), '0')))
  const backingUp = alice.backup(home)
  while (!hasCopiedOne()) await setImmediate()
  for (const path of filesOf(alice)) rmSync(path)
  await backingUp
  expect(filesOf({ home }).length).toBeLessThan(500)
})

it('lets no small mail overtake a large one to the same agent', async () => {
  const alice = await startAgent('alice')
  const bob = await startAgent('bob', alice)
  await deliver(alice, BOB, 'first')
  const contents = ['x'.repeat(MiB), 'third', 'y'.repeat(MiB), 'fifth']
  await Promise.all(contents.map((content) => alice.mail.send(BOB, { content }, WAIT)))
  const mails = (await bob.mail.list()).toSorted((a, b) => a.cursor - b.cursor)
  expect(mails.map(({ content }) => content.slice(0, 5))).toEqual([
    'first',
    'xxxxx',
    'third',
    'yyyyy',
    'fifth',
  ])
})
