import { expect, it } from 'vitest'
import { TEAM_SABOTAGE } from '../../scripts/chaos/team/sabotage.js'
import { ROOT, run } from '../support/cli.js'

/** The check that fails, and a seed in which it does. If a change of the code spoils that seed, the next few are tried. */
const CATCHERS = {
  'early-signature': ['signedIsDurable', 1],
  'old-term': ['signedInOwnTerm', 1],
  'short-quorum': ['majoritySigned', 1],
  'two-changes': ['oneChangeAtATime', 1],
  'early-start': ['startsInTurn', 2],
  'flat-locks': ['locksExclude', 1],
}

const simulate = (...args) =>
  run(process.execPath, ['--import', 'tsx', 'scripts/chaos/simulated/main.ts', '--team', ...args], {
    cwd: ROOT,
  })

it('keeps a team’s promises over several seeds, each with a trace that another process replays', async () => {
  const { stdout, status } = await simulate('--seed', '2', '--seeds', '6', '--jobs', '1')
  expect(stdout).toMatch(/^6 of 6 seeds passed, with [1-9]/m)
  expect(stdout.trim().split('\n').at(-1)).not.toMatch(/ 0 /)
  expect(status).toBe(0)
  expect(new Set(stdout.match(/trace \w+/g)).size).toBe(6)

  const replay = await simulate('--seed', '5')
  expect(replay.stdout).toMatch(/^Seed 5 \(trace \w+\) passed/)
  expect(stdout).toContain(replay.stdout)
})

it.each(Object.keys(TEAM_SABOTAGE))('catches the sabotage %s', async (sabotage) => {
  const [check, seed] = CATCHERS[sabotage]
  const { stdout, status } = await simulate(
    '--seed',
    `${seed}`,
    '--seeds',
    '10',
    '--bail',
    '--jobs',
    '1',
    '--sabotage',
    sabotage,
  )
  expect(stdout).toContain(`\n  ${check}: `)
  expect(status).toBe(1)
})
