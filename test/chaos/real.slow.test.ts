import { expect, it } from 'vitest'
import { ROOT, run } from '../support/cli.js'
import { scratch } from '../support/fixtures.js'

const SHORT = ['--import', 'tsx', 'scripts/chaos/real/main.ts', '--seed', '1', '--nodes', '3']

const chaos = (...args) =>
  run(process.execPath, [...SHORT, ...args], { cwd: ROOT, env: { ...process.env, TMPDIR: scratch() } })

it('keeps every promise through a fault of each kind', async () => {
  const { stdout, status } = await chaos('--seconds', '4')
  expect(stdout).toMatch(/^Seed 1 passed: [1-9]\d* posts/)
  expect(status).toBe(0)
})

it('fails nodes that acknowledge what they have not flushed', async () => {
  const { stdout, status } = await chaos('--seconds', '2', '--faults', 'blackout', '--sabotage', 'no-flush')
  expect(stdout).toMatch(/keptByAuthor: \d+\n +node \d acknowledged .* and lost it/)
  expect(status).toBe(1)
})

it('keeps a team’s promises through a kill, a pause and a partition', async () => {
  const { stdout, status } = await chaos('--team', '--seconds', '6', '--faults', 'kill', 'pause', 'partition')
  expect(stdout).toMatch(/^Seed 1 passed: .* [1-9]\d* results, .* [1-9]\d* locks/)
  expect(status).toBe(0)
})
