// `npm run simulate -- --seeds 1000`, or `-- --seed N` to replay one. `--team` runs a team. docs/faults.md has the method.
import { fork } from 'node:child_process'
import { once } from 'node:events'
import { availableParallelism } from 'node:os'
import { join } from 'node:path'
import { chaosCommand, wholeNumber } from '../options.js'
import { TEAM_FAULT_KINDS } from '../plan.js'
import { type Counts, describeCounts, describeOutcome } from '../report.js'
import { sabotageTeams, TEAM_SABOTAGE, type TeamSabotage } from '../team/sabotage.js'
import type { Job } from './job.js'
import type { SeedResult } from './run.js'

/** A run makes much short-lived garbage, and V8 collects less often in a larger space. */
const YOUNG_HEAP = '--max-semi-space-size=64'

const TEAM_DEFAULTS = { seconds: 36, slowdown: 25, patience: 300, faults: TEAM_FAULT_KINDS }

// The nodes' code is imported late, since a team's sabotage rewrites modules as they load.
const command = process.argv.includes('--team')
  ? chaosCommand('npm run simulate --', TEAM_DEFAULTS, TEAM_SABOTAGE)
  : chaosCommand('npm run simulate --', (await import('./run.js')).DEFAULTS)
const { seeds, jobs, bail, ...options } = command
  .option('--team', "run a team's record, with its own faults, checks and sabotages")
  .option('--seeds <n>', 'how many seeds to run, counting up', wholeNumber(1, 1_000_000), 1)
  .option('--jobs <n>', 'how many processes share the seeds', wholeNumber(1, 256), availableParallelism())
  .option('--bail', 'start no more seeds once one has failed')
  .option('--verbose', "print the faults and the nodes' logs, and use only one process")
  .parse()
  .opts<Job & { seeds: number; jobs: number; bail?: true }>()

const queue = Array.from({ length: seeds }, (_, index) => options.seed + index)
/** Shared by the workers. Each takes the next seed when it is free. */
const remaining = queue.values()
const rewrites = options.team && options.sabotage ? [options.sabotage] : []
const totals: Counts = {}
const failed: number[] = []
let passed = 0

function report({ seed, counts, violations, settlingMs, traceHash }: SeedResult): void {
  console.log(
    `Seed ${seed} (trace ${traceHash.slice(0, 16)}) ${describeOutcome(counts, violations, settlingMs)}`,
  )
  for (const [name, count] of Object.entries(counts)) totals[name] = (totals[name] ?? 0) + count
  if (violations.length > 0) failed.push(seed)
  else passed++
  if (bail && failed.length > 0) queue.length = 0
}

async function runHere(): Promise<void> {
  for (const kind of rewrites) await sabotageTeams(kind as TeamSabotage)
  const { runJob } = await import('./job.js')
  for (const seed of remaining) report(await runJob({ ...options, seed }))
}

async function runInWorker(): Promise<void> {
  const worker = fork(join(import.meta.dirname, 'worker.ts'), rewrites, {
    execArgv: [...process.execArgv, YOUNG_HEAP],
  })
  let current: number | undefined
  worker.on('exit', (code) => {
    if (code !== 0) throw new Error(`The process that ran seed ${current} has died.`)
  })
  await once(worker, 'message')
  for (current of remaining) {
    worker.send({ ...options, seed: current })
    const [result] = await once(worker, 'message')
    report(result)
  }
  worker.disconnect()
}

const workers = options.verbose ? 1 : Math.min(jobs, seeds)
if (workers === 1) await runHere()
else await Promise.all(Array.from({ length: workers }, runInWorker))

if (seeds > 1)
  console.log(`${passed} of ${passed + failed.length} seeds passed, with ${describeCounts(totals)}.`)
if (failed.length > 0) {
  console.log(`Failed: ${failed.sort((a, b) => a - b).join(', ')}. Replay one with --seed N --verbose.`)
  process.exitCode = 1
}
