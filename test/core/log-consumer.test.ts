import { expect, it } from 'vitest'
import { LogConsumer } from '../../dist/core/log-consumer.js'
import { Store } from '../../dist/store/store.js'
import { eventually, simulation } from '../support/simulated.js'

const drive = (work) => simulation().scheduler.drive(work)

/** Each step reads one entry, and adds its cursor to a stored list. */
async function consumerOn(disk, { isFailing = () => false, onFailure } = {}) {
  const store = await drive(Store.open(disk.open()))
  const facts = store.records('facts')
  const read = () => facts.get('read') ?? []
  async function step({ name }, after) {
    if (isFailing()) throw new Error('not now')
    return { upTo: after + 1, changes: [facts.putting('read', [...read(), `${name}${after + 1}`])] }
  }
  return Object.assign(new LogConsumer({ store, checkpoints: facts, step, onFailure }), { read })
}

it('lets sources take turns, and goes on from its checkpoints after a restart', async () => {
  const { disk } = simulation().addMachine()
  const first = await consumerOn(disk)
  await drive(Promise.all(['a', 'b', 'a'].map((name) => first.catchUp({ name, tip: 2 }))))
  await drive(first.stop())
  expect(first.read()).toEqual(['a1', 'b1', 'a2', 'b2'])

  const second = await consumerOn(disk)
  await drive(second.catchUp({ name: 'a', tip: 3 }))
  expect(second.read()).toEqual(['a1', 'b1', 'a2', 'b2', 'a3'])
})

it('follows a source that grows, and tries a failed step again', async () => {
  const failures = []
  const consumer = await consumerOn(simulation().addMachine().disk, {
    isFailing: () => failures.length < 2,
    onFailure: ({ message }) => failures.push(message),
  })
  const source = { name: 'a', tip: 1 }
  consumer.wake(source)
  source.tip = 2
  consumer.wake(source)
  await eventually(consumer.read).toEqual(['a1', 'a2'])
  expect(failures).toEqual(['not now', 'not now'])
})
