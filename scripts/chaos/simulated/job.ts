// One seed of either run, as the command line asks for it.
import type { RunOptions } from '../run.js'
import { simulateTeam, type TeamOptions } from '../team/simulated.js'
import { type SeedResult, simulateChaos } from './run.js'

export type Job = { verbose?: true } & (
  | (RunOptions & { team?: undefined })
  | (TeamOptions & { team: true; sabotage?: string })
)

export function runJob(job: Job): Promise<SeedResult> {
  const trace = job.verbose && console.error
  return job.team ? simulateTeam(job, trace) : simulateChaos(job, trace)
}
