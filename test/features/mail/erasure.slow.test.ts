import { existsSync, readdirSync, readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { expect, it, onTestFinished, vi } from 'vitest'
import { decryptPayload, messageKeyOf } from '../../../src/protocol/alf/encryption.js'
import { AgreementKey } from '../../../src/protocol/x25519.js'
import { cliOn } from '../../support/cli.js'
import { filesHolding, newSecret } from '../../support/erasure.js'
import { keyOf, scratch } from '../../support/fixtures.js'
import { deliver, didOf, startAgent } from '../../support/mail.js'
import { clientOn } from '../../support/mcp.js'

const DAY_MS = 86_400_000

it('gives a thief of the whole home a deleted level 2 mail, and after the window no level 3 mail', async () => {
  vi.useFakeTimers({ toFake: ['Date'], shouldAdvanceTime: true })
  onTestFinished(() => vi.useRealTimers())
  const alice = await startAgent('alice')
  const bob = await startAgent('bob', alice)
  const secrets = [newSecret(), newSecret()]
  for (const [index, content] of secrets.entries())
    await deliver(alice, didOf('bob'), { content, level: index + 2 })
  const originals = [await bob.mail.original('#1'), await bob.mail.original('#2')]
  const prekeys = join(bob.home, 'prekeys.json')
  const [{ secret: prekey }] = JSON.parse(readFileSync(prekeys, 'utf8'))
  /** Tries the agent's own key, and all that looks like a key in any file, on the ciphertext as it travelled. */
  function stolen() {
    const files = readdirSync(bob.home, { recursive: true, withFileTypes: true }).filter((each) =>
      each.isFile(),
    )
    const text = files.map(({ parentPath, name }) => readFileSync(join(parentPath, name), 'latin1')).join()
    const keys = [...new Set(text.match(/[0-9a-f]{64}/g))].map(
      (hex) => new AgreementKey(Buffer.from(hex, 'hex')),
    )
    return originals.map(({ payload }, index) =>
      [keyOf('bob').twin, ...keys].some((key) =>
        String(decryptPayload(payload, messageKeyOf(payload, key))).includes(secrets[index]),
      ),
    )
  }
  const backup = join(scratch(), 'backup')
  await bob.backup(backup)
  expect(filesHolding(backup, prekey)).toEqual([])
  expect(filesHolding(bob.home, originals[1].transit.messageKey)).not.toEqual([])

  await bob.mail.deleteAll({ from: didOf('alice'), yes: true })
  await Promise.all([alice.close(), bob.close()])
  expect(stolen()).toEqual([true, true])
  for (const days of [1, 8]) {
    vi.setSystemTime(Date.now() + days * DAY_MS + 1000)
    await (await startAgent('bob', undefined, { home: bob.home })).close()
  }
  expect(stolen()).toEqual([true, false])
  for (const gone of [...secrets, prekey, originals[1].transit.messageKey])
    expect(filesHolding(bob.home, gone)).toEqual([])
})

it("erases a mail's text, words and files at both ends, and counts the files toward the quota", async () => {
  const alice = await startAgent('alice')
  const bob = await startAgent('bob', alice)
  const [secret, used] = [newSecret(), async () => (await bob.status()).store.bytes]
  const data = Buffer.from(secret.padEnd(3_000_000))
  const { id } = await deliver(alice, didOf('bob'), {
    subject: secret,
    content: secret,
    attachments: [{ filename: 'a.txt', data }],
  })
  await deliver(alice, didOf('bob'), 'stays')
  const [{ attachments }] = await bob.mail.list({ search: secret })
  await expect(alice.mail.deleteAll({ search: secret })).rejects.toThrow('1 mail (0 received, 1 sent)')
  // The original has the file too, in base64 of base64.
  expect(await used()).toBeGreaterThan(3_000_000 * (1 + 16 / 9))
  for (const node of [alice, bob]) {
    expect(filesHolding(node.home, secret)).not.toEqual([])
    await node.mail.delete(id)
    await expect.poll(() => filesHolding(node.home, secret)).toEqual([])
  }
  expect(existsSync(attachments[0].path)).toBe(false)
  await expect.poll(used).toBeLessThan(1_000_000)
  expect(await bob.mail.list({ from: didOf('alice') })).toMatchObject([{ content: 'stays' }])
})

it('stops sharing the large file of a sent mail that is deleted', async () => {
  const alice = await startAgent('alice')
  const secret = newSecret()
  const attachments = [{ filename: 'big', data: Buffer.from(secret.padEnd(20_000_000)) }]
  const { id } = await alice.mail.send(didOf('bob'), { content: 'Here', attachments })
  expect(await alice.files.list()).toHaveLength(1)
  await alice.mail.delete(id)
  expect([await alice.files.list(), filesHolding(alice.home, secret)]).toEqual([[], []])
})

it('finds, shows and deletes mail from the command line and through MCP', async () => {
  const alice = await startAgent('alice')
  const bob = await startAgent('bob', alice)
  const [cli, call] = [cliOn(bob.home), await clientOn(bob.home)]
  for (const content of ['red apple', 'green apple', 'red wine']) await deliver(alice, didOf('bob'), content)
  const listed = async (...flags) =>
    (await cli.json('mail', 'list', ...flags)).out.map(({ cursor }) => cursor)
  expect(await listed('--search', 'apple', '--from', didOf('alice'))).toEqual([1, 2])
  expect([await listed('--limit', '2'), await listed('--limit', '1', '--after', '1')]).toEqual([[2, 3], [2]])
  expect((await cli('mail', 'list')).stderr).toContain('3 mails unread')
  expect((await cli('mail', 'reply', '#1', 'Thanks', '--level', '3', '--wait', '1m')).stdout).toContain(
    'level 3',
  )
  expect((await cli('mail', 'thread', '#1')).stdout).toMatch(/with forward secrecy.*red apple.*Thanks/s)
  const original = join(scratch(), 'mail.json')
  writeFileSync(original, (await cli('mail', 'show', '#1', '--original')).stdout)
  expect((await cli('verify', original)).status).toBe(0)

  expect(await call('list_mail', { search: 'red', limit: 1 })).toMatchObject({
    mails: [{ level: 3 }],
    more: true,
    unread: 3,
  })
  expect(
    (await call('read_mail_thread', { mailId: 1 })).mails.map(({ untrusted }) => untrusted.text),
  ).toEqual(['red apple', 'Thanks'])
  expect(await cli('mail', 'delete', '--thread', '#1')).toMatchObject({
    status: 1,
    stderr: expect.stringMatching(/2 mails.*--yes/),
  })
  expect((await cli.json('mail', 'delete', '--thread', '#1', '--yes')).value).toEqual({
    received: 1,
    sent: 1,
  })
  await expect(call('delete_mail', { search: 'apple' })).rejects.toThrow('needs_consent')
  expect(await call('delete_mail', { mailId: 2 })).toMatchObject({ received: 1 })
  expect((await cli('mail', 'count', '--unread')).stdout).toBe('1\n')
  expect((await cli('mail', 'delete', '--search', 'a', '--search', 'b')).stderr).toContain('only once')
  expect((await cli.json('mail', 'settings', '--keep', '1ms')).error.code).toBe('needs_consent')
  expect((await cli.json('mail', 'settings', '--keep', '1ms', '--yes')).value.keepMs).toBe(1)
  expect(await listed()).toEqual([])
})
