// What the console reads of tasks.
import { expect, it } from 'vitest'
import { inTurn } from '../../support/limits.js'
import { sleep, startNode } from '../../support/simulated.js'

const titlesOf = (tasks) => tasks.map(({ title }) => title)
const numbers = (count) => Array.from({ length: count }, (_, index) => index)

async function startLead(before = async () => {}) {
  const node = await startNode({ join: ['general'] })
  await before(node)
  await node.team.create('acme', { as: 'lead', yes: true })
  const add = (title, options, queue = 'ci') => node.tasks.create(queue, { title, ...options })
  const complete = ({ id }) => node.tasks.claim(id).then(() => node.tasks.submit(id, null))
  return { node, add, complete, call: node.machine.link.call }
}

it('counts every task on the board, and reaches each of them page by page', async () => {
  const { add, complete, call } = await startLead((node) =>
    inTurn(['older', 'old'], (title) => node.tasks.create('general', { title })),
  )
  await add('first')
  await add('second', {}, 'docs')
  await add('urgent', { priority: 1 })
  for (const queue of ['ci', 'docs', 'ci']) await complete(await add(`done in ${queue}`, {}, queue))

  const { columns, queues, hasUncounted } = await call('tasks.board', { limit: 2 })
  expect([queues, hasUncounted]).toEqual([['ci', 'docs', 'general'], false])
  expect(
    columns.flatMap(({ status, count, tasks }) => (count ? [[status, count, ...titlesOf(tasks)]] : [])),
  ).toEqual([
    ['open', 5, 'urgent', 'first'],
    ['completed', 3, 'done in ci', 'done in docs'],
  ])
  const page = async (skip, filter) =>
    titlesOf(await call('tasks.page', { status: 'open', skip, limit: 2, ...filter }))
  expect(await inTurn([0, 2, 4, 6], page)).toEqual([['urgent', 'first'], ['second', 'old'], ['older'], []])
  expect(await page(1, { status: 'completed', channel: 'ci' })).toEqual(['done in ci'])
})

it('gives the tasks that each member holds, and how many were completed in each minute', async () => {
  const { node, add, complete, call } = await startLead()
  for (const [count, pauseMs] of [
    [4, 900_000],
    [3, 150_000],
    [2, 1000],
  ]) {
    await inTurn(numbers(count), async () => complete(await add('done')))
    await sleep(pauseMs)
  }
  await inTurn(numbers(4), async (number) => node.tasks.claim((await add(`held ${number}`, {}, 'docs')).id))

  const { totals, queues, inHand } = await call('tasks.activity', {})
  expect(totals).toMatchObject({ completed: 9, claimed: 4, open: 0, queues: 2 })
  expect(queues.map(({ completedByMinute }) => completedByMinute.join(''))).toEqual([
    '000000000000302',
    '000000000000000',
  ])
  const { count, tasks } = inHand[node.identity.agentId]
  expect([count, titlesOf(tasks)]).toEqual([4, ['held 0', 'held 1', 'held 2']])
})

it('gives a bounded graph around a task and of a queue, and says when it is cut', async () => {
  const { add, call } = await startLead()
  const chain = []
  for (const number of numbers(7))
    chain.push(await add(`${number}`, { after: chain.slice(-1).map(({ id }) => id) }))
  await add('alone')
  const around = await call('tasks.graphAround', { task: chain[3].id })
  expect([titlesOf(around.tasks).join(''), around.isCut]).toEqual(['12345', true])
  expect(around.tasks.slice(0, 2).map(({ after }) => after)).toEqual([[], [chain[1].id]])
  const whole = await call('tasks.graphOfQueue', { channel: 'ci' })
  expect([titlesOf(whole.tasks).join(''), whole.isCut]).toEqual(['0123456', false])

  await Promise.all(numbers(40).map(() => add('next', { after: [chain[6].id] })))
  for (const graph of [
    await call('tasks.graphAround', { task: chain[6].id }),
    await call('tasks.graphOfQueue', { channel: 'ci' }),
  ])
    expect([graph.tasks.length, graph.isCut]).toEqual([30, true])
})
