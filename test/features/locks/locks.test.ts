import { expect, it } from 'vitest'
import { eventually, now, partition, sleep } from '../../support/simulated.js'
import { leaderOf, startTeam } from '../../support/teams.js'

const codeOf = (call) =>
  call.then(
    () => 'ok',
    ({ code }) => code,
  )
const namesIn = async (node) => (await node.locks.list()).map(({ name }) => name)

it('excludes other owners from a path, from all above it and from all below it', async () => {
  const [alice, bob] = await startTeam(['alice', 'bob'])
  expect(await alice.locks.acquire('./src//net/', { reason: 'refactor' })).toMatchObject({
    name: 'src/net',
    holder: 'alice',
    token: 1,
  })
  for (const name of ['src/net', 'src\\net\\peer.ts', '/src', '.', 'docs/../src/net'])
    await expect(bob.locks.acquire(name)).rejects.toMatchObject({
      code: 'lock_held',
      message: expect.stringMatching(/alice .* holds src\/net for "refactor", until 20/),
    })
  expect(await codeOf(alice.locks.acquire('src/net', { owner: 'another' }))).toBe('lock_held')
  expect(await codeOf(bob.locks.acquire(['docs', 'src/net/a.ts']))).toBe('lock_held')
  expect(await bob.locks.acquire(['src/network', 'README.md'])).toMatchObject([{ token: 2 }, { token: 2 }])
  expect(await alice.locks.acquire('src/net')).toMatchObject({ token: 1 })
  expect(await namesIn(alice)).toEqual(['README.md', 'src/net', 'src/network'])
  expect(await codeOf(bob.locks.release('src/net'))).toBe('not_holder')
  for (const name of ['', '../up', 'a\nb'])
    expect(await codeOf(bob.locks.acquire(name))).toBe('invalid_input')
})

it('lets one at a time through, with tokens that only rise', async () => {
  const members = await startTeam(['a', 'b', 'c'])
  const log = []
  const work = async ({ token }) => {
    log.push(token)
    await sleep(300)
    log.push(token)
  }
  await Promise.all(
    [...members, ...members].map((member) => member.locks.run('deploy', work, { waitMs: 60_000 })),
  )
  expect(log).toEqual([1, 1, 2, 2, 3, 3, 4, 4, 5, 5, 6, 6])
  expect(await members[0].kv.get('x').then(() => namesIn(members[0]))).toEqual([])
})

it('tells its holder when a refused release has ended its renewal', async () => {
  const [alice] = await startTeam(['alice'])
  const [kept, released] = await alice.locks.acquire(['a', 'b'])
  await alice.locks.release('b')
  expect(await codeOf(alice.locks.release(['a', 'b']))).toBe('not_holder')
  expect([kept.signal.aborted, released.signal.aborted]).toEqual([true, false])
})

it('is renewed by the library through an election, and released when that closes', async () => {
  const members = await startTeam(['a', 'b', 'c', 'holder'])
  const { signal } = await members[3].locks.acquire('db')
  const leader = await leaderOf(members)
  const other = members.find((member) => member !== leader)
  leader.machine.kill()
  await sleep(120_000)
  expect([signal.aborted, await namesIn(other)]).toEqual([false, ['db']])
  await members[3].close()
  expect(await codeOf(other.locks.acquire('db'))).toBe('ok')
})

it('is given up by a holder that is cut off before another gets it, whatever their clocks say', async () => {
  const [alice, bob] = await startTeam(['alice', 'bob'])
  const lock = await bob.locks.acquire('db', { ttlMs: 6000 })
  alice.machine.clock.errorMs = 3_600_000
  await sleep(20_000)
  expect(lock.signal.aborted).toBe(false)
  partition(bob)
  const before = now()
  const next = await alice.locks.acquire('db', { waitMs: 60_000 })
  expect([lock.signal.reason.code, next.token]).toEqual(['lease_expired', lock.token + 1])
  expect(now() - before).toBeLessThan(7000)
})

it('ends with its holder’s removal, and with a recovery, after which tokens go on from far above', async () => {
  const members = await startTeam(['alice', 'bob'])
  const [alice, bob] = members
  await bob.locks.acquire('a')
  const own = await alice.locks.acquire('b')
  await alice.team.remove('bob')
  expect(await namesIn(alice)).toEqual(['b'])
  await alice.team.recover(members.recoveryFile, { yes: true })
  await eventually(() => own.signal.aborted).toBe(true)
  expect((await alice.locks.acquire('a')).token).toBeGreaterThan(1e12)
})

it('locks the folder that a pattern plainly means, and refuses any other pattern', async () => {
  const [alice] = await startTeam(['alice'])
  expect((await alice.locks.acquire('src/**')).name).toBe('src')
  await expect(alice.locks.acquire('docs/*.md')).rejects.toThrow('no pattern, so use "docs"')
})

it("lets an admin or the holder's own member break a lock, and aborts its holder", async () => {
  const [alice, bob, carol] = await startTeam(['alice', 'bob', 'carol'])
  const [first, second] = await bob.locks.acquire(['src', 'docs'], { owner: 'stuck', reason: 'refactor' })
  expect(await codeOf(carol.locks.break('src', first.token))).toBe('not_admin')
  expect(await alice.locks.break('./src/', first.token)).toMatchObject({ holder: 'bob', reason: 'refactor' })
  await eventually(() => first.signal.reason).toMatchObject({ code: 'lease_expired' })
  expect([second.signal.aborted, await namesIn(alice)]).toEqual([false, ['docs']])

  await bob.locks.break('docs', second.token)
  await eventually(() => second.signal.aborted).toBe(true)
  expect(await carol.locks.acquire(['src', 'docs'])).toMatchObject([{ token: 2 }, { token: 2 }])
})

it('breaks only the grant that its token names, even from a copy that lags', async () => {
  const [alice, bob, carol] = await startTeam(['alice', 'bob', 'carol'], { seats: 1 })
  const { token } = await bob.locks.acquire('src', { owner: 'first', ttlMs: 600_000 })
  await alice.team.role('carol', { admin: true })
  await eventually(() => namesIn(carol)).toEqual(['src'])
  partition(carol)
  await bob.locks.release('src', { owner: 'first' })
  const later = await bob.locks.acquire('src', { owner: 'second' })
  expect(await carol.locks.list()).toMatchObject([{ token }])

  const breaking = codeOf(carol.locks.break('src', token))
  partition()
  await sleep(10_000)
  expect(await breaking).toBe('stale_token')
  await expect(alice.locks.break('src', token)).rejects.toThrow('bob (owner "second") holds src')
  await expect(alice.locks.break('docs', token)).rejects.toThrow('it is free')
  expect([later.signal.aborted, await namesIn(alice)]).toEqual([false, ['src']])
})
