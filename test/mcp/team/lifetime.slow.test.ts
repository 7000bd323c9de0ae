import { existsSync } from 'node:fs'
import { join } from 'node:path'
import { setTimeout as delay } from 'node:timers/promises'
import { expect, it } from 'vitest'
import { RENEWED_LEASE_MS } from '../../../src/features/team/holding.js'
import { READING_MS } from '../../../src/mcp/team/news.js'
import { COMMAND, run } from '../../support/cli.js'
import { idIn, machine } from '../../support/mcp-team.js'

it('keeps mail for a client that is away, and works after a reboot with whichever starts first', async () => {
  const { enter, owner } = machine()
  const [alice, bob] = await Promise.all([enter('alice'), enter('bob')])
  await bob.close()
  await expect.poll(() => alice('status')).toContain('@bob offline')
  expect(await alice('mail', { to: 'bob', text: 'Read this later.' })).toContain('It is offline')
  await alice('post', { text: 'And this.', channel: 'plans' })
  await alice('notes', { key: 'plan', text: 'Ship on Friday.' })
  await expect.poll(() => owner('read', 'plans').catch(() => [])).toHaveLength(1)
  await alice.close()
  process.kill((await owner('status'))[0].pid, 'SIGKILL')

  const back = await enter('bob')
  await expect.poll(() => back('status')).toMatch(/Unread: 2 /)
  expect(await back('notes', { key: 'plan' })).toContain('Ship on Friday.')
  expect(await back('wait_for_news')).toMatch(/Read this later.*\n.*And this.*\nUnread: 0$/)

  // A call of the same batch does not show that the model got that answer.
  await back('list_tasks')
  back.kill()
  const again = await enter('bob')
  expect(await again('wait_for_news')).toMatch(/Read this later.*\n.*And this/)
  await delay(1.1 * READING_MS)
  await again('status')
  await again.close()
  expect(await (await enter('bob'))('wait_for_news', { waitSeconds: 0 })).toBe('No news.\nUnread: 0')
})

it('renews what a client holds through crashes of both nodes, and frees it when the client leaves', async () => {
  const { enter, owner, cli, home } = machine()
  const alice = await enter('alice')
  const id = idIn(await alice('add_task', { title: 'Long job' }))
  await alice('take_task')
  await alice('reserve_paths', { paths: ['src'] })
  const own = await cli('status', '--json', '--home', join(home, '.rookery/teams/acme/agents/alice'))
  for (const { pid } of [JSON.parse(own.stdout), ...(await owner('status'))]) process.kill(pid, 'SIGKILL')
  await expect.poll(() => owner('lock', 'list').catch(() => [])).toHaveLength(1)
  await delay(1.2 * RENEWED_LEASE_MS)
  expect(await owner('task', 'show', id)).toMatchObject([{ status: 'claimed', generation: 1 }])
  expect(await alice('status')).toMatch(/@alice online; holds task_.*has reserved src\n.*Unread: 0$/s)

  const other = idIn(await alice('add_task', { title: 'Not wanted' }))
  await alice('take_task')
  await owner('task', 'cancel', other)
  await alice.hears(new RegExp(`${other} was cancelled. Stop working on it.`))

  await alice.close()
  expect(await owner('lock', 'list')).toEqual([])
  await expect.poll(() => owner('task', 'show', id)).toMatchObject([{ status: 'open' }])
})

it('stops it all with down, until the owner or a new client starts it', async () => {
  const { enter, owner, cli } = machine()
  const first = await enter()
  const stopped = await owner('down')
  expect(stopped.map(({ team }) => team.handle)).toEqual(['owner', first.handle])
  await expect(first('status')).rejects.toThrow('The team has been stopped')
  await expect(owner('status')).rejects.toThrow('"rookery up --detach --team acme"')
  expect((await cli('status', '--team', 'acne')).stderr).toContain('Did you mean "acme"?')

  await owner('up', '--detach')
  await expect.poll(() => owner('agents', '--online')).toHaveLength(2)
  await first.close()
  expect((await enter()).handle).toBe(first.handle)
})

it('gives one name to one client, and keeps a removed client out until it starts anew', async () => {
  const { enter, connect, owner } = machine()
  const first = await enter('wren')
  const second = await connect(['--as', 'Wren'])
  await expect(second('status')).rejects.toThrow(
    /name_taken: Another client is running as wren.*Tell your user/,
  )
  await first.close()
  expect(await second('status')).toContain('You are @wren')

  await owner('team', 'remove', 'wren')
  await expect.poll(() => second('status').catch(String)).toContain('not_member')
  await expect(second('post', { text: 'Anyone?' })).rejects.toThrow('not_member')
  await second.close()
  expect((await enter()).handle).not.toBe('wren')
  const third = await enter('wren')
  await third.close()
  await owner('team', 'remove', 'wren')
  expect(await (await enter('wren'))('add_task', { title: 'Back' })).toContain('Added')
})

it('joins a team elsewhere with a ticket, and never founds a second one of that name', async () => {
  const [here, there] = [machine(), machine()]
  const alice = await here.enter('alice')
  const [{ ticket }] = await here.owner('team', 'invite', '--uses', '2')
  const bob = await there.enter('bob', ['--ticket', ticket])
  const guest = await there.enter()
  await guest('mail', { to: 'alice', text: 'Hello from afar.' })
  await alice.hears(/Hello from afar/)
  await bob.close()
  expect(await (await there.enter('bob', ['--ticket', ticket]))('status')).toContain('@alice')
  await expect(there.enter('carol')).rejects.toThrow('ticket_spent')
  expect(existsSync(join(there.home, '.rookery/teams/acme/owner'))).toBe(false)
  for (const command of [['status'], ['up', '--detach'], ['init']])
    await expect(there.owner(...command)).rejects.toThrow('on another machine')

  const third = machine()
  await third.enter('dave')
  await expect(third.enter('erin', ['--ticket', ticket])).rejects.toThrow("another team than the ticket's")
})

it('answers a call that is piped in before the team exists', async () => {
  const { home, project } = machine()
  const call = { jsonrpc: '2.0', id: 1, method: 'tools/call', params: { name: 'team_status' } }
  const { stdout } = await run(process.execPath, [COMMAND, 'mcp', '--team', 'acme'], {
    env: { HOME: home },
    cwd: project,
    input: `${JSON.stringify(call)}\n`,
  })
  expect(JSON.parse(stdout).result.content[0].text).toContain('in the team acme')
})
