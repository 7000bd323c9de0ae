import { expect, it } from 'vitest'
import { startSoloTeam } from '../support/commands.js'
import { clientOn } from '../support/mcp.js'

it("works on a team's tasks in every status, in queues that are not channels", async () => {
  const { node, home } = await startSoloTeam()
  const [call, other] = await Promise.all([clientOn(home), clientOn(home)])
  const { id: bare } = await node.tasks.create('ci', { title: 'Bare' })
  expect((await call('get_task', { taskId: bare })).untrusted).toMatchObject({
    description: '',
    result: null,
  })
  await node.tasks.cancel(bare)

  const input = { text: '語'.repeat(20_000) }
  const description = '語'.repeat(6000)
  const { id: taskId } = await node.tasks.create('ci', { title: 'Build', description, input })
  await node.tasks.create('ci', { title: 'Ship', after: [taskId] })
  const statuses = async () => (await call('list_tasks', { status: 'all' })).tasks.map(({ status }) => status)
  expect(await statuses()).toEqual(['waiting', 'open', 'cancelled'])
  let read = ''
  for (let page = { more: true, nextOffset: 0 }; page.more; read += page.untrusted.input)
    page = await call('get_task', { taskId, offset: page.nextOffset })
  expect(JSON.parse(read)).toEqual(input)

  expect(await call('claim_task', { taskId })).toMatchObject({ claimedByName: 'lead', pending: false })
  await expect(other('claim_task', { taskId })).rejects.toThrow('already_claimed')
  await node.tasks.fail(taskId, { error: '語'.repeat(2000) })
  expect(await statuses()).toEqual(['failed', 'failed', 'cancelled'])
  expect((await call('get_task', { taskId })).untrusted.error).toMatch(/^語+…$/)
  await call.untilItem('task', ({ task }) => task.taskId === taskId && task.status === 'failed')

  await call('reopen_task', { taskId })
  await call('claim_task', { taskId })
  await call('submit_task_result', { taskId, resultPayload: 'built' })
  expect((await call('get_task', { taskId })).untrusted.result).toBe('built')
  expect(await call('post_task', { title: 'More', description: 'Any' })).toMatchObject({ status: 'open' })
  expect((await call('list_tasks', { channel: 'ci' })).tasks).toMatchObject([
    { untrusted: { title: 'Ship' } },
  ])
})
