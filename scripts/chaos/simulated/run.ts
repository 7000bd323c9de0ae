// One chaos run in the simulator.
import { env } from '../../../dist/core/env.js'
import { rememberSignatures } from '../../simulator/signatures.js'
import { Simulation } from '../../simulator/simulation.js'
import { type Fault, SIMULATED_FAULT_KINDS } from '../plan.js'
import { countWork, describeFault, type Verdict } from '../report.js'
import { type RunOptions, runChaos } from '../run.js'
import { SABOTAGE } from '../sabotage.js'
import { SimulatedWorld } from './world.js'

/** Simulated time costs little and work costs much. So a run is longer than a real one, and its agents are slower. */
export const DEFAULTS = { nodes: 4, seconds: 60, slowdown: 10, patience: 600, faults: SIMULATED_FAULT_KINDS }

export interface SeedResult extends Verdict {
  seed: number
  traceHash: string
}

/** Hears of each fault as it strikes, and then of each line that a node has logged. */
export type Trace = (line: string) => void

export async function simulateChaos(options: RunOptions, trace: Trace = () => {}): Promise<SeedResult> {
  const undoSabotage = options.sabotage && SABOTAGE[options.sabotage]()
  return simulate(options, trace, async (world, onFault) => {
    const { history, violations, unflushed, settlingMs } = await runChaos(world, options, onFault)
    return { counts: { ...countWork(history), 'unflushed writes cut': unflushed }, violations, settlingMs }
  }).finally(undoSabotage)
}

/** Gives `run` a simulation of its own, and lets time pass until it has ended. */
export async function simulate(
  { seed, nodes }: Pick<RunOptions, 'seed' | 'nodes'>,
  trace: Trace,
  run: (world: SimulatedWorld, onFault: (fault: Fault) => void, simulation: Simulation) => Promise<Verdict>,
): Promise<SeedResult> {
  const simulation = new Simulation(seed)
  const { scheduler } = simulation
  const world = new SimulatedWorld(simulation, nodes)
  // Such an error would end a real node's process.
  const onCrash = (error: Error): void => {
    world.errors.push(`${scheduler.current.name} crashed: ${error.stack}`)
  }
  process.on('uncaughtException', onCrash)
  const forgetSignatures = rememberSignatures()
  try {
    const verdict = await scheduler.drive(
      run(world, (fault) => trace(describeFault(fault, env.now())), simulation),
    )
    for (const { name, log } of simulation.machines) for (const line of log) trace(`${name} ${line.trim()}`)
    return { seed, ...verdict, traceHash: scheduler.traceHash }
  } finally {
    process.off('uncaughtException', onCrash)
    forgetSignatures()
    simulation.close()
  }
}
