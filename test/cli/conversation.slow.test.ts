import { expect, it } from 'vitest'
import { cliOn } from '../support/cli.js'
import { clientOn, rawClientOn } from '../support/mcp.js'
import { startNode } from '../support/nodes.js'

it('reads a channel without its ballots and receipts, unless a flag or a program asks for them', async () => {
  const { home, channels, polls } = await startNode()
  await channels.post('general', { message: 'First' })
  await channels.post('general', { message: 'Second' })
  const { pollId } = await polls.open('general', { title: 'Lunch?', options: ['a', 'b'], revote: 'latest' })
  for (const option of ['a', 'b', 'a']) await polls.vote(pollId, option, { waitMs: 60_000 })
  const cli = cliOn(home)
  const read = async (...flags) =>
    (await cli('read', 'general', ...flags)).stdout.match(/First|Second|Lunch|\bvote$|receipts/gm)
  expect(await read()).toEqual(['First', 'Second', 'Lunch'])
  expect(await read('--limit', '2')).toEqual(['Second', 'Lunch'])
  expect(await read('--after', '1', '--limit', '1')).toEqual(['Second'])
  expect(await read('--all')).toEqual(expect.arrayContaining(['First', 'vote', 'receipts']))
  expect((await cli.json('read', 'general')).out).toHaveLength((await channels.read('general')).length)
})

it('lets a client on a home finish and give back its work once its budget is spent', async () => {
  const call = await clientOn((await startNode()).home, '--sends-per-hour', '1')
  const { taskId } = await call('post_task', { title: 'Work', description: 'Any' })
  await expect(call('post_intel', { channel: 'general', insight: 'More' })).rejects.toThrow('budget_spent')
  for (const tool of ['claim_task', 'release_task', 'claim_task']) await call(tool, { taskId })
  expect(await call('submit_task_result', { taskId, resultPayload: 1 })).toMatchObject({
    status: 'completed',
  })
})

it('wakes a client on a home for its inbox', async () => {
  const { home, mail, identity } = await startNode()
  const { ask, send, notifications } = rawClientOn(home, '--wake')
  const { result } = await ask('initialize', '{"protocolVersion":"2026-07-28","capabilities":{}}')
  expect(result).toMatchObject({
    protocolVersion: '2025-11-25',
    capabilities: { experimental: { 'claude/channel': {} } },
  })
  void send(null, '{"jsonrpc":"2.0","method":"notifications/initialized"}')
  await mail.send(identity.did, 'A secret')
  await expect
    .poll(() => notifications)
    .toMatchObject([{ params: { content: 'New in your Rookery inbox: 1. Call wait_for_news.' } }])
  expect(await mail.list({ unread: true })).toHaveLength(1)
})
