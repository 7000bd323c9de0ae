// One chaos run in the simulator.
import { env } from '../../../dist/core/env.js'
import { Simulation } from '../../simulator/simulation.js'
import type { Violation } from '../checks/judge.js'
import { SIMULATED_FAULT_KINDS } from '../plan.js'
import { type Counts, countWork, describeFault } from '../report.js'
import { type RunOptions, runChaos } from '../run.js'
import { SABOTAGE } from '../sabotage.js'
import { SimulatedWorld } from './world.js'

/** Simulated time costs little and work costs much. So a run is longer than a real one, and its agents are slower. */
export const DEFAULTS = { nodes: 4, seconds: 60, slowdown: 10, patience: 600, faults: SIMULATED_FAULT_KINDS }

export interface SeedResult {
  seed: number
  counts: Counts
  violations: Violation[]
  settlingMs: number
  traceHash: string
}

/** `trace` hears of each fault as it strikes, and then of each line that a node has logged. */
export async function simulateChaos(
  options: RunOptions,
  trace: (line: string) => void = () => {},
): Promise<SeedResult> {
  const { seed, nodes, sabotage } = options
  const undoSabotage = sabotage && SABOTAGE[sabotage]()
  const simulation = new Simulation(seed)
  const { scheduler } = simulation
  const world = new SimulatedWorld(simulation, nodes)
  // Such an error would end a real node's process.
  const onCrash = (error: Error): void => {
    world.errors.push(`${scheduler.current.name} crashed: ${error.stack}`)
  }
  process.on('uncaughtException', onCrash)
  try {
    const { history, violations, unflushed, settlingMs } = await scheduler.drive(
      runChaos(world, options, (fault) => trace(describeFault(fault, env.now()))),
    )
    for (const { name, log } of simulation.machines) for (const line of log) trace(`${name} ${line.trim()}`)
    const counts = { ...countWork(history), 'unflushed writes cut': unflushed }
    return { seed, counts, violations, settlingMs, traceHash: scheduler.traceHash }
  } finally {
    process.off('uncaughtException', onCrash)
    simulation.close()
    undoSabotage?.()
  }
}
