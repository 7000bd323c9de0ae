// How much a listing of tasks with a ledger reads.
import { expect, it, onTestFinished, vi } from 'vitest'
import { Database } from '../../../dist/store/database.js'
import { EntryTable } from '../../../dist/store/entry-table.js'
import { TagIndex } from '../../../dist/store/tag-index.js'
import { range } from '../../support/fixtures.js'
import { inTurn } from '../../support/limits.js'
import { converged, sleep, startNode, startNodes } from '../../support/simulated.js'

const titlesOf = (tasks) => tasks.map(({ title }) => title)

function spyOn(object, name) {
  const spy = vi.spyOn(object, name)
  onTestFinished(() => spy.mockRestore())
  return spy
}

async function restart(node) {
  await sleep(5000)
  await node.close()
  const again = await startNode({ home: node.home })
  await sleep(5000)
  return again
}

it('reads no other channel to list or show the tasks of one', async () => {
  const walksBeside = async (others) => {
    const first = await startNode()
    await inTurn(range(others), (index) => first.tasks.create(`other-${index}`, { title: 'other' }))
    const [{ id }] = await inTurn(['a', 'b'], (title) => first.tasks.create('work', { title }))
    const node = await restart(first)
    const walks = [spyOn(Database.prototype, 'pages'), spyOn(Database.prototype, 'all')]
    expect(titlesOf(await node.tasks.list({ channel: 'work' }))).toEqual(['b', 'a'])
    await node.tasks.show(id)
    const count = walks.flatMap(({ mock }) => mock.calls).length
    for (const spy of walks) spy.mockRestore()
    await node.close()
    return count
  }
  expect(await walksBeside(10)).toBe(await walksBeside(0))
})

it('reads no completed task to list the open ones, on the ledger or elsewhere, even after a start', async () => {
  const nodes = await startNodes(2)
  const [{ tasks }] = nodes
  await tasks.create('general', { title: 'open' })
  await inTurn(range(6), async () => {
    const { id } = await tasks.create('general', { title: 'done' })
    await tasks.claim(id)
    await tasks.submit(id, 'result')
  })
  await converged(nodes)

  for (const node of await inTurn(nodes, restart)) {
    const reads = spyOn(EntryTable.prototype, 'at')
    expect(titlesOf(await node.tasks.list({ channel: 'general', status: 'open' }))).toEqual(['open'])
    expect(new Set(reads.mock.calls.flat(2))).toEqual(new Set([1]))
    reads.mockRestore()
    expect(await node.tasks.list({ status: 'completed' })).toHaveLength(6)
    expect(await node.tasks.list()).toHaveLength(7)
  }
})

it('lists live tasks again without walking the index, and follows those that come and go', async () => {
  const [{ tasks }] = await startNodes(1)
  const open = async () => titlesOf(await tasks.list({ channel: 'general', status: 'open' })).sort()
  const { id } = await tasks.create('general', { title: 'first' })
  expect(await open()).toEqual(['first'])
  await tasks.create('general', { title: 'second' })
  expect(await open()).toEqual(['first', 'second'])
  await tasks.claim(id)
  await tasks.submit(id, 'result')
  expect(await open()).toEqual(['second'])

  const [walks, reads] = [spyOn(TagIndex.prototype, 'pages'), spyOn(EntryTable.prototype, 'at')]
  expect(await open()).toEqual(['second'])
  expect(walks).not.toHaveBeenCalled()
  expect(new Set(reads.mock.calls.flat(2))).toEqual(new Set([2]))
})
