import { expect, it } from 'vitest'
import { codeOf } from '../../support/limits.js'
import { startTeam, textsIn } from '../../support/real-teams.js'

it('joins, writes, posts and removes on real sockets', async () => {
  const [alice, bob] = await startTeam(['alice', 'bob'], { join: ['general'] })
  await bob.kv.put('x', 1)
  expect(await alice.kv.get('x')).toMatchObject({ value: 1 })
  await alice.channels.post('general', 'hello')
  await expect.poll(() => textsIn(bob)).toEqual(['hello'])

  await alice.team.remove('bob')
  await expect.poll(() => codeOf(bob.team.show())).toBe('not_member')
  expect(await alice.status()).toMatchObject({ peers: 0 })
  expect(await alice.peers.list()).toEqual([])
})
