// Who is offered which HTTP service. These open no port.
import { expect, it } from 'vitest'
import { lower } from '../../support/limits.js'
import { eventually, now, partition, startNode, startNodes } from '../../support/simulated.js'
import { addMember, startTeam } from '../../support/teams.js'

const URL = 'http://127.0.0.1:3000/'
const offersOf = async (node, { identity }) =>
  (await node.agents.list()).find(({ did }) => did === identity.did).services
const refusalOf = (attempt) => attempt.catch(({ code, message }) => ({ code, message }))

it('shows each member what it may call, also a newcomer, and after a power cut', async () => {
  const [alice, bob, carol] = await startTeam(['alice', 'bob', 'carol'])
  await alice.services.expose(' Planner ', URL, { allow: 'Team', a2a: true })
  await alice.services.expose('notes', URL, { allow: ['@bob', 'BOB'] })
  const [notes, planner] = [
    { name: 'notes', a2a: false },
    { name: 'planner', a2a: true },
  ]
  expect(await offersOf(bob, alice)).toEqual([notes, planner])
  expect(await offersOf(carol, alice)).toEqual([planner])
  expect(await offersOf(alice, bob)).toBeUndefined()
  const dave = await addMember(alice, 'dave')
  await eventually(() => offersOf(dave, alice)).toEqual([planner])

  await alice.services.unexpose('planner')
  await alice.machine.cutPower()
  const again = await startNode({ home: alice.home })
  expect((await again.services.list()).exposed).toEqual([{ ...notes, url: URL, allow: [bob.identity.did] }])
  await eventually(() => offersOf(bob, alice)).toEqual([notes])
})

it('waits only once, and briefly, for a member that has stopped answering', async () => {
  const [alice, bob] = await startTeam(['alice', 'bob'])
  await bob.services.expose('notes', URL, { allow: 'alice' })
  await offersOf(alice, bob)
  bob.machine.pause()
  const start = now()
  for (let round = 0; round < 5; round++) expect(await offersOf(alice, bob)).toHaveLength(1)
  expect(now() - start).toBeLessThan(500)
  bob.machine.resume()
})

it('answers an agent that is not allowed exactly as if the name did not exist', async () => {
  const [alice, bob, carol] = await startNodes(3)
  const attempt = () => refusalOf(carol.services.forward(alice.identity.did, 'notes'))
  await alice.streams.listen({ allow: [carol.identity.did] })
  const before = await attempt()
  await alice.services.expose('notes', URL, { allow: bob.identity.did })
  expect(before.code).toBe('not_found')
  expect(await attempt()).toEqual(before)
  expect([await offersOf(carol, alice), await offersOf(bob, alice)]).toEqual([
    undefined,
    [{ name: 'notes', a2a: false }],
  ])
  partition(alice)
  expect((await attempt()).code).toBe('unreachable')
})

it('refuses bad input, and keeps nothing of it', async () => {
  lower({ exposedServices: 1 })
  const { services, identity } = await startNode()
  const allow = identity.did
  const kept = await services.expose('one', URL, { allow })
  const attempts = [
    [() => services.expose('a/b', URL, { allow }), 'invalid_input'],
    [() => services.expose('one', 'localhost:3000', { allow }), 'invalid_input'],
    [() => services.expose('one', 'http://me:secret@localhost', { allow }), 'invalid_input'],
    [() => services.expose('one', `${URL}?key=1`, { allow }), 'invalid_input'],
    [() => services.expose('one', URL, { allow: [] }), 'invalid_input'],
    [() => services.expose('one', URL, { allow: 'nobody' }), 'not_found'],
    [() => services.expose('one', URL, { allow: 'team' }), 'needs_team'],
    [() => services.expose('two', URL, { allow }), 'limit_exceeded'],
    [() => services.unexpose('two'), 'not_found'],
    [() => services.forward(allow, 'one'), 'invalid_input'],
    [() => services.unforward(allow, 'one'), 'not_found'],
  ]
  for (const [attempt, code] of attempts) await expect(attempt()).rejects.toMatchObject({ code })
  expect(await services.list()).toEqual({ exposed: [kept], forwards: [] })
})

it('asks before a service for one team passes to the next', async () => {
  const [, bob] = await startTeam(['alice', 'bob'])
  await bob.services.expose('notes', URL, { allow: 'team' })
  await bob.team.leave()
  await expect(bob.team.create('other', { as: 'bob' })).rejects.toThrow('its HTTP services: notes.')
})
