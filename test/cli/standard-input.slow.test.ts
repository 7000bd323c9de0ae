import { join } from 'node:path'
import { expect, it } from 'vitest'
import { cliOn } from '../support/cli.js'
import { payloadsOf, scratch } from '../support/fixtures.js'
import { startNode } from '../support/nodes.js'

const LINES = 'one\ntwo\n'
const TEXT = 'one\ntwo'

it('reads a post from standard input, less the line breaks at its end', async () => {
  const node = await startNode()
  const cli = cliOn(node.home)
  for (const input of [LINES, '\ufeffone\r\ntwo\r\n', '  語\n\n', '-\n'])
    await cli.feed(input, 'post', 'general', '-')
  await cli.feed('{\n  "a": [1]\n}\n', 'post', 'general', '--payload', '-')
  expect(payloadsOf(await node.channels.read('general'))).toEqual([
    { message: TEXT },
    { message: TEXT },
    { message: '  語' },
    { message: '-' },
    { a: [1] },
  ])
  expect((await cli.feed('two\n', 'search', 'one', '-')).out).toHaveLength(2)
  expect((await cli('post', '--help')).stdout).toContain('echo - | rookery')
})

it('reads the text of mail, groups, direct messages, vaults and cards', async () => {
  const node = await startNode()
  const other = await startNode({ peers: node.addresses })
  const cli = cliOn(node.home)
  const key = join(scratch(), 'vault.key')
  await node.groups.create('plans')
  await cli('vault', 'new', key)

  await cli.feed(LINES, 'mail', 'send', other.identity.did, '-', '--wait', '60s')
  const [mail] = await other.mail.list()
  await cliOn(other.home).feed('Re\n', 'mail', 'reply', mail.id, 'yes', '--subject', '-', '--wait', '60s')
  expect([mail, ...(await node.mail.list())]).toMatchObject([
    { content: TEXT },
    { subject: 'Re', content: 'yes' },
  ])
  expect((await cli.feed(LINES, 'group', 'post', 'plans', '-')).value.content).toBe(TEXT)
  expect((await cli.feed(LINES, 'dm', 'send', other.identity.did, '-')).value.payload).toEqual({
    message: TEXT,
  })
  expect((await cli.feed(LINES, 'vault', 'post', key, '-')).value.payload).toEqual({ message: TEXT })
  expect((await cli.feed('Indexes\n', 'card', '--description', '-')).value.card.description).toBe('Indexes')
  expect((await cli.feed('{"powBits":3}', 'mail', 'settings', '-')).value.powBits).toBe(3)
})

it('reads the text of polls and tasks, and a result', async () => {
  const node = await startNode()
  const cli = cliOn(node.home)
  const poll = await cli.feed('no\n', 'poll', 'open', 'general', 'Ship?', '--option', 'yes', '--option', '-')
  await cli.feed('no\n', 'poll', 'vote', poll.value.pollId, '-', '--wait', '60s')
  expect(await node.polls.tally(poll.value.pollId)).toMatchObject({ options: ['yes', 'no'], counts: [0, 1] })

  const { value: task } = await cli.feed('Build\n', 'task', 'create', 'general', '-', '--description', 'All')
  await node.tasks.claim(task.id, { waitMs: 60_000 })
  const done = await cli.feed('{"ok":true}\n', 'task', 'submit', task.id, '--result', '-', '--wait', '60s')
  expect(done.value).toMatchObject({ title: 'Build', resultPayload: { ok: true } })
})

it('refuses input that is empty, not UTF-8, inexact, too long or wanted twice', async () => {
  const cli = cliOn()
  for (const [input, args, cause] of [
    ['\n', ['post', 'general', '-'], 'which is empty'],
    [Buffer.from('café', 'latin1'), ['post', 'general', '-'], 'not UTF-8'],
    ['{"a":1,"a":2}', ['post', 'general', '--payload', '-'], '"a" twice'],
    [Buffer.alloc(25_000_001, 'a'), ['post', 'general', '-'], 'more than 25000000 bytes'],
    [LINES, ['mail', 'send', 'bob', '-', '--attach', '-'], 'Only one argument'],
    [LINES, ['vault', 'post', '-', '-'], 'Only one argument'],
  ]) {
    expect(await cli.feed(input, ...args)).toMatchObject({
      status: 1,
      error: { message: expect.stringContaining(cause) },
    })
  }
})
