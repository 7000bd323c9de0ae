import { expect, it } from 'vitest'
import { SABOTAGE } from '../../scripts/chaos/sabotage.js'
import { DEFAULTS, simulateChaos } from '../../scripts/chaos/simulated/run.js'
import { ROOT, run } from '../support/cli.js'

const CATCHERS = {
  'no-flush': 'keptByAuthor',
  'early-ack': 'keptByAuthor',
  'drop-entries': 'deliveredToAll',
  'repeat-mail': 'deliveredOnce',
  'double-grant': 'oneLiveClaim',
}

const simulate = (...args) =>
  run(process.execPath, ['--import', 'tsx', 'scripts/chaos/simulated/main.ts', ...args], { cwd: ROOT })

it('passes many seeds, each with a trace of its own that another process replays', async () => {
  const { stdout, status } = await simulate('--seeds', '16', '--jobs', '2')
  expect(stdout).toMatch(/^16 of 16 seeds passed, with [1-9]/m)
  expect(stdout.trim().split('\n').at(-1)).not.toMatch(/ 0 /)
  expect(status).toBe(0)
  expect(new Set(stdout.match(/trace \w+/g)).size).toBe(16)

  const replay = await simulate('--seed', '16')
  expect(replay.stdout).toMatch(/^Seed 16 \(trace \w+\) passed/)
  expect(stdout).toContain(replay.stdout)
})

it('names the seeds that fail, and exits with 1', async () => {
  const { stdout, status } = await simulate('--seed', '3', '--sabotage', 'no-flush')
  expect(stdout).toMatch(/^Seed 3 .* FAILED[\s\S]*^Failed: 3\./m)
  expect(status).toBe(1)
})

// Whether one seed meets a defect changes with any change to the code, so each has a few chances.
it.each(Object.keys(SABOTAGE))('catches the sabotage %s', async (sabotage) => {
  let checks = []
  for (let seed = 1; seed <= 12 && !checks.includes(CATCHERS[sabotage]); seed++) {
    const { violations } = await simulateChaos({ ...DEFAULTS, patience: 60, seed, sabotage })
    checks = violations.map(({ check }) => check)
  }
  expect(checks).toContain(CATCHERS[sabotage])
})
