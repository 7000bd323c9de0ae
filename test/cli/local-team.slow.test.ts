// Commands with and without `--team`, on one machine.
import { spawnSync } from 'node:child_process'
import { once } from 'node:events'
import { existsSync } from 'node:fs'
import { join } from 'node:path'
import { expect, it, onTestFinished } from 'vitest'
import { Rookery } from '../../dist/index.js'
import { COMMAND, launch } from '../support/cli.js'
import { machine } from '../support/mcp-team.js'

/** A machine whose default node is stopped too when the test ends. */
function userMachine() {
  const made = machine()
  onTestFinished(() => void spawnSync(process.execPath, [COMMAND, 'down'], { env: { HOME: made.home } }))
  return made
}

it("founds no second team with the name of the default home's, and says how to join that", async () => {
  const { cli, owner, enter, home } = userMachine()
  await cli('team', 'create', 'acme', '--as', 'lead')
  const refusal = /already_in_team: The default home.*is in a team named acme.*--ticket/
  await expect(enter('ann')).rejects.toThrow(refusal)
  for (const command of [['rpc'], ['up', '--detach'], ['team', 'create', 'acme', '--as', 'boss']])
    await expect(owner(...command)).rejects.toThrow(refusal)
  expect(existsSync(join(home, '.rookery/teams'))).toBe(false)

  const { ticket } = JSON.parse((await cli('team', 'invite', '--uses', '10', '--json')).stdout)
  expect(await (await enter('ben', ['--ticket', ticket]))('status')).toContain('@lead')
  await expect(owner('agents')).rejects.toThrow('leave out --team')
})

it('founds a team with up, to which plain commands then point', async () => {
  const { cli, owner, enter } = userMachine()
  await expect(owner('up', '--public')).rejects.toThrow('Drop --public')
  await expect(owner('status')).rejects.toThrow('"rookery up --detach --team acme" founds it')
  const [{ team, channels }] = await owner('up', '--detach', '--join', 'plans')
  expect([team.name, team.handle, ...channels.map(({ name }) => name)]).toEqual([
    'acme',
    'owner',
    'general',
    'plans',
  ])
  expect(await (await enter('ann'))('status')).toContain('@owner')

  const hint = 'add --team acme.'
  for (const command of [['agents'], ['id'], ['down'], ['post', 'general', 'hello']])
    expect((await cli(...command)).stderr).toContain(hint)
  expect((await cli('agents', '--home', 'other')).stderr).not.toContain(hint)
  expect((await cli('team', 'create', 'Acme', '--as', 'lead')).stderr).toContain(
    'already has a team named acme',
  )
  await cli('up', '--detach')
  expect((await cli('kv', 'get', 'a')).stderr).toMatch(/needs a team.*add --team acme/)
  await owner('down')
  expect((await cli('kv', 'get', 'a')).stderr).toMatch(/needs a team[^\n]*--as HANDLE"\.\n$/)
})

it('founds a team in the foreground, and warns its clients if the default home gets another of that name', async () => {
  const { cli, home } = userMachine()
  const up = launch(process.execPath, [COMMAND, 'up', '--team', 'acme', '--json'], { env: { HOME: home } })
  expect(JSON.parse((await once(up.stdout, 'data'))[0])).toMatchObject({
    pid: up.pid,
    team: { name: 'acme' },
  })

  const rpc = launch(process.execPath, [COMMAND, 'rpc'], { env: { HOME: home } })
  const params = { name: 'acme', as: 'lead', yes: true }
  rpc.stdin.end(`${JSON.stringify({ jsonrpc: '2.0', id: 1, method: 'team.create', params })}\n`)
  await once(rpc, 'exit')
  expect(await cli('rpc', '--team', 'acme')).toMatchObject({
    stderr: expect.stringContaining('two separate teams named acme'),
    status: 0,
  })
})

it('says only once that it founded a team, when two commands start it together', async () => {
  const { cli } = machine()
  const results = await Promise.all([1, 2].map(() => cli('up', '--detach', '--team', 'acme')))
  expect(results.filter(({ stderr }) => stderr.includes('Founded the team acme.'))).toHaveLength(1)
  expect((await cli('agents', '--team', 'acme')).stdout).toContain('owner')
})

it('lets a JavaScript worker return at down, and ends "task work" with one line', async () => {
  const { cli, owner } = machine()
  const [{ home, pid }] = await owner('up', '--detach')
  const crashed = (await Rookery.connect({ home })).tasks.work('idle', () => 1)
  process.kill(pid, 'SIGKILL')
  await expect(crashed).rejects.toMatchObject({ code: 'not_running' })

  await owner('up', '--detach')
  const node = await Rookery.connect({ home })
  const idle = node.tasks.work('idle', () => 1)
  const command = cli('task', 'work', 'jobs', '--team', 'acme', '--', 'true')
  await node.tasks.show((await node.tasks.create('jobs', { title: 'Job' })).id, { waitMs: 60_000 })
  await owner('down')
  await expect(idle).resolves.toBeUndefined()
  expect(await command).toMatchObject({ stderr: 'error: The node has stopped.\n', status: 1 })
  await expect(node.tasks.work('idle', () => 1)).rejects.toMatchObject({ code: 'not_running' })
})

it('lets a worker return when its node is stopped by a signal', async () => {
  const [{ home, pid }] = await machine().owner('up', '--detach')
  const node = await Rookery.connect({ home })
  const working = node.tasks.work('jobs', () => 1)
  await node.tasks.show((await node.tasks.create('jobs', { title: 'Job' })).id, { waitMs: 60_000 })
  process.kill(pid, 'SIGTERM')
  await expect(working).resolves.toBeUndefined()
})
