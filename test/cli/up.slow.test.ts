// `up` as a supervisor or a container runs it.
import { existsSync, readdirSync, readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { text } from 'node:stream/consumers'
import { expect, it, onTestFinished, vi } from 'vitest'
import { cliOn, jsonLines } from '../support/cli.js'
import { launchJson, startSoloTeam } from '../support/commands.js'
import { scratch } from '../support/fixtures.js'
import { startNode } from '../support/nodes.js'
import { read } from '../support/project.js'

function fileWith(content) {
  const path = join(scratch(), 'ticket')
  writeFileSync(path, content)
  return path
}

const untilHealthy = (cli) => expect.poll(async () => (await cli('health')).status).toBe(0)

it("serves a container's every start with the line on its page", async () => {
  const [{ node: lead }, worker] = [await startSoloTeam(), cliOn()]
  const { ticket } = await lead.team.invite()
  const [, line] = /^rookery (up --ticket-file .*)$/m.exec(read('docs/service.md'))
  const words = line.replace('/run/secrets/ticket', fileWith(`\ufeff${ticket}\r\n\r\n`)).split(' ')
  async function runOnce() {
    const child = worker.launch(...words)
    const printed = Promise.all([text(child.stdout), text(child.stderr)])
    await untilHealthy(worker)
    expect((await worker.json('status')).value.team).toMatchObject({ name: 'acme', handle: 'worker' })
    child.kill('SIGTERM')
    const [stdout, stderr] = await printed
    expect({ stderr, closed: await child.closed }).toEqual({ stderr: '', closed: [0, null] })
    expect(jsonLines(stdout).map(({ msg }) => msg)).toEqual(expect.arrayContaining(['started', 'stopped']))
    expect(stdout + readFileSync(join(worker.home, 'config.json'))).not.toContain(ticket)
  }
  await runOnce()
  expect(await lead.team.tickets()).toEqual([])
  await lead.close()
  await runOnce()
  expect(readdirSync(worker.home)).not.toContain('node.log')

  const other = await (await startSoloTeam()).node.team.invite()
  const refused = await worker.json('up', '--ticket-file', fileWith(other.ticket), '--as', 'worker')
  expect(refused).toMatchObject({ status: 1, error: { code: 'already_in_team' } })
  expect((await worker.up('--as', 'worker')).value.team.name).toBe('acme')
})

it('waits for a team that is away, is not healthy meanwhile, and stops cleanly', async () => {
  const [{ node: lead }, worker] = [await startSoloTeam(), cliOn()]
  const file = fileWith((await lead.team.invite()).ticket)
  await lead.close()
  async function startWaiting() {
    const child = launchJson(worker, 'up', '--ticket-file', file, '--as', 'worker', '--join', 'builds')
    await expect.poll(() => child.err()[0]?.warning.message).toContain('waiting to join')
    return child
  }
  for (const stop of [(child) => child.kill('SIGTERM'), () => worker('down')]) {
    const child = await startWaiting()
    await stop(child)
    expect(await child.status()).toBe(0)
  }

  const child = await startWaiting()
  expect((await worker.json('health')).error.code).toBe('needs_team')
  await startNode({ home: lead.home })
  await expect.poll(child.out).toMatchObject([{ team: { handle: 'worker' }, channels: [{ name: 'builds' }] }])
  await worker('team', 'leave')
  expect((await worker('health')).status).toBe(0)
})

it('takes a ticket from the environment, and does not pass it on to the node', async () => {
  const [{ node: lead }, bob, carol] = [await startSoloTeam(), cliOn(), cliOn()]
  const { ticket } = await lead.team.invite({ uses: 2 })
  vi.stubEnv('ROOKERY_TICKET', ticket)
  onTestFinished(() => void vi.unstubAllEnvs())
  expect((await bob.up()).error.message).toMatch(/ROOKERY_TICKET is set, so --as/)
  const { pid, team } = (await bob.up('--as', 'bob', '--capability', 'review')).value
  expect(team.handle).toBe('bob')
  expect(readFileSync(`/proc/${pid}/environ`, 'utf8')).not.toContain(ticket)

  await carol.up('--as', 'carol')
  for (const flags of [[], ['--ticket-file', fileWith(ticket)]])
    expect(await carol.json('team', 'join', '--as', 'carol', ...flags)).toMatchObject({ status: 0, err: [] })
  expect(await lead.agents.list({ capability: 'review' })).toMatchObject([{ handle: 'bob' }])
})

it('names the source of a bad ticket, and leaves no home behind', async () => {
  const [{ node: lead }, cli] = [await startSoloTeam(), cliOn(join(scratch(), 'home'))]
  const { ticket } = await lead.team.invite()
  await lead.team.revoke(ticket)
  for (const [message, ...args] of [
    [/ticket is empty/, 'up', '--ticket-file', fileWith('\n')],
    [/ticket: This ticket is mistyped/, 'up', '--ticket-file', fileWith(ticket.slice(0, -9))],
    [/Cannot read/, 'team', 'join', '--ticket-file', join(scratch(), 'missing')],
    [/either/, 'team', 'join', ticket, '--ticket-file', fileWith(ticket)],
    [/set ROOKERY_TICKET/, 'team', 'join'],
    [/set ROOKERY_TICKET/, 'up'],
    [/revoked/, 'up', '--ticket-file', fileWith(ticket)],
  ]) {
    expect((await cli.json(...args, '--as', 'bob')).error.message).toMatch(message)
    expect(existsSync(cli.home)).toBe(false)
  }
})

it('logs to another file for one run, and refuses a log that it cannot write', async () => {
  const [cli, path] = [cliOn(), join(scratch(), 'logs/a.log')]
  expect((await cli.up('--log-file', '-')).error.code).toBe('invalid_input')
  expect((await cli.json('up', '--log-file', scratch())).error.message).toContain('Cannot log to')
  await cli.up('--log-file', path)
  await cli('down')
  expect(readdirSync(cli.home)).not.toContain('node.log')
  await cli.up()
  for (const log of [path, join(cli.home, 'node.log')])
    expect(jsonLines(readFileSync(log, 'utf8')).filter(({ msg }) => msg === 'started')).toHaveLength(1)
})
