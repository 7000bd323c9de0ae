import { expect, it } from 'vitest'
import { codeOf, lower } from '../../support/limits.js'
import { sleep, startNode } from '../../support/simulated.js'

const titlesFound = async (node, text, limit) =>
  (await node.machine.link.call('tasks.search', { text, limit })).map(({ title }) => title)

it('finds the tasks of a team and of a ledger by their folded words, newest first', async () => {
  const node = await startNode({ join: ['general'] })
  const older = await node.tasks.create('general', { title: 'Café menu', description: 'Print it' })
  await node.tasks.claim(older.id)
  await node.tasks.submit(older.id, 'secret')
  await node.channels.post('general', 'the café is shut')
  await node.team.create('acme', { as: 'lead', yes: true })
  await sleep(1000)
  const ended = await node.tasks.create('ci', { title: 'Build the CAFE', key: 'nightly-7', input: 'secret' })
  await node.tasks.create('docs', { title: 'Review', description: 'The café’s menu' })
  await node.tasks.cancel(ended.id)

  for (const [text, titles] of [
    ['cafe', ['Review', 'Build the CAFE', 'Café menu']],
    ['MENU café', ['Review', 'Café menu']],
    ['nightly', ['Build the CAFE']],
    ['caf* docs', ['Review']],
    ['general print', ['Café menu']],
    [ended.id, ['Build the CAFE']],
    [older.id, ['Café menu']],
    ['secret', []],
    ['create', []],
  ])
    expect(await titlesFound(node, text), text).toEqual(titles)
  expect(await titlesFound(node, 'cafe', 2)).toEqual(['Review', 'Build the CAFE'])
  expect(await codeOf(titlesFound(node, ' ? '))).toBe('invalid_input')
})

it('reads only the newest live tasks, and the last to end', async () => {
  const node = await startNode()
  await node.team.create('acme', { as: 'lead' })
  const tasks = []
  for (const number of [1, 2, 3, 4, 5, 6])
    tasks.push(await node.tasks.create('ci', { title: `Job ${number}` }))
  for (const index of [2, 1, 0]) await node.tasks.cancel(tasks[index].id)
  lower({ listResults: 2 })
  expect(await titlesFound(node, 'job')).toEqual(['Job 6', 'Job 5', 'Job 2', 'Job 1'])
})
