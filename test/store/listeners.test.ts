import { expect, it, onTestFinished } from 'vitest'
import { Store } from '../../src/store/store.js'
import { keyOf, scratch, verified } from '../support/fixtures.js'
import { startNode } from '../support/nodes.js'

const fail = (message) => () => {
  throw new Error(message)
}

it('goes on writing, and telling the other listeners, when a listener throws', async () => {
  const store = await Store.open(scratch())
  onTestFinished(() => store.close())
  const [errors, heard] = [[], []]
  const { log } = store.setJoined('general', true)
  store.onError(({ message }) => errors.push(message))
  store.onFlush(fail('flush'))
  store.onStored(fail('stored'))
  store.onStored(({ count }) => heard.push(count))
  log.onGrowth(fail('growth'))

  for (const sequence of [0, 1]) await log.append([verified(keyOf('alice'), { sequence })])
  expect(heard).toEqual([1, 2])
  expect(new Set(errors)).toEqual(new Set(['flush', 'stored', 'growth']))
})

it("starts although the program's onWarning throws", async () => {
  const node = await startNode({ onWarning: fail('warning'), mail: { alfRelay: true } })
  expect((await node.channels.post('general', 'hello')).storedSeq).toBe(1)
})
