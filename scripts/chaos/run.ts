// One run: agents work while faults strike, all is healed, and the nodes are judged.
import { setTimeout as delay } from 'node:timers/promises'
import type { Rookery } from '../../dist/index.js'
import { Random } from '../simulator/random.js'
import { type Agent, attempt, repeat } from './agent.js'
import { judge, type Violation } from './checks/judge.js'
import { Cluster } from './cluster.js'
import { Faults } from './faults.js'
import { History, NAME_START } from './history.js'
import { stateOf } from './node-state.js'
import { type Fault, planFaults, type Scenario } from './plan.js'
import { Machine } from './real/machine.js'
import type { Sabotage } from './sabotage.js'
import { chatting, mailing, posting, rekeying } from './workload/messages.js'
import { closingPolls, voting } from './workload/polls.js'
import { reading } from './workload/reading.js'
import { working } from './workload/tasks.js'

const ACTIVITIES = [posting, mailing, chatting, rekeying, voting, working, reading]
const LOOK_EVERY_MS = 1000

export interface RunOptions extends Scenario {
  /** An empty folder for the homes. */
  dir: string
  /** How long healed nodes may take to agree. */
  patienceMs: number
  sabotage?: Sabotage
  onFault(fault: Fault): void
}

export interface Outcome {
  history: History
  violations: Violation[]
  lostBytes: number
  /** From the end of the last fault to the verdict. */
  settlingMs: number
}

export async function runChaos(options: RunOptions): Promise<Outcome> {
  const { seed, nodes, dir, sabotage, patienceMs, onFault } = options
  const history = new History(nodes)
  const cluster = new Cluster(
    Array.from(
      { length: nodes },
      (_, index) => new Machine(index, dir, sabotage, (m) => history.errors.push(m)),
    ),
  )
  let names = 0
  const agentFor = (index: number, ...role: (string | number)[]): Agent => ({
    index,
    cluster,
    history,
    random: new Random(seed, index, ...role),
    newName: () => `${NAME_START}${++names}`,
  })
  const writeSomething = (index: number): Promise<void> => {
    const agent = agentFor(index, 'last words', names)
    return attempt(agent.random.pick([posting, mailing, chatting]), agent)
  }
  const faults = new Faults({ seed, cluster, writeSomething, onFault })
  const over = new AbortController()
  // A paused process would not notice that its parent has gone.
  const killAll = (): void => {
    for (const machine of cluster.machines) machine.signal('SIGKILL')
  }
  process.on('exit', killAll)
  try {
    await cluster.start()
    const busy = cluster.everyone.flatMap((index) =>
      ACTIVITIES.map((activity, number) => repeat(activity, agentFor(index, number), over.signal)),
    )
    await faults.inflict(planFaults(options))
    const healedAt = performance.now()
    over.abort()
    const agents = cluster.everyone.map((index) => agentFor(index, 'closing'))
    const violations = await within(
      2 * patienceMs,
      Promise.all(busy).then(() => settle(cluster, history, agents, healedAt + patienceMs)),
    )
    return { history, violations, lostBytes: faults.lostBytes, settlingMs: performance.now() - healedAt }
  } catch (error) {
    const violations = [...new Set(history.errors), String(error)].map((message) => ({
      check: 'noUnexpectedError',
      message,
      isPermanent: true,
    }))
    return { history, violations, lostBytes: faults.lostBytes, settlingMs: 0 }
  } finally {
    over.abort()
    await Promise.all(cluster.machines.map((machine) => machine.end('SIGKILL')))
    process.off('exit', killAll)
  }
}

/** Looks again until all is well, something is wrong for good, or the time is up. */
async function settle(
  cluster: Cluster,
  history: History,
  agents: Agent[],
  until: number,
): Promise<Violation[]> {
  for (;;) {
    await Promise.all(agents.map((agent) => attempt(closingPolls, agent)))
    const states = cluster.machines.map(({ node, index }) => stateOf(node as Rookery, cluster.feedsOf(index)))
    const violations = judge(history, await Promise.all(states))
    const isOver = violations.some(({ isPermanent }) => isPermanent) || performance.now() > until
    if (violations.length === 0 || isOver) return violations
    await delay(LOOK_EVERY_MS)
  }
}

async function within<Result>(ms: number, work: Promise<Result>): Promise<Result> {
  const late = delay(ms, undefined, { ref: false }).then(() => {
    throw new Error('a node has stopped answering')
  })
  return Promise.race([work, late])
}
