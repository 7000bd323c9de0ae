// What the activities of a node's agent have in common.
import { sleep } from '../../dist/core/env.js'
import type { ErrorCode, Rookery } from '../../dist/index.js'
import { RookeryError } from '../../dist/protocol/errors.js'
import type { Random } from '../simulator/random.js'
import type { Cluster } from './cluster.js'
import type { History } from './history.js'

/** What an agent has in any run. */
export interface Caller {
  index: number
  cluster: Pick<Cluster, 'machine'>
  history: Pick<History, 'errors'>
  random: Random
  /** Multiplies the pauses of its activities. */
  slowdown: number
  /** A text that no other call gives. */
  newName(): string
}

export interface Agent extends Caller {
  cluster: Cluster
  history: History
}

/** Something that an agent does again and again. */
export interface Activity<Who extends Caller = Agent> {
  pauseMs: number
  /** The refusals that honest use can meet. */
  refusals: ErrorCode[]
  act(node: Rookery, agent: Who): Promise<void>
}

/** A call that fails promises nothing. An error that neither a fault nor the activity explains fails the run. */
export async function attempt<Who extends Caller>(
  { act, refusals }: Activity<Who>,
  agent: Who,
): Promise<void> {
  const { node } = agent.cluster.machine(agent.index)
  if (!node) return
  await act(node, agent).catch((error) => {
    const isExcused = error instanceof RookeryError && ['not_running', ...refusals].includes(error.code)
    if (!isExcused) agent.history.errors.push(`node ${agent.index} answered ${error.code}: ${error.message}`)
  })
}

export async function repeat<Who extends Caller>(
  activity: Activity<Who>,
  agent: Who,
  over: AbortSignal,
): Promise<void> {
  while (!over.aborted) {
    await attempt(activity, agent)
    await sleep(agent.random.between(0, 2 * activity.pauseMs * agent.slowdown), over).catch(() => {})
  }
}
