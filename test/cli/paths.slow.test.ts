// biome-ignore-all lint/suspicious/noTemplateCurlyInString: These are the placeholders that users type.
import { existsSync, mkdirSync, readdirSync, renameSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { expect, it, onTestFinished, vi } from 'vitest'
import { Rookery } from '../../dist/index.js'
import { expandLeadingFolder } from '../../src/core/home/expansion.js'
import { flagsOfHome, resolveHome } from '../../src/core/home/paths.js'
import { readConfig } from '../../src/node/home/config.js'
import { COMMAND, run } from '../support/cli.js'
import { scratch } from '../support/fixtures.js'
import { startDevnet, startNode } from '../support/nodes.js'

/** Gives the test a user's folder of its own, which `HOME` and `DATA` both name. */
function userFolder() {
  const folder = scratch()
  vi.stubEnv('HOME', folder)
  vi.stubEnv('DATA', folder)
  onTestFinished(() => vi.unstubAllEnvs())
  return folder
}

const cliIn = (cwd, ...args) => run(process.execPath, [COMMAND, ...args], { cwd })

it.each(['~', '$HOME', '${HOME}', '${userHome}', '$DATA', '${DATA}', '${env:DATA}', '$env:DATA', '%DATA%'])(
  'expands %s in a home and in ROOKERY_HOME',
  (start) => {
    const home = join(userFolder(), 'x')
    vi.stubEnv('ROOKERY_HOME', `${start}/x`)
    expect([resolveHome(`${start}/x`), resolveHome()]).toEqual([home, home])
  },
)

it.each([
  '${workspaceFolder}',
  '${input:folder}',
  '${DATA:-x}',
  '$UNSET',
  '$EMPTY',
  '%UNSET%',
  '$(pwd)',
  '{{project}}',
  '<folder>',
  '~alice',
])('refuses %s, and names it', (placeholder) => {
  userFolder()
  vi.stubEnv('EMPTY', '')
  vi.stubEnv('ROOKERY_HOME', `${placeholder}/x`)
  expect(() => resolveHome(`${placeholder}/x`)).toThrow(`the placeholder ${placeholder},`)
  expect(() => resolveHome()).toThrow(/^ROOKERY_HOME: /)
  expect(flagsOfHome('/x')).toEqual(['--home', '/x'])
})

it('leaves alone the folders that exist, and signs that are no placeholder', () => {
  const folder = join(userFolder(), '$DATA')
  mkdirSync(folder)
  for (const name of ['new', 'c$', '100%', '$5', 'a~b'])
    expect(resolveHome(join(folder, name))).toBe(join(folder, name))
})

it('writes no key into the current project', async () => {
  const [user, project] = [userFolder(), scratch()]
  expect((await cliIn(project, 'mcp', '--home', '${HOME}/x')).status).toBe(0)
  expect((await cliIn(project, 'swarm-key', '$DATA/swarm.key')).status).toBe(0)
  expect((await cliIn(project, 'owner', 'new', '~/phrase')).status).toBe(0)
  for (const home of ['${workspaceFolder}/x', ''])
    expect(await cliIn(project, 'init', '--home', home)).toMatchObject({
      status: 1,
      stderr: expect.stringMatching(/^error: home/),
    })
  expect(readdirSync(project)).toEqual([])
  expect(readdirSync(user).sort()).toEqual(['phrase', 'swarm.key', 'x'])
  expect(existsSync(join(user, 'x/key.json'))).toBe(true)
})

it('reaches a home that exists under a literal name, and makes no other beside it', async () => {
  const [user, project] = [userFolder(), scratch()]
  const { stdout } = await cliIn(project, 'init', '--home', 'plain/x')
  renameSync(join(project, 'plain'), join(project, '${HOME}'))
  for (const home of ['${HOME}/x', join(project, '${HOME}/x')])
    expect((await cliIn(project, 'id', '--home', home)).stdout).toBe(stdout)
  await cliIn(project, 'init', '--home', '${HOME}/y')
  expect([readdirSync(join(project, '${HOME}')), readdirSync(user)]).toEqual([['x'], ['y']])
})

it("expands the library's paths", async () => {
  const user = userFolder()
  await cliIn(user, 'swarm-key', 'swarm.key')
  const node = await startNode({ home: '${HOME}/a', swarmKey: '~/swarm.key' })
  expect(node.home).toBe(join(user, 'a'))
  expect((await readConfig(node.home)).swarmKey).toBe(join(user, 'swarm.key'))
  expect((await node.backup('$DATA/backup')).folder).toBe(join(user, 'backup'))
  await Rookery.restore('~/backup', { home: '%DATA%/b' })
  expect(existsSync(join(user, 'b/key.json'))).toBe(true)
  expect((await node.files.share('~/swarm.key', { to: node.identity.did })).path).toBe(
    join(user, 'swarm.key'),
  )
  expect((await startDevnet({ size: 1, dir: '~/devnet' })).dir).toBe(join(user, 'devnet'))
  await expect(Rookery.start({ home: '' })).rejects.toMatchObject({ code: 'invalid_input' })
})

it('expands a swarm key in config.json', async () => {
  const home = userFolder()
  const read = (swarmKey) => {
    writeFileSync(join(home, 'config.json'), JSON.stringify({ swarmKey }))
    return readConfig(home)
  }
  for (const path of ['~/k', '${DATA}/k', 'k']) expect((await read(path)).swarmKey).toBe(join(home, 'k'))
  await expect(read('$UNSET/k')).rejects.toMatchObject({ code: 'invalid_config' })
})

it("expands nothing in a file's own name, which a peer may have chosen", () => {
  const user = userFolder()
  expect(expandLeadingFolder('$DATA/in/$HOME.txt', 'path')).toBe(join(user, 'in/$HOME.txt'))
  expect(expandLeadingFolder('$HOME', 'path')).toBe(join(process.cwd(), '$HOME'))
})
