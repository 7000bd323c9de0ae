import { once } from 'node:events'
import {
  cpSync,
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs'
import { createServer } from 'node:net'
import { join } from 'node:path'
import { expect, it, onTestFinished, vi } from 'vitest'
import { programOf, serviceOf } from '../../dist/runtime/service/definition.js'
import { install, uninstall } from '../../dist/runtime/service/install.js'
import { COMMAND, cliOn, jsonLines, ROOT, run } from '../support/cli.js'
import { isRunning, untilEnded } from '../support/commands.js'
import { scratch } from '../support/fixtures.js'
import { machine } from '../support/mcp-team.js'
import { pretendToBe } from '../support/platform.js'
import { read } from '../support/project.js'

const AWKWARD = `a b%h$HOME\${X}"'<&>;é\\`

/** A user with a folder of their own, whose PATH has only `rookery` and stand-ins for the service managers. */
function newUser(variables = {}) {
  const [HOME, PATH] = [scratch(), scratch()]
  const script = (name, words) =>
    writeFileSync(join(PATH, name), `#!/bin/sh\nexec '${process.execPath}' ${words} "$@"\n`, { mode: 0o755 })
  script('rookery', `'${COMMAND}'`)
  for (const tool of ['systemctl', 'loginctl', 'launchctl'])
    script(tool, `'${join(ROOT, 'test/support/service-manager.mjs')}' ${tool}`)
  const env = { HOME, PATH, ...variables }
  const textOf = (name) => (existsSync(join(HOME, name)) ? readFileSync(join(HOME, name), 'utf8') : '')
  onTestFinished(async () => {
    const pids = readdirSync(HOME).flatMap((name) => (name.endsWith('.pid') ? Number(textOf(name)) : []))
    for (const pid of pids.filter(isRunning)) process.kill(pid, 'SIGKILL')
    await untilEnded(pids)
  })
  async function rookery(...args) {
    const { stdout, stderr, status } = await run(process.execPath, [COMMAND, '--json', ...args], { env })
    const err = jsonLines(stderr)
    const warnings = err.flatMap(({ warning }) => warning?.message ?? [])
    return { status, value: jsonLines(stdout)[0], warnings, error: err.find(({ error }) => error)?.error }
  }
  return Object.assign(rookery, {
    env,
    home: join(HOME, '.rookery'),
    unit: join(HOME, '.config/systemd/user/rookery.service'),
    /** Leaves out the calls that only ask. */
    changes: () =>
      textOf('calls')
        .split('\n')
        .filter((call) => call && !/ (?:show|print)/.test(call)),
    refuse: (pattern) => writeFileSync(join(HOME, 'refused'), pattern),
  })
}

function awkwardHome() {
  const home = join(scratch(), AWKWARD)
  mkdirSync(home)
  return home
}

async function busyPort() {
  const server = createServer().listen(0, '127.0.0.1')
  onTestFinished(() => void server.close())
  await once(server, 'listening')
  return String(server.address().port)
}

it('runs the example that opens its page', async () => {
  const user = newUser()
  const [, example] = /```sh\n(.*?)```/s.exec(read('docs/service.md'))
  const { stdout, stderr, status } = await run('/bin/sh', ['-ec', example], { env: user.env })
  expect({ stderr, status }).toEqual({ stderr: '', status: 0 })
  expect(stdout).toMatch(/runs as the service rookery\.service.*is healthy.*Stopped and removed/s)
  expect(user.changes()).toEqual([
    `systemctl --user enable ${user.unit}`,
    'systemctl --user restart rookery.service',
    `loginctl --no-ask-password enable-linger ${process.getuid()}`,
    'systemctl --user disable --now rookery.service',
    'systemctl --user daemon-reload',
  ])
  expect([user.unit, join(user.home, 'key.json')].map(existsSync)).toEqual([false, true])
  expect((await user('health')).error.code).toBe('not_running')
  expect(await user('service', 'uninstall')).toMatchObject({ status: 0, value: { removed: false } })
})

it('prints a unit that systemd accepts and reads as it was meant, whatever the home is called', async () => {
  const [folder, home] = [scratch(), awkwardHome()]
  const user = newUser({ ROOKERY_TICKET: 'rookery1secret', ROOKERY_BOOTSTRAP: home })
  const env = { PATH: process.env.PATH, HOME: folder, XDG_RUNTIME_DIR: folder }
  const verify = (path, more) =>
    run('systemd-analyze', ['--user', 'verify', path], { env: { ...env, ...more } })
  let path = ''
  for (const flags of [[], ['--home', home, '--no-lan', '--quota', '1MB', '--log-file', '-']]) {
    const { name, text } = (await user('service', 'install', '--print', ...flags)).value
    expect(text).not.toContain('rookery1secret')
    path = join(folder, name)
    writeFileSync(path, text)
    expect(await verify(path)).toEqual({ stdout: '', stderr: '', status: 0 })
  }

  // At this level, systemd prints what it has parsed. It turns $$ into $ only when it runs the command.
  const { stdout } = await verify(path, { SYSTEMD_LOG_LEVEL: 'debug' })
  const [, line] = /Command Line: (.*)/.exec(stdout)
  const words = (await run('/bin/sh', ['-c', `printf '%s\\n' ${line}`])).stdout.replaceAll('$$', '$')
  expect(words.trimEnd().split('\n')).toEqual([
    ...[process.execPath, COMMAND, 'up', '--home', home],
    ...['--no-lan', '--quota', '1000000', '--log-file', '-'],
  ])
  expect(stdout).toContain(`Environment: ROOKERY_BOOTSTRAP=${home}\n`)
  expect(readFileSync(path, 'utf8')).toContain('\nRestart=on-failure\n')
  expect(readdirSync(user.env.HOME)).toEqual([])
})

it('names a service for its folder, however that is reached', async () => {
  const [user, folder] = [newUser(), scratch()]
  symlinkSync(folder, join(folder, 'link'))
  const nameOf = async (home) => (await user('service', 'install', '--print', '--home', home)).value.name
  const names = await Promise.all(
    ['a/Web 1', 'link/a/Web 1/', 'b/Web 1'].map((path) => nameOf(join(folder, path))),
  )
  expect(names[0]).toMatch(/^rookery-web-1-[0-9a-f]{8}\.service$/)
  expect(names.map((name) => name === names[0])).toEqual([true, true, false])
})

it('replaces a running node, restarts only for a change, and starts again after down', async () => {
  const [user, cli] = [newUser(), cliOn(awkwardHome())]
  const installWith = (...flags) => user('service', 'install', '--home', cli.home, ...flags)
  const { pid, agentId } = (await cli.up()).value
  user.refuse('enable-linger')
  const first = await installWith('--join', 'builds')
  expect(first.warnings).toEqual([
    expect.stringContaining(`(pid ${pid}) was stopped`),
    expect.stringContaining('sudo loginctl enable-linger'),
  ])
  expect((await cli.json('status')).value).toMatchObject({
    agentId,
    pid: first.value.pid,
    channels: [{ name: 'builds' }],
  })
  expect((await installWith('--join', 'builds')).value).toEqual(first.value)
  await installWith('--quota', '50MB')
  expect((await cli.json('status')).value.store.quota).toBe(50_000_000)
  await cli('down')
  await installWith('--quota', '50MB')
  expect((await cli('health')).status).toBe(0)
})

it('runs the owner of a team on this machine, whose clients then go on', async () => {
  const local = machine()
  const client = await local.connect()
  await client('status')
  const user = newUser({ ROOKERY_HOME: join(local.home, '.rookery') })
  const { value } = await user('service', 'install', '--team', 'acme')
  expect(value.name).toMatch(/^rookery-acme-[0-9a-f]{8}\.service$/)
  const online = async () =>
    (await user('team', 'show', '--team', 'acme')).value.members.map(({ online }) => online)
  await expect.poll(online).toEqual([true, true])
  expect((await user('status', '--team', 'acme')).value.pid).toBe(value.pid)
})

it('puts back what ran before when the node does not start', async () => {
  const user = newUser()
  const failing = ['service', 'install', '--metrics', await busyPort()]
  expect((await user(...failing)).error.message).toMatch(
    /did not start.*journalctl.*No service was installed/,
  )
  expect([user.unit, user.home].map(existsSync)).toEqual([false, false])

  await cliOn(user.home).up()
  expect((await user(...failing)).status).toBe(1)
  expect((await user('health')).status).toBe(0)

  await user('service', 'install')
  const text = readFileSync(user.unit, 'utf8')
  expect((await user(...failing)).error.message).toContain('The earlier service is kept.')
  expect(readFileSync(user.unit, 'utf8')).toBe(text)
  await expect.poll(async () => (await user('health')).status).toBe(0)
})

it('changes nothing for a bad flag, a line break, a temporary copy or a systemd that is out of reach', async () => {
  const user = newUser()
  const errorOf = async (...flags) => (await user('service', 'install', ...flags)).error
  expect((await errorOf('--listen', 'nonsense')).code).toBe('invalid_input')
  expect((await errorOf('--home', join(user.env.HOME, 'a\nExecStartPre=b'))).message).toContain('line break')
  expect((await errorOf('--team', 'nobody')).message).toContain('no team nobody')

  const cached = join(scratch(), '_npx/0a1b/node_modules/rookery')
  for (const part of ['dist', 'package.json'])
    cpSync(join(ROOT, part), join(cached, part), { recursive: true })
  symlinkSync(join(ROOT, 'node_modules'), join(cached, 'node_modules'))
  const fromCache = [join(cached, 'dist/cli/main.js'), 'service', 'install']
  expect((await run(process.execPath, fromCache, { env: user.env })).stderr).toContain('npm install -g')

  user.refuse('systemctl')
  expect(await errorOf()).toEqual({
    code: 'unsupported_platform',
    message: expect.stringMatching(/nothing was changed.*Refused for the test/),
  })
  rmSync(join(user.env.PATH, 'systemctl'))
  expect((await errorOf()).message).toContain('There is no systemctl')
  expect(readdirSync(user.env.HOME).sort()).toEqual(['calls', 'refused'])
})

it('installs, changes and removes a launchd agent on macOS', async () => {
  const [user, home] = [newUser(), awkwardHome()]
  for (const [name, value] of Object.entries(user.env)) vi.stubEnv(name, value)
  onTestFinished(() => void vi.unstubAllEnvs())
  pretendToBe('darwin')
  const agent = serviceOf(home)
  const warn = vi.fn()
  const installWith = (...flags) =>
    install(agent, { home, text: agent.define(programOf(COMMAND, home, flags)), warn })
  const pid = await installWith()
  expect(await installWith()).toBe(pid)
  await installWith('--join', 'builds')
  expect((await cliOn(home).json('status')).value).toMatchObject({ home, channels: [{ name: 'builds' }] })
  expect(warn).toHaveBeenCalledWith(expect.stringContaining('only while you are logged in'))
  expect(agent.path).toBe(join(user.env.HOME, 'Library/LaunchAgents', `${agent.name}.plist`))
  expect(await uninstall(agent)).toBe(true)
  expect(existsSync(agent.path)).toBe(false)
  expect(
    user
      .changes()
      .map((call) => call.split(' ')[1])
      .join(' '),
  ).toBe('enable bootstrap kickstart enable enable bootout bootstrap kickstart bootout')
})

it('says what to do on a system with neither service manager', () => {
  pretendToBe('win32')
  expect(() => serviceOf(scratch())).toThrow('have your supervisor run "rookery up --log-file -"')
})
