import { Level } from 'level'
import { expect, it, onTestFinished, vi } from 'vitest'
import { ControlServer } from '../../dist/control/server.js'
import { RookeryError } from '../../dist/protocol/errors.js'
import { cliOn } from '../support/cli.js'
import { launchJson, startSoloTeam } from '../support/commands.js'
import { scratch } from '../support/fixtures.js'
import { startNode } from '../support/nodes.js'
import { read } from '../support/project.js'

const { version } = JSON.parse(read('package.json'))

it('fails for a frozen node, and for the socket that a crash leaves', async () => {
  const cli = cliOn()
  const node = launchJson(cli, 'up', '--quota', '1')
  await expect.poll(node.out).toMatchObject([{ version }])
  expect(await cli.json('health')).toMatchObject({ status: 0, out: [{ healthy: true }], err: [] })
  node.kill('SIGSTOP')
  expect(await cli.json('health', '--timeout', '200ms')).toMatchObject({
    status: 1,
    error: { code: 'timeout' },
  })
  node.kill('SIGKILL')
  await node.closed
  expect(await cli.json('health')).toMatchObject({ status: 1, error: { code: 'not_running' } })
})

it('fails for a node that answers, but whose store cannot be written', async () => {
  const cli = cliOn((await startNode()).home)
  const failing = vi.spyOn(Level.prototype, 'batch').mockImplementation(() => {
    throw new Error('the disk is broken')
  })
  onTestFinished(() => failing.mockRestore())
  expect(await cli.json('health')).toMatchObject({ status: 1, error: { code: 'store_failed' } })
  expect((await cli('status')).stdout).toMatch(new RegExp(`^version +${version}$`, 'm'))
})

it('fails for a member that has been removed', async () => {
  const [{ node: lead }, bob] = [await startSoloTeam(), await startNode()]
  await bob.team.join((await lead.team.invite()).ticket, { as: 'bob' })
  await lead.team.remove('bob')
  await expect.poll(async () => (await cliOn(bob.home).json('health')).error?.code).toBe('not_member')
})

it.each([
  [undefined, [/^The running node is older than this command/]],
  ['0.0.9', [/^The running node \(0\.0\.9\) is older/]],
  ['999.0.0', []],
])(
  'asks a node of version %s within the first round trip, and warns if it is older',
  async (reported, warnings) => {
    const home = scratch()
    let onVersion = () => {}
    const askedForVersion = new Promise((resolve) => {
      onVersion = resolve
    })
    const server = new ControlServer(async (name) => {
      if (name === 'version') onVersion()
      // A command that waited for one answer before it asked this would hang here.
      await askedForVersion
      if (name === 'version' && reported) return reported
      if (name === 'status') return { home }
      throw new RookeryError('invalid_input', `The running node has no operation "${name}".`)
    })
    await server.listen(home)
    onTestFinished(() => server.stopListening())
    const { status, err } = await cliOn(home).json('health')
    expect(status).toBe(0)
    expect(err.map(({ warning }) => warning.message)).toEqual(
      warnings.map((each) => expect.stringMatching(each)),
    )
  },
)
