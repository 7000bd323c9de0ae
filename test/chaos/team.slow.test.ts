import { expect, it } from 'vitest'
import { TEAM_SABOTAGE } from '../../scripts/chaos/team/sabotage.js'
import { ROOT, run } from '../support/cli.js'

const CATCHERS = {
  'early-signature': 'signedIsDurable',
  'old-term': 'signedInOwnTerm',
  'short-quorum': 'majoritySigned',
  'two-changes': 'oneChangeAtATime',
}

const simulate = (...args) =>
  run(process.execPath, ['--import', 'tsx', 'scripts/chaos/simulated/main.ts', '--team', ...args], {
    cwd: ROOT,
  })

it('keeps a team’s promises over many seeds, each with a trace that another process replays', async () => {
  const { stdout, status } = await simulate('--seeds', '16', '--jobs', '2')
  expect(stdout).toMatch(/^16 of 16 seeds passed, with [1-9]/m)
  expect(stdout.trim().split('\n').at(-1)).not.toMatch(/ 0 /)
  expect(status).toBe(0)
  expect(new Set(stdout.match(/trace \w+/g)).size).toBe(16)

  const replay = await simulate('--seed', '16')
  expect(replay.stdout).toMatch(/^Seed 16 \(trace \w+\) passed/)
  expect(stdout).toContain(replay.stdout)
})

it.each(Object.keys(TEAM_SABOTAGE))('catches the sabotage %s', async (sabotage) => {
  const { stdout, status } = await simulate('--seeds', '8', '--jobs', '1', '--sabotage', sabotage)
  expect(stdout).toContain(`\n  ${CATCHERS[sabotage]}: `)
  expect(status).toBe(1)
})
