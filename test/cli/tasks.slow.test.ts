import { expect, it } from 'vitest'
import { cliOn } from '../support/cli.js'
import { startSoloTeam } from '../support/commands.js'
import { startNode } from '../support/nodes.js'

it('takes a task through a queue by hand, and shows its input, progress and attempts', async () => {
  const cli = await startSoloTeam()
  const task = async (...args) => (await cli.json('task', ...args)).value
  expect(await cli('task', 'next', 'ci')).toEqual({ status: 0, stdout: '', stderr: '' })
  const flags = '--key c1 --priority -2 --max-attempts 3 --backoff 0ms --capability gpu'.split(' ')
  const { value: build } = await cli.feed(
    '{"commit":"c1"}\r\n',
    'task',
    'create',
    'ci',
    'Build',
    '--input',
    '-',
    ...flags,
  )
  expect(build).toMatchObject({ status: 'open', input: { commit: 'c1' }, attempts: [], priority: -2 })
  const ship = await task('create', 'ci', 'Ship', '--after', build.id.slice(0, 12), '--delay', '1h')
  expect((await cli('task', 'show', ship.id)).stdout).toMatch(
    new RegExp(`^Ship\ntask .*status +waiting for other tasks\nafter +${build.id}\n$`, 's'),
  )

  const next = ['next', 'ci', '--capability', 'gpu', '--lease', '10m', '--wait', '1m', '--owner', 'one']
  expect(await task(...next)).toMatchObject({ id: build.id, generation: 1, claimedByName: 'lead' })
  expect((await cli.json('task', 'submit', build.id, '--result', '1', '--owner', 'two')).error.code).toBe(
    'not_claimant',
  )
  expect(await task('fail', build.id, '--error', 'no\u001b[2J\ncompiler', '--owner', 'one')).toMatchObject({
    status: 'open',
  })
  await task(...next)
  expect((await cli('task', 'renew', build.id, '--progress', '{"step":2}')).stdout).toMatch(
    /input +{"commit":"c1"}\nprogress +{"step":2}\nattempt 1 +@lead .* failed after .*\n {2}│ no\\u001b\[2J\n {2}│ compiler\nattempt 2 .* running\n$/,
  )
  expect(await task('fail', build.id, '--error', 'hopeless', '--no-retry')).toMatchObject({
    status: 'failed',
  })
  expect((await cli.json('task', 'stats')).out).toMatchObject([{ channel: 'ci', failed: 2, open: 0 }])
  expect(await task('retry', build.id)).toMatchObject({ status: 'open' })
  expect(await task('cancel', ship.id)).toMatchObject({ status: 'cancelled' })
  expect((await cli('task', 'stats', '--channel', 'ci')).stdout).toMatch(
    /cancelled\n#ci +0 +1 +0 +0 +0 +0 +1\n$/,
  )
})

it('needs no description outside a team, and says which options need one', async () => {
  const cli = cliOn((await startNode()).home)
  expect((await cli.json('task', 'create', 'ci', 'Build')).value).toMatchObject({ status: 'open' })
  for (const args of [
    ['task', 'create', 'ci', 'Build', '--input', '1'],
    ['lock', 'acquire', 'db'],
  ])
    expect((await cli.json(...args)).error).toMatchObject({
      code: 'needs_team',
      message: expect.stringContaining('team create'),
    })
})
