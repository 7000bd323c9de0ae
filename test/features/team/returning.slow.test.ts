// Members and teams that come back, on LevelDB and real sockets.
import { cpSync, readFileSync, rmSync } from 'node:fs'
import { join } from 'node:path'
import { expect, it } from 'vitest'
import { ROOT } from '../../support/cli.js'
import { scratch } from '../../support/fixtures.js'
import { codeOf } from '../../support/limits.js'
import { startNode } from '../../support/nodes.js'
import { admit, onlineAt, startTeam, textsIn } from '../../support/real-teams.js'

const GENERAL = { join: ['general'] }
const PATIENT = { timeoutMs: 90_000 }

async function restart(node, options = {}) {
  await node.close()
  return startNode({ home: node.home, ...options })
}

it('takes back a member that slept while every other was replaced, given one address', async () => {
  const [a, sleeper] = await startTeam(['a', 'sleeper'], GENERAL)
  await sleeper.close()
  const x = await admit(a, await startNode(GENERAL), 'x', { committee: true, admin: true })
  const y = await admit(a, await startNode(GENERAL), 'y')
  await x.team.remove('a')
  await a.close()
  // Enough for a snapshot, so that the blocks which the sleeper lacks are gone after the restart.
  for (const round of '123') await x.kv.put('big', round.repeat(200_000), PATIENT)
  await x.channels.post('general', 'while you slept')
  const [, again] = [await restart(x), await restart(y)]

  const awake = await restart(sleeper, { peers: again.addresses })
  await expect.poll(() => onlineAt(awake)).toEqual(['sleeper', 'x', 'y'])
  await awake.kv.put('back', true, PATIENT)
  expect((await awake.kv.get('big')).value).toBe('3'.repeat(200_000))
  await expect.poll(() => textsIn(awake)).toEqual(['while you slept'])
})

it('recovers from the loss of two of three seats, and keeps that across restarts', async () => {
  const members = await startTeam(['a', 'b', 'c', 'd'], { seats: 3 })
  const recoveryFile = join(scratch(), 'recovery.json')
  cpSync(members.recoveryFile, recoveryFile)
  const { version } = await members[2].kv.put('kept', 1)
  for (const lost of members.slice(0, 2)) {
    await lost.close()
    rmSync(lost.home, { recursive: true })
  }
  await members[3].close()
  let c = await restart(members[2])
  expect(await codeOf(c.kv.put('lost', 1, { timeoutMs: 200 }))).toBe('no_quorum')
  expect(await c.team.recover(recoveryFile, { yes: true })).toMatchObject({ epoch: 1, committee: ['c'] })

  c = await restart(c)
  let d = await restart(members[3])
  await expect.poll(() => d.team.show()).toMatchObject({ epoch: 1, leader: 'c' })
  await d.kv.put('new', 2, PATIENT)
  d = await restart(d)
  const e = await admit(c, await startNode(), 'e')
  for (const node of [c, d, e])
    await expect.poll(() => node.kv.list()).toMatchObject([{ key: 'kept', version }, { key: 'new' }])
})

it('lets a member leave and join again without a restart', async () => {
  const [alice, bob] = await startTeam(['alice', 'bob'], GENERAL)
  await bob.team.leave()
  await alice.channels.post('general', 'meanwhile')
  await admit(alice, bob, 'bob')
  await expect.poll(() => textsIn(bob)).toEqual(['meanwhile'])

  await alice.team.remove('bob')
  await expect.poll(() => codeOf(bob.team.show())).toBe('not_member')
  await alice.channels.post('general', 'again')
  await admit(alice, bob, 'bob')
  await expect.poll(() => textsIn(bob)).toEqual(['meanwhile', 'again'])
})

it('gives a team’s home a format that a Rookery without the gate refuses', async () => {
  const home = scratch()
  cpSync(join(ROOT, 'test/release/homes/1/home'), home, { recursive: true })
  const format = () => Number(readFileSync(join(home, 'store/FORMAT'), 'utf8'))
  const ungated = format()
  await (await startNode({ home })).team.create('acme', { as: 'alice', yes: true })
  expect(format()).toBeGreaterThan(ungated)
})
