import { expect, it } from 'vitest'
import { LIMITS } from '../../../src/protocol/limits.js'
import { range } from '../../support/fixtures.js'
import { groupOf, saidIn, untilGroup } from '../../support/groups.js'
import { didOf } from '../../support/messages.js'
import { eventually, statusOf } from '../../support/simulated.js'
import { startAgents } from '../../support/simulated-mail.js'

it('changes the key when a member leaves, and keeps more of its messages than one list holds', async () => {
  const [alice, bob] = await startAgents('alice', 'bob')
  const { id, channel } = await groupOf([alice, bob])
  const words = range(LIMITS.containerEntries + 1).map((index) => `word ${index}`)
  await Promise.all(words.map((word) => bob.groups.post(id, word)))
  expect(await bob.groups.read(id, { limit: 2 })).toMatchObject(
    words.slice(-2).map((content) => ({ content })),
  )
  await eventually(async () => (await saidIn(alice, id)).length).toBe(words.length)
  await expect(alice.groups.leave(id)).rejects.toThrow('An owner leaves last')
  expect(await bob.groups.leave(id)).toMatchObject({ state: 'left' })
  await untilGroup(alice, id, { version: 3, members: [didOf('alice')] })
  expect((await saidIn(alice, id)).sort()).toEqual(words.toSorted())
  await eventually(() => statusOf(bob, channel)).toBeUndefined()
  expect(await saidIn(bob, id)).toEqual(words)
})
