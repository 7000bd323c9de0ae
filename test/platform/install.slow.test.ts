import { mkdirSync, readFileSync, writeFileSync } from 'node:fs'
import { devNull } from 'node:os'
import { join } from 'node:path'
import { expect, it } from 'vitest'
import { ROOT, run } from '../support/cli.js'
import { scratch } from '../support/fixtures.js'

/** Packing and unpacking some 13,000 files takes minutes on a busy machine. */
const TIMEOUT_MS = 900_000

const readJson = (...path) => JSON.parse(readFileSync(join(...path), 'utf8'))

it('installs from its tarball exactly the packages that were tested, and runs', {
  timeout: TIMEOUT_MS,
}, async () => {
  const cwd = scratch()
  // Offline and with an empty cache, npm can take nothing from a registry. The one peer, Node's types, is left out.
  const flags = ['--offline', '--cache', scratch(), '--legacy-peer-deps', '--loglevel', 'error']
  const env = Object.fromEntries(Object.entries(process.env).filter(([name]) => !/^npm_/i.test(name)))
  const npm = (...args) => run('npm', [...args, ...flags], { cwd, env })
  writeFileSync(join(cwd, 'package.json'), '{}')
  // npm 10 runs `prepare` all the same, and says so before it names the tarball.
  const tarball = (await npm('pack', ROOT, '--ignore-scripts')).stdout.trim().split('\n').at(-1)
  expect(await npm('install', `./${tarball}`)).toMatchObject({ stderr: '', status: 0 })

  const tested = Object.entries(readJson(ROOT, 'package-lock.json').packages)
    .filter(([path, { dev }]) => path && !dev)
    .map(([path, { version }]) => `${path}@${version}`)
  const found = Object.keys(readJson(cwd, 'package-lock.json').packages)
    .filter((path) => path && path !== 'node_modules/rookery')
    .map(
      (path) => `${path.replace('node_modules/rookery/', '')}@${readJson(cwd, path, 'package.json').version}`,
    )
  expect(found.sort()).toEqual(tested.sort())
  expect(found).toContainEqual(expect.stringMatching(/^node_modules\/@libp2p\/peer-store@/))

  const [, example] = /```js\n(.*?)```/s.exec(readFileSync(join(ROOT, 'README.md'), 'utf8'))
  writeFileSync(join(cwd, 'example.mjs'), example)
  expect(await run(process.execPath, ['example.mjs'], { cwd })).toMatchObject({
    stdout: expect.stringContaining('hello'),
    status: 0,
  })
})

it('names the flag without which a global install from git would leave only a dead link', async () => {
  const env = { ...process.env, _PACOTE_NO_PREPARE_: 'git+file:///rookery', npm_config_global: 'true' }
  const { stderr, status } = await run(process.execPath, ['scripts/build.mjs'], { cwd: ROOT, env })
  expect(stderr).toContain('npm install -g --install-links')
  expect(status).toBe(1)
})

it("draws no warning about its scripts when a tarball is installed with the README's flags", async () => {
  const cwd = scratch()
  const { name, version, scripts } = readJson(ROOT, 'package.json')
  mkdirSync(join(cwd, 'package'))
  writeFileSync(join(cwd, 'package/package.json'), JSON.stringify({ name, version, scripts }))
  await run('tar', ['czf', 'rookery.tgz', 'package'], { cwd })
  const [, flags] = /`npm install (.*) \.\/rookery-\*\.tgz`/.exec(
    readFileSync(join(ROOT, 'README.md'), 'utf8'),
  )
  const env = Object.fromEntries(Object.entries(process.env).filter(([name]) => !/^npm_/i.test(name)))
  const args = ['install', ...flags.split(' '), '--offline', '--prefix', scratch(), './rookery.tgz']
  // npm may warn of the user's own settings too.
  env.npm_config_userconfig = devNull
  expect(await run('npm', args, { cwd, env })).toMatchObject({ stderr: '', status: 0 })
})
