import { readFileSync, statSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { expect, it } from 'vitest'
import { cliOn } from '../support/cli.js'
import { scratch } from '../support/fixtures.js'
import { didOf } from '../support/mail.js'

function saved(name, text) {
  const path = join(scratch(), name)
  writeFileSync(path, text)
  return path
}

async function startPair() {
  const [alice, bob] = [cliOn(), cliOn()]
  const { value: first } = await alice.up()
  const { value: second } = await bob.up('--peer', first.addresses[0])
  return [Object.assign(alice, { did: first.did }), Object.assign(bob, { did: second.did })]
}

it('sends, reads and answers mail, and verifies it and a card from pretty-printed files', async () => {
  const [alice, bob] = await startPair()
  await bob('card', '--handle', 'Bob', '--description', 'Reads mail')
  const { card } = (await alice.json('resolve', bob.did)).value
  expect(card).toMatchObject({ handle: 'bob', description: 'Reads mail' })

  const text = 'red\x1b[31m\x07'
  const sent = await alice.json(
    'mail',
    'send',
    'bob',
    text,
    '--attach',
    saved('a.txt', 'file'),
    '--wait',
    '90s',
  )
  expect(sent).toMatchObject({ status: 0, value: { state: 'delivered' } })
  const { id } = sent.value
  const [mail] = (await bob.json('mail', 'list', '--unread')).out
  expect([mail.content, readFileSync(mail.attachments[0].path, 'utf8')]).toEqual([text, 'file'])
  for (const args of [['list'], ['show', id]]) {
    const { stdout } = await bob('mail', ...args)
    expect([stdout.includes('red'), stdout.includes('\x1b'), stdout.includes('\x07')]).toEqual([
      true,
      false,
      false,
    ])
  }
  expect((await bob.json('mail', 'reply', id, 'thanks', '--wait', '90s')).value.threadId).toBe(id)
  expect((await bob.json('mail', 'ack', '1')).error).toEqual({
    code: 'not_found',
    message: expect.stringContaining('"#1"'),
  })
  expect((await bob.json('mail', 'ack', id)).value.unread).toBe(false)

  const original = (await bob.json('mail', 'show', id, '--original')).value
  const verify = (cli, value) =>
    cli.json('verify', saved('x.json', `\ufeff${JSON.stringify(value, null, 2).replaceAll('\n', '\r\n')}`))
  expect(await verify(bob, original)).toMatchObject({ status: 0, value: { valid: true, from: alice.did } })
  expect(await verify(bob, { ...original, id: 'x' })).toMatchObject({
    status: 2,
    value: { reason: 'bad_signature' },
  })
  expect(await verify(cliOn(), card)).toMatchObject({ status: 0, value: { valid: true, handle: 'bob' } })
  expect(await verify(cliOn(), { ...card, handle: 'eve' })).toMatchObject({ status: 2 })
})

it('fails with the cause of a bounce, a mistyped DID, or a wait that runs out', async () => {
  const [alice, bob] = await startPair()
  await bob('mail', 'settings', JSON.stringify({ block: [alice.did] }))
  const codeOf = async (...args) => (await alice.json('mail', 'send', ...args)).error.code
  expect(await codeOf(bob.did, 'x', '--wait', '90s')).toBe('not_allowed')
  expect(await codeOf(`${bob.did}x`, 'x')).toBe('invalid_did')
  expect(await codeOf(didOf('nobody'), 'x', '--wait', '1s')).toBe('timeout')
  expect((await alice.json('mail', 'outbox')).out.map(({ state }) => state)).toEqual(['failed', 'queued'])
})

it("recovers a wiped agent from its owner's phrase, however that was written down", async () => {
  const phraseFile = join(scratch(), 'phrase')
  const made = await cliOn()('owner', 'new', phraseFile)
  const words = readFileSync(phraseFile, 'utf8').trim().split(' ')
  expect([statSync(phraseFile).mode & 0o777, made.stdout.includes(words.slice(0, 2).join(' '))]).toEqual([
    0o600,
    false,
  ])

  const init = (file, index) => cliOn().json('init', '--phrase-file', file, '--index', index)
  const { did } = (await init(phraseFile, '3')).value
  const copied = saved(
    'copy',
    `\ufeff${words.map((word, index) => `${index + 1}. ${word.toUpperCase()}`).join('\r\n')}`,
  )
  expect((await init(copied, '3')).value.did).toBe(did)
  expect((await init(phraseFile, '4')).value.did).not.toBe(did)
  const { error } = await init(saved('wrong', words.with(4, 'rookery').join(' ')), '3')
  expect(error.message).toMatch(/word 5 is not/)
})

it('issues an attestation away from the agent, shows it to others, and revokes it', async () => {
  const [alice, bob] = await startPair()
  const phrase = ['--phrase-file', join(scratch(), 'phrase')]
  const owner = (await cliOn().json('owner', 'new', phrase[1])).value.did
  const grant = await cliOn()('attestation', 'issue', alice.did, ...phrase, '--expires', '90d')
  const { id } = (await alice.json('attestation', 'add', saved('grant.json', grant.stdout))).value
  expect((await bob.json('attestation', 'list', alice.did)).out).toMatchObject([
    { id, issuer: owner, state: 'valid' },
  ])

  expect((await bob.json('attestation', 'revoke', id, '--subject', alice.did)).error.code).toBe('invalid_key')
  await bob('attestation', 'revoke', id, '--subject', alice.did, ...phrase)
  await expect.poll(async () => (await alice.json('attestation', 'list')).value.state).toBe('revoked')
})
