// `npm run chaos -- --seed N`. docs/faults.md has the method.
import { mkdtemp, rm, writeFile } from 'node:fs/promises'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { chaosCommand, wholeNumber } from '../options.js'
import { FAULT_KINDS } from '../plan.js'
import { countWork, describeFault, describeOutcome } from '../report.js'
import { type RunOptions, runChaos } from '../run.js'
import { RealWorld } from './world.js'

const DEFAULTS = { nodes: 4, seconds: 40, slowdown: 1, patience: 180, faults: FAULT_KINDS }

const { runs, ...options } = chaosCommand('npm run chaos --', DEFAULTS)
  .option('--runs <n>', 'how many seeds to run, counting up', wholeNumber(1, 10_000), 1)
  .parse()
  .opts<RunOptions & { runs: number }>()

for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => process.exit(1))

for (let seed = options.seed; seed < options.seed + runs; seed++) {
  const dir = await mkdtemp(join(tmpdir(), `rookery-chaos-${seed}-`))
  const world = new RealWorld(dir, options)
  const outcome = await runChaos(world, { ...options, seed }, (fault) =>
    console.error(describeFault(fault, Date.now())),
  ).finally(() => world.close())
  const { history, unflushed, violations, settlingMs } = outcome
  const counts = { ...countWork(history), 'unflushed bytes cut': unflushed }
  console.log(`Seed ${seed} ${describeOutcome(counts, violations, settlingMs)}`)
  if (violations.length === 0) await rm(dir, { recursive: true })
  else {
    await writeFile(join(dir, 'outcome.json'), JSON.stringify(outcome))
    console.log(`The homes, their logs and the history are in ${dir}`)
    process.exitCode = 1
  }
}
