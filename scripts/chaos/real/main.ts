// `npm run chaos -- --seed N`. docs/faults.md has the method.
import { mkdtemp, rm, writeFile } from 'node:fs/promises'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { Command, InvalidArgumentError, Option } from 'commander'
import { FAULT_KINDS, type Scenario } from '../plan.js'
import { describeFault, describeOutcome } from '../report.js'
import { runChaos } from '../run.js'
import { SABOTAGE, type Sabotage } from '../sabotage.js'

function wholeNumber(least: number, most: number): (text: string) => number {
  return (text): number => {
    if (/^\d+$/.test(text) && Number(text) >= least && Number(text) <= most) return Number(text)
    throw new InvalidArgumentError(`Give a whole number from ${least} to ${most}.`)
  }
}

const { seed, runs, patience, ...options } = new Command('npm run chaos --')
  .option('--seed <n>', 'what the faults and the work follow from', wholeNumber(0, 2 ** 32), 1)
  .option('--runs <n>', 'how many seeds to run, counting up', wholeNumber(1, 10_000), 1)
  .option('--nodes <n>', 'how many processes', wholeNumber(3, 16), 4)
  .option('--seconds <n>', 'the time over which faults are spread', wholeNumber(1, 600), 40)
  .option('--patience <seconds>', 'how long healed nodes may take to agree', wholeNumber(10, 3600), 180)
  .addOption(
    new Option('--faults <kinds...>', 'which to inflict').choices(FAULT_KINDS).default(FAULT_KINDS, 'all'),
  )
  .addOption(new Option('--sabotage <kind>', 'break the nodes on purpose').choices(Object.keys(SABOTAGE)))
  .parse()
  .opts<Scenario & { runs: number; patience: number; sabotage?: Sabotage }>()

for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => process.exit(1))

for (let each = seed; each < seed + runs; each++) {
  const dir = await mkdtemp(join(tmpdir(), `rookery-chaos-${each}-`))
  const outcome = await runChaos({
    ...options,
    seed: each,
    dir,
    patienceMs: patience * 1000,
    onFault: (fault) => console.error(describeFault(fault)),
  })
  console.log(`Seed ${each} ${describeOutcome(outcome)}`)
  if (outcome.violations.length === 0) await rm(dir, { recursive: true })
  else {
    await writeFile(join(dir, 'outcome.json'), JSON.stringify(outcome))
    console.log(`The homes, their logs and the history are in ${dir}`)
    process.exitCode = 1
  }
}
