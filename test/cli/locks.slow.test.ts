import { describe, expect, it } from 'vitest'
import { COMMAND, run } from '../support/cli.js'
import { endlessCommand, launchJson, startSoloTeam, untilEnded } from '../support/commands.js'

it('acquires, renews, lists, releases and breaks locks, and says who is in the way', async () => {
  const cli = await startSoloTeam()
  const lock = (...args) => cli.json('lock', ...args)
  const { out } = await lock('acquire', './src/net/', 'docs', '--owner', 'ann', '--reason', 'refactor')
  expect(out).toMatchObject(
    ['src/net', 'docs'].map((name) => ({ name, holder: 'lead', token: 1, owner: 'ann' })),
  )
  expect(await lock('acquire', 'src', '--wait', '100ms')).toMatchObject({
    status: 1,
    error: { code: 'lock_held', message: expect.stringMatching(/lead .*"ann".* "refactor", until 20/) },
  })
  expect((await lock('release', 'docs')).error.code).toBe('not_holder')
  const { value: renewed } = await lock('renew', 'docs', '--owner', 'ann', '--ttl', '1h')
  expect(renewed.until).toBeGreaterThanOrEqual(out[1].since + 3_600_000)
  expect((await lock('release', 'src/net', '--owner', 'ann')).out).toMatchObject([{ name: 'src/net' }])
  expect((await cli('lock', 'list')).stdout).toMatch(/reason\ndocs +lead +ann +1 .* refactor\n$/)
  expect((await lock('break', 'docs', '2')).error.code).toBe('stale_token')
  expect((await cli('lock', 'break', './docs', '1')).stdout).toBe(
    'Broke docs, which lead held with token 1.\n',
  )
  expect(await cli.node.locks.list()).toEqual([])
})

describe.runIf(process.platform === 'linux')('lock run', () => {
  it("passes on the token, the input, the words after -- and the command's exit status", async () => {
    const cli = await startSoloTeam()
    const script = 'cat; echo "$ROOKERY_LOCK_TOKEN" "$@"; echo oops >&2; exit 7'
    const args = [
      COMMAND,
      '--home',
      cli.home,
      'lock',
      'run',
      'a',
      'b',
      '--',
      'sh',
      '-c',
      script,
      'sh',
      '--json',
      '-',
    ]
    expect(await run(process.execPath, args, { input: 'in\n' })).toEqual({
      status: 7,
      stdout: 'in\n1 --json -\n',
      stderr: 'oops\n',
    })
    expect(await cli.node.locks.list()).toEqual([])
    expect((await cli.json('lock', 'run', 'a', 'true')).error.message).toContain('after --')
  })

  it('renews its lock, excludes another run on the same node, and releases at a signal', async () => {
    const cli = await startSoloTeam()
    const command = endlessCommand()
    const holder = launchJson(cli, 'lock', 'run', 'db', '--ttl', '6s', '--', ...command.words)
    const [shell, child, outsideGroup] = await command.pids()
    const [{ until }] = await cli.node.locks.list()
    const refused = launchJson(cli, 'lock', 'run', 'db', '--', 'echo', '1')
    expect([await refused.status(), refused.out(), refused.err()]).toMatchObject([
      1,
      [],
      [{ error: { code: 'lock_held' } }],
    ])
    await expect.poll(async () => (await cli.node.locks.list())[0].until).toBeGreaterThan(until)

    process.kill(outsideGroup)
    holder.kill('SIGTERM')
    expect(await holder.status()).toBe(143)
    await untilEnded([shell, child])
    expect(await cli.node.locks.list()).toEqual([])
  })

  it('ends the command and its children if the lock is lost', async () => {
    const cli = await startSoloTeam()
    const command = endlessCommand()
    const holder = launchJson(cli, 'lock', 'run', 'db', '--', ...command.words)
    const pids = await command.pids()
    const [{ owner }] = await cli.node.locks.list()
    await cli.node.locks.release('db', { owner })
    expect([await holder.status(), holder.err()]).toMatchObject([1, [{ error: { code: 'lease_expired' } }]])
    await untilEnded(pids)
  })
})
