import { expect, it } from 'vitest'
import { run } from './support/cli.js'
import { project, read, tool } from './support/project.js'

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
