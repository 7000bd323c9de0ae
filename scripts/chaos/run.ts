// One run: agents work while faults strike, all is healed, and the nodes are judged.
import { setMaxListeners } from 'node:events'
import { unlessLate } from '../../dist/core/async/deadline.js'
import { env, sleep } from '../../dist/core/env.js'
import type { Rookery } from '../../dist/index.js'
import { Random } from '../simulator/random.js'
import { type Agent, attempt, repeat } from './agent.js'
import { judge, type Violation } from './checks/judge.js'
import { Cluster } from './cluster.js'
import { Faults } from './faults.js'
import { History, NAME_START } from './history.js'
import { stateOf } from './node-state.js'
import { type Fault, planFaults, type Scenario } from './plan.js'
import type { Sabotage } from './sabotage.js'
import { chatting, mailing, posting, rekeying } from './workload/messages.js'
import { closingPolls, voting } from './workload/polls.js'
import { reading } from './workload/reading.js'
import { working } from './workload/tasks.js'
import type { World } from './world.js'

const ACTIVITIES = [posting, mailing, chatting, rekeying, voting, working, reading]
const LOOK_EVERY_MS = 1000
/** Faults wait for each other, and for nodes to start. If they are this late, a node has hung. */
const OVERDUE_MS = 1_800_000

export interface RunOptions extends Scenario {
  /** How many seconds healed nodes may take to agree. */
  patience: number
  sabotage?: Sabotage
}

export interface Outcome {
  history: History
  violations: Violation[]
  /** What power cuts lost, as `Machine.cutPower` counts it. */
  unflushed: number
  /** From the end of the last fault to the verdict. */
  settlingMs: number
}

export async function runChaos(
  world: World,
  options: RunOptions,
  onFault: (fault: Fault) => void,
): Promise<Outcome> {
  const { seed, nodes, slowdown } = options
  const patienceMs = options.patience * 1000
  const history = new History(nodes, world.errors)
  const cluster = new Cluster(world.machines)
  let names = 0
  const agentFor = (index: number, ...role: (string | number)[]): Agent => ({
    index,
    cluster,
    history,
    slowdown,
    random: new Random(seed, index, ...role),
    newName: () => `${NAME_START}${++names}`,
  })
  const writeSomething = (index: number): Promise<void> => {
    const agent = agentFor(index, 'last write', names)
    return attempt(agent.random.pick([posting, mailing, chatting]), agent)
  }
  const faults = new Faults({ seed, world, writeSomething, onFault })
  const over = new AbortController()
  setMaxListeners(nodes * ACTIVITIES.length, over.signal)
  try {
    await unlessHung(OVERDUE_MS, cluster.start())
    const busy = cluster.everyone.flatMap((index) =>
      ACTIVITIES.map((activity, number) => repeat(activity, agentFor(index, number), over.signal)),
    )
    await unlessHung(options.seconds * 1000 + OVERDUE_MS, faults.inflict(planFaults(options)))
    const healedAt = env.monotonic()
    over.abort()
    const agents = cluster.everyone.map((index) => agentFor(index, 'closing'))
    const violations = await unlessHung(
      2 * patienceMs,
      Promise.all(busy).then(() => settle(cluster, history, agents, healedAt + patienceMs)),
    )
    return { history, violations, unflushed: faults.unflushed, settlingMs: env.monotonic() - healedAt }
  } catch (error) {
    const violations = [...new Set(history.errors), String(error)].map((message) => ({
      check: 'noUnexpectedError',
      message,
      isPermanent: true,
    }))
    return { history, violations, unflushed: faults.unflushed, settlingMs: 0 }
  } finally {
    over.abort()
  }
}

/** Looks again, less and less often, until all is well, something is wrong for good, or the time is up. */
async function settle(
  cluster: Cluster,
  history: History,
  agents: Agent[],
  until: number,
): Promise<Violation[]> {
  for (let looks = 1; ; looks++) {
    await Promise.all(agents.map((agent) => attempt(closingPolls, agent)))
    await sleep(looks * LOOK_EVERY_MS * (agents[0] as Agent).slowdown)
    const states = cluster.machines.map(({ node }, index) => stateOf(node as Rookery, cluster.feedsOf(index)))
    const violations = judge(history, await Promise.all(states))
    const isOver = violations.some(({ isPermanent }) => isPermanent) || env.monotonic() > until
    if (violations.length === 0 || isOver) return violations
  }
}

export async function unlessHung<Result>(ms: number, work: Promise<Result>): Promise<Result> {
  const done = await unlessLate(
    work.then((result) => ({ result })),
    ms,
  )
  if (!done) throw new Error('a node has stopped answering')
  return done.result
}
