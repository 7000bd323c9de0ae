// `npm run chaos -- --seed N`. `--team` runs a team. docs/faults.md has the method.
import { mkdtemp, rm, writeFile } from 'node:fs/promises'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { chaosCommand, wholeNumber } from '../options.js'
import { FAULT_KINDS, type Fault } from '../plan.js'
import { countWork, describeFault, describeOutcome, type Verdict } from '../report.js'
import { type RunOptions, runChaos } from '../run.js'
import { runRealTeam } from '../team/real.js'
import { RealWorld } from './world.js'

const DEFAULTS = { nodes: 4, seconds: 40, slowdown: 1, patience: 180, faults: FAULT_KINDS }

const sabotages = process.argv.includes('--team') ? {} : undefined
const { runs, team, ...options } = chaosCommand('npm run chaos --', DEFAULTS, sabotages)
  .option('--team', "run a team's record, with its own work and checks")
  .option('--runs <n>', 'how many seeds to run, counting up', wholeNumber(1, 10_000), 1)
  .parse()
  .opts<RunOptions & { runs: number; team?: true }>()

async function runMesh(dir: string, scenario: RunOptions, onFault: (fault: Fault) => void): Promise<Verdict> {
  const world = new RealWorld(dir, scenario.nodes, { sabotage: scenario.sabotage })
  const outcome = await runChaos(world, scenario, onFault).finally(() => world.close())
  return { ...outcome, counts: { ...countWork(outcome.history), 'unflushed bytes cut': outcome.unflushed } }
}

for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => process.exit(1))

for (let seed = options.seed; seed < options.seed + runs; seed++) {
  const dir = await mkdtemp(join(tmpdir(), `rookery-chaos-${seed}-`))
  const outcome = await (team ? runRealTeam : runMesh)(dir, { ...options, seed }, (fault) =>
    console.error(describeFault(fault, Date.now())),
  )
  const { counts, violations, settlingMs } = outcome
  console.log(`Seed ${seed} ${describeOutcome(counts, violations, settlingMs)}`)
  if (violations.length === 0) await rm(dir, { recursive: true })
  else {
    await writeFile(join(dir, 'outcome.json'), JSON.stringify(outcome))
    console.log(`The homes, their logs and the outcome are in ${dir}`)
    process.exitCode = 1
  }
}
