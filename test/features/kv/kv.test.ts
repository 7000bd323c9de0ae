import { expect, it } from 'vitest'
import { LIMITS } from '../../../dist/protocol/limits.js'
import { partition, sleep, startNode } from '../../support/simulated.js'
import { addMember, agree, startTeam } from '../../support/teams.js'

const codeOf = (call) =>
  call.then(
    () => 'ok',
    ({ code }) => code,
  )

async function take(changes, count) {
  const taken = []
  for await (const { key, value, deleted } of changes)
    if (taken.push(deleted ? `-${key}` : `${key}=${value}`) === count) break
  return taken
}

it('needs a team, and says how to make one', async () => {
  const node = await startNode()
  await expect(node.kv.put('a', 1)).rejects.toMatchObject({
    code: 'needs_team',
    message: expect.stringContaining('team create'),
  })
})

it('puts, gets, lists and deletes, with a version that only rises', async () => {
  const [alice, bob] = await startTeam(['alice', 'bob'])
  const plan = { steps: Array.from({ length: 2000 }, (_, index) => index), done: null }
  expect(await alice.kv.put('plan/b', plan)).toMatchObject({
    key: 'plan/b',
    value: plan,
    version: 1,
    by: 'alice',
  })
  expect(await bob.kv.get('plan/b')).toMatchObject({ value: plan, version: 1 })
  await Promise.all([bob.kv.put('plan/a', null), bob.kv.put('plans', false), bob.kv.put('cafe\u0301', 0)])
  expect((await bob.kv.list('plan/')).map(({ key }) => key)).toEqual(['plan/a', 'plan/b'])
  expect(await bob.kv.list('', { limit: 1 })).toMatchObject([{ key: 'caf\u00e9', version: 4 }])
  expect(await alice.kv.delete('plan/b')).toMatchObject({ deleted: true, version: 5 })
  expect(await bob.kv.get('plan/b')).toBeNull()
  expect(await codeOf(bob.kv.delete('plan/b'))).toBe('not_found')
})

it('lets one of several win a compare and set', async () => {
  const members = await startTeam(['a', 'b', 'c', 'd'])
  const race = (ifVersion) =>
    Promise.all(members.map((member, index) => codeOf(member.kv.put('owner', index, { ifVersion }))))
  for (const version of [0, 1])
    expect((await race(version)).sort()).toEqual(['ok', ...Array(3).fill('version_mismatch')])
  await expect(members[0].kv.delete('owner', { ifVersion: 1 })).rejects.toThrow('"owner" is at version 2')
})

it('never reads what is old from a leader that has been cut off', async () => {
  const [a, b] = await startTeam(['a', 'b', 'c'])
  await a.kv.put('x', 'old')
  partition(a)
  await b.kv.put('x', 'new')
  expect(await codeOf(a.kv.get('x'))).toBe('no_quorum')
  expect(await a.kv.get('x', { stale: true })).toMatchObject({ value: 'old' })
})

it('watches every change from a version, and gives a newcomer each key’s newest', async () => {
  const [alice, bob] = await startTeam(['alice', 'bob'])
  const live = bob.kv.watch('job/')
  await sleep(10)
  for (const [key, value] of [
    ['job/a', 1],
    ['other', 0],
    ['job/b', 2],
    ['job/a', 3],
  ])
    await alice.kv.put(key, value)
  await alice.kv.delete('job/b')
  expect(await take(live, 4)).toEqual(['job/a=1', 'job/b=2', 'job/a=3', '-job/b'])
  expect(await take(bob.kv.watch('job/', { after: 1 }), 3)).toEqual(['job/b=2', 'job/a=3', '-job/b'])

  for (const key of ['pad/1', 'pad/2']) await alice.kv.put(key, 'x'.repeat(200_000))
  const carol = await addMember(alice, 'carol')
  expect(await take(carol.kv.watch('job/', { after: 1 }), 2)).toEqual(['job/a=3', '-job/b'])
})

it('refuses what is too large, and keeps a share of the state for each member', async ({
  onTestFinished,
}) => {
  const [alice, bob] = await startTeam(['alice', 'bob'])
  const deep = JSON.parse(`${'['.repeat(100)}${']'.repeat(100)}`)
  const refused = [
    ['k', 'x'.repeat(LIMITS.teamValueBytes)],
    ['k', deep],
    ['k', Number.NaN],
    ['', 1],
    ['a\nb', 1],
    ['k'.repeat(513), 1],
  ]
  expect(await Promise.all(refused.map(([key, value]) => codeOf(bob.kv.put(key, value))))).toEqual([
    'too_large',
    'too_deep',
    'malformed',
    ...Array(3).fill('invalid_input'),
  ])

  const { memberStateBytes } = LIMITS
  onTestFinished(() => Object.assign(LIMITS, { memberStateBytes }))
  Object.assign(LIMITS, { memberStateBytes: 25_000 })
  const put = (member, key) => codeOf(member.kv.put(key, 'x'.repeat(10_000)))
  expect([await put(bob, 'a'), await put(bob, 'b'), await put(bob, 'c'), await put(bob, 'b')]).toEqual([
    'ok',
    'ok',
    'limit_exceeded',
    'ok',
  ])
  expect(await put(alice, 'c')).toBe('ok')
  await alice.kv.delete('a')
  expect(await put(bob, 'd')).toBe('ok')
  await agree([alice, bob])
})
