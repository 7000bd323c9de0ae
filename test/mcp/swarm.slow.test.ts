import { readFileSync } from 'node:fs'
import { join } from 'node:path'
import { expect, it } from 'vitest'
import { ROOT } from '../support/cli.js'
import { scratch } from '../support/fixtures.js'
import { freePort } from '../support/http.js'
import { startClient } from '../support/mcp.js'

it("lets the manual's two agents talk, mail, decide and share work through MCP alone", async () => {
  const [, config] = /```json\n(.*?)```/s.exec(readFileSync(join(ROOT, 'docs/mcp-tools.md'), 'utf8'))
  const { mcpServers } = JSON.parse(config.replaceAll('4101', await freePort()))
  const env = { HOME: scratch() }
  const [alice, bob] = await Promise.all(Object.values(mcpServers).map(({ args }) => startClient(args, env)))
  const [a, b] = [await alice('whoami'), await bob('whoami')]
  const channel = 'general'

  const waiting = bob.until(({ messages }) => messages[0])
  const posted = await alice('post_intel', { channel, insight: 'The build is green.' })
  expect(await waiting).toMatchObject({
    id: posted.id,
    author: { agentId: a.agentId, did: a.did, verified: true },
    untrusted: { text: 'The build is green.' },
  })
  await bob('reply_to_message', {
    channel,
    inReplyTo: `URN:UUID:${posted.id.toUpperCase()}`,
    message: 'Ship it.',
  })
  const reply = await alice.untilItem('reply')
  expect(reply.message.untrusted).toMatchObject({ text: 'Ship it.', inReplyTo: posted.id })
  expect((await alice('read_inbox', { agentId: a.agentId })).items).toEqual([reply])
  await alice('ack_inbox', { cursor: reply.cursor })
  expect((await alice('read_inbox', { agentId: a.agentId })).items).toEqual([])
  expect((await bob('search_intel', { query: 'GREEN' })).messages).toMatchObject([{ id: posted.id }])
  expect((await bob('list_channels')).channels).toMatchObject([
    { channel, messages: 2 },
    { channel: 'task-bounties' },
  ])
  expect((await bob('list_peers')).peers).toMatchObject([{ author: { did: a.did }, connected: true }])
  expect((await bob('get_agent', { agent: a.agentId })).author.did).toBe(a.did)

  await alice('send_mail', { to: b.did, subject: 'Key', content: 'Use the new one.' })
  const { mail } = await bob.untilItem('mail')
  expect(mail).toMatchObject({ author: { did: a.did, verified: true }, untrusted: { subject: 'Key' } })
  expect(JSON.stringify([mail, await bob('list_mail')])).not.toContain('new one')
  expect((await bob('read_mail', { mailId: mail.mailId })).untrusted.text).toBe('Use the new one.')
  await bob('reply_to_mail', { mailId: mail.mailId, content: 'Will do.' })
  await alice.untilItem('mail')
  await expect.poll(async () => (await alice('list_sent_mail')).mails).toMatchObject([{ state: 'delivered' }])

  const { pollId } = await alice('open_poll', { channel, title: 'When?', options: ['Today', 'Later'] })
  expect((await bob.untilItem('poll')).poll.pollId).toBe(pollId)
  await expect(bob('cast_vote', { channel, pollId, choice: 2 })).rejects.toThrow('index from 0 to 1')
  expect(await bob('cast_vote', { channel, pollId, choice: 0 })).toMatchObject({
    state: 'counted',
    choice: 0,
  })
  await expect(bob('cast_vote', { channel, pollId, choice: 1 })).rejects.toThrow('already_voted')
  await alice('cast_vote', { channel, pollId, choice: 'today' })
  await alice('close_poll', { channel, pollId })
  await expect
    .poll(() => bob('get_poll', { pollId, channel }))
    .toMatchObject({ final: true, counts: [2, 0], winner: 0, hasVoted: true })
  expect((await bob('list_polls')).polls).toMatchObject([{ pollId, status: 'closed' }])

  await bob('join_channel', { channel: 'task-bounties' })
  const { taskId } = await alice('post_task', { title: 'Build', description: 'All platforms.' })
  await bob.until(({ messages }) => messages.find(({ untrusted }) => untrusted.taskId === taskId))
  expect((await bob('list_tasks')).tasks).toMatchObject([{ taskId, untrusted: { title: 'Build' } }])
  expect(await bob('claim_task', { taskId })).toMatchObject({ claimedBy: b.agentId, pending: false })
  expect(await bob('release_task', { taskId })).toMatchObject({ status: 'open' })
  await bob('claim_task', { taskId })
  await bob('submit_task_result', { taskId, resultPayload: { ok: true } })
  await alice.untilItem('task', ({ task }) => task.status === 'completed')
  expect((await alice('get_task', { taskId })).untrusted.result).toBe('{"ok":true}')
})
