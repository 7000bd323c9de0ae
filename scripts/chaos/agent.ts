// What the habits of a node's agent have in common.
import { setTimeout as delay } from 'node:timers/promises'
import { type ErrorCode, type Rookery, RookeryError } from '../../dist/index.js'
import type { Cast } from './cast.js'
import type { History } from './history.js'
import type { Random } from './random.js'

export interface Agent {
  index: number
  cast: Cast
  history: History
  random: Random
  /** A text that no other call gives. */
  newName(): string
}

/** Something that an agent does again and again. */
export interface Habit {
  pauseMs: number
  /** The refusals that honest use can meet. */
  refusals: ErrorCode[]
  act(node: Rookery, agent: Agent): Promise<void>
}

/** A call that fails promises nothing. But a reason that neither a fault nor the habit explains is a mishap. */
export async function attempt({ act, refusals }: Habit, agent: Agent): Promise<void> {
  const { node } = agent.cast.machine(agent.index)
  if (!node) return
  await act(node, agent).catch((error) => {
    const isExcused = error instanceof RookeryError && ['not_running', ...refusals].includes(error.code)
    if (!isExcused) agent.history.mishaps.push(`node ${agent.index} answered ${error.code}: ${error.message}`)
  })
}

export async function keepUp(habit: Habit, agent: Agent, over: AbortSignal): Promise<void> {
  while (!over.aborted) {
    await attempt(habit, agent)
    await delay(agent.random.between(0, 2 * habit.pauseMs))
  }
}
