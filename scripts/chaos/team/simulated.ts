// A team's run in the simulator, where an observer also watches the links and the disks.
import { FEATURES } from '../../../dist/node/features.js'
import { LIMITS } from '../../../dist/protocol/limits.js'
import { Random } from '../../simulator/random.js'
import type { FaultKind } from '../plan.js'
import type { RunOptions } from '../run.js'
import { type SeedResult, simulate, type Trace } from '../simulated/run.js'
import { Observer } from './observer.js'
import { chooseLimits, TeamRun, WORKLOADS } from './run.js'
import { SimulatedOperator } from './simulated-operator.js'

/** Without `nodes`, the seed chooses from 3 to 6. */
export type TeamOptions = Omit<RunOptions, 'nodes' | 'sabotage'> & { nodes?: number }

const SECONDS_PER_FAULT = 4

export async function simulateTeam(options: TeamOptions, trace: Trace = () => {}): Promise<SeedResult> {
  const random = new Random(options.seed, 'team')
  const nodes = options.nodes ?? random.between(3, 6)
  const eligible = random.oneIn(12) ? 1 : random.between(Math.max(3, nodes - 2), nodes)
  const workloads = WORKLOADS.map((make) => make()).filter(({ oneIn = 1 }) => random.oneIn(oneIn))
  const limits = { ...LIMITS }
  const features = FEATURES.splice(0, Infinity, ...workloads.flatMap((workload) => workload.features))
  Object.assign(LIMITS, chooseLimits(random))
  const scenario = { ...options, nodes, faults: chooseFaults(options, random) }
  try {
    return await simulate(scenario, trace, async (world, onFault, simulation) => {
      const observer = new Observer(simulation, (check, message) => run.fail(check, message))
      const operator = new SimulatedOperator(
        simulation,
        observer,
        world.machines,
        eligible,
        options.patience * 1000,
      )
      const run: TeamRun = new TeamRun(scenario, workloads, {
        world,
        operator,
        record: () => observer.record,
        logs: () => simulation.machines.flatMap(({ name, log }) => log.map((line) => `${name} ${line}`)),
        writeMs: () => 6 * simulation.internet.conditions.delayMs,
      })
      const verdict = await run.run(onFault)
      return {
        ...verdict,
        counts: { ...verdict.counts, ...observer.counts, 'lost stores': operator.lostStores },
      }
    })
  } finally {
    Object.assign(LIMITS, limits)
    FEATURES.splice(0, Infinity, ...features)
  }
}

/** A seed has only some of the kinds, and so is short. An absence makes it three times as long, so few have one. */
function chooseFaults({ faults, seconds }: TeamOptions, random: Random): FaultKind[] {
  const count = Math.ceil(seconds / SECONDS_PER_FAULT)
  const kinds = random.oneIn(4) || faults.length === 1 ? faults : faults.filter((kind) => kind !== 'absence')
  const chosen: FaultKind[] = []
  while (chosen.length < count) chosen.push(...random.shuffled(kinds))
  return chosen.slice(0, count)
}
