import { mkdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs'
import { dirname, join } from 'node:path'
import { expect, it } from 'vitest'
import { LIMITS } from '../src/protocol/limits.js'
import { ROOT, run } from './support/cli.js'
import { scratch } from './support/fixtures.js'

const read = (path) => readFileSync(join(ROOT, path), 'utf8')
const tool = (name) => join(ROOT, 'node_modules/.bin', name)

/** A user's folder, in which `rookery` resolves to this package. */
function project(files) {
  const folder = scratch()
  mkdirSync(join(folder, 'node_modules'))
  symlinkSync(ROOT, join(folder, 'node_modules/rookery'))
  for (const [path, text] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, path)), { recursive: true })
    writeFileSync(join(folder, path), text)
  }
  return folder
}

const [, example] = /```js\n(.*?)```/s.exec(read('README.md'))

it("runs the README's example", async () => {
  const cwd = project({ 'example.mjs': example })
  const { stdout, stderr, status } = await run(process.execPath, ['example.mjs'], { cwd })
  expect({ stderr, status }).toEqual({ stderr: '', status: 0 })
  expect(stdout).toMatch(/^agent_[0-9a-f]{16} { message: 'hello' }\n$/)
})

it('gives a strict program types that need no package but those of Node', async () => {
  const cwd = project({
    'example.mts': `${example}\nexport * from 'rookery/protocol'\nexport * from 'rookery/devnet'\n`,
  })
  const flags = ['--strict', '--noEmit', '--module', 'nodenext', '--target', 'es2022', '--listFiles']
  const { stdout, status } = await run(tool('tsc'), [...flags, 'example.mts'], { cwd })
  const foreign = stdout
    .split('\n')
    .filter((line) => /node_modules\/(?!@?typescript|@types\/node|undici-types|buffer\/)|: error /.test(line))
  expect({ foreign, status }).toEqual({ foreign: [], status: 0 })
})

function lint(path, text) {
  const rules = Object.fromEntries(
    ['biome.json', 'scripts/use-env.grit', 'scripts/libp2p-internals.grit'].map((name) => [name, read(name)]),
  )
  const cwd = project({ ...rules, [path]: text, '.gitignore': 'node_modules' })
  return run(tool('biome'), ['lint', path], { cwd })
}

it.each([
  ['src/core/clock.ts', 'export const now = Date.now()'],
  ['src/features/mail/timer.ts', 'setTimeout(console.log, 1)'],
  ['src/features/hub/wait.ts', "export { setTimeout } from 'node:timers/promises'"],
  ['src/store/dice.ts', 'export const dice = Math.random()'],
  ['src/protocol/nonce.ts', "import { randomBytes } from 'node:crypto'\nexport const nonce = randomBytes(8)"],
])('has the linter refuse, in %s, what must come from env', async (path, text) => {
  const { stderr, status } = await lint(path, `${text}\n`)
  expect(stderr).toContain('core/env.ts')
  expect(status).toBe(1)
})

it.each([
  ['src/protocol/up.ts', '../store/store.js'],
  ['src/protocol/io.ts', 'node:fs'],
  ['src/store/up.ts', '../node/node.js'],
  ['src/node/home/up.ts', '../../control/link.js'],
  ['src/core/channels/up.ts', '../../features/mail/inbox.js'],
  ['src/core/up.ts', '../mesh/mesh.js'],
  ['src/store/up.ts', '../core/core.js'],
  ['src/features/mail/up.ts', '../../node/node.js'],
  ['src/features/polls/sideways.ts', '../hub/hub.js'],
  ['src/features/transfer/files/sideways.ts', '../../mail/inbox.js'],
  ['src/control/up.ts', '../console/app.js'],
  ['src/console/down.ts', '../store/store.js'],
  ['src/node/up.ts', '../gateway/gateway.js'],
  ['src/gateway/down.ts', '../store/store.js'],
  ['src/node/leak.ts', 'libp2p'],
  ['src/mesh/leak.ts', 'level'],
])('has the linter refuse, in %s, an import of %s', async (path, target) => {
  const { stderr, status } = await lint(path, `export * from '${target}'\n`)
  expect(stderr).toContain('noRestrictedImports')
  expect(status).toBe(1)
})

it('states every limit in the docs, with its value', () => {
  const units = { KiB: 1024, MiB: 1024 ** 2, GiB: 1024 ** 3, s: 1000, hours: 3_600_000, days: 86_400_000 }
  const rows = read('docs/limits.md').matchAll(/^\| `(\w+)` \| ([\d,]+) ?(\w*) \|/gm)
  const stated = [...rows].map(([, name, digits, unit]) => [
    name,
    digits.replaceAll(',', '') * (units[unit] ?? 1),
  ])
  expect(Object.fromEntries(stated)).toEqual(LIMITS)
})
