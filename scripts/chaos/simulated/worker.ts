// A process that runs each seed that `main.ts` sends it, and answers with the result.
import { sabotageTeams, type TeamSabotage } from '../team/sabotage.js'
import type { Job } from './job.js'

const [sabotage] = process.argv.slice(2) as TeamSabotage[]
if (sabotage) await sabotageTeams(sabotage)
const { runJob } = await import('./job.js')

process.on('disconnect', () => process.exit())
process.on('message', async (job: Job) => process.send?.(await runJob(job)))
process.send?.('ready')
