import { expect, it } from 'vitest'
import { LIMITS } from '../src/protocol/limits.js'
import { run } from './support/cli.js'
import { project, read, tool } from './support/project.js'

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

it('states every limit in the docs, with its value', () => {
  const units = { KiB: 1024, MiB: 1024 ** 2, GiB: 1024 ** 3, s: 1000, hours: 3_600_000, days: 86_400_000 }
  const rows = read('docs/limits.md').matchAll(/^\| `(\w+)` \| ([\d,]+) ?(\w*) \|/gm)
  const stated = [...rows].map(([, name, digits, unit]) => [
    name,
    digits.replaceAll(',', '') * (units[unit] ?? 1),
  ])
  expect(Object.fromEntries(stated)).toEqual(LIMITS)
})
