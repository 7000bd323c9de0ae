// One run of a team: agents use its record while faults strike, all is healed, and it is judged.
import { setMaxListeners } from 'node:events'
import { env, sleep } from '../../../dist/core/env.js'
import type { Rookery, Team } from '../../../dist/index.js'
import type { Block } from '../../../dist/protocol/record/block.js'
import { Random } from '../../simulator/random.js'
import { attempt, type Caller, repeat } from '../agent.js'
import type { Violation } from '../checks/judge.js'
import { Faults } from '../faults.js'
import { NAME_START } from '../history.js'
import { type Fault, planFaults } from '../plan.js'
import type { Verdict } from '../report.js'
import { type RunOptions, unlessHung } from '../run.js'
import type { Machine, World } from '../world.js'
import type { Operator } from './operator.js'
import { replay } from './replay.js'
import type { Ending, Workload } from './workload.js'
import { locking } from './workloads/locks.js'
import { polling } from './workloads/polls.js'
import { sharedValues } from './workloads/shared-values.js'
import { queueing } from './workloads/tasks.js'

export const WORKLOADS: (() => Workload)[] = [sharedValues, queueing, locking, polling]

const LOOK_EVERY_MS = 1000
/** The run's steps give up by themselves. If it is this late all the same, a call has hung. */
const OVERDUE_MS = 3_600_000
/** No member is dishonest here, and every store that is replaced knows it. */
const FALSE_ALARM = /Refused what|has signed a block|record has stopped|a step of the seat failed/

/** What differs between the simulator and real processes. */
export interface Stage {
  world: World
  operator: Operator
  /** The certified blocks, from the first on. */
  record(): Block[]
  /** Every line that a node has logged, after that node's name. */
  logs(): string[]
  /** About how long a write takes at most. */
  writeMs(): number
}

/** A block counts for a little over 1,000 bytes. So snapshots are frequent, and a member that lags soon needs one. */
export function chooseLimits(random: Random): Record<string, number> {
  return {
    snapshotIntervalBytes: random.pick([5000, 15_000, 50_000]),
    recentBlockBytes: random.pick([5000, 30_000]),
    ...(random.oneIn(3) && { endedTaskMs: 15_000 }),
    ...(random.oneIn(4) && { memberBlockSteps: 3 }),
  }
}

export class TeamRun {
  readonly #scenario: RunOptions
  readonly #workloads: Workload[]
  readonly #stage: Stage
  readonly #faults: Ending['faults'] = []
  readonly #violations: Violation[] = []
  readonly #over = new AbortController()
  #onViolation: () => void = () => {}
  #lastWrite: Promise<void> | undefined
  #healedAt: number | undefined
  #names = 0

  constructor(scenario: RunOptions, workloads: Workload[], stage: Stage) {
    this.#scenario = scenario
    this.#workloads = workloads
    this.#stage = stage
    setMaxListeners(0, this.#over.signal)
  }

  /** It ends as soon as `fail` is called. */
  async run(onFault: (fault: Fault) => void): Promise<Verdict> {
    const broken = new Promise<void>((resolve) => {
      this.#onViolation = resolve
    })
    const playing = unlessHung(this.#scenario.seconds * 1000 + OVERDUE_MS, this.#play(onFault))
    await Promise.race([broken, playing.catch((error) => this.fail('makesProgress', error.message))])
    this.#over.abort()
    for (const message of new Set(this.#stage.world.errors)) this.fail('noUnexpectedError', message)
    for (const line of this.#stage.logs()) if (FALSE_ALARM.test(line)) this.fail('noFalseAlarm', line.trim())
    const counts = Object.assign({}, ...this.#workloads.map((workload) => workload.counts()))
    return {
      counts,
      violations: [...this.#violations],
      settlingMs: env.monotonic() - (this.#healedAt ?? env.monotonic()),
    }
  }

  async #play(onFault: (fault: Fault) => void): Promise<void> {
    const everyone = [...this.#stage.world.machines.keys()]
    await this.#stage.operator.found()
    const activities = this.#workloads.flatMap((workload) => workload.activities)
    const busy = everyone.flatMap((index) =>
      activities.map((activity, number) => repeat(activity, this.#agent(index, number), this.#over.signal)),
    )
    const faults = new Faults({
      seed: this.#scenario.seed,
      world: this.#stage.world,
      writeSomething: (index): Promise<void> => this.#writeSomething(index),
      strikeRoster: (fault, exclusively): Promise<void> => this.#stage.operator.strike(fault, exclusively),
      onFault: (fault): void => {
        this.#faults.push({ ...fault, startedAt: env.monotonic() })
        onFault(fault)
      },
    })
    await faults.inflict(planFaults(this.#scenario))
    this.#healedAt = env.monotonic()
    this.#over.abort()
    await Promise.all(busy)
    await Promise.all(everyone.map((index) => this.#stage.operator.write(index)))
    const nodes = this.#stage.world.machines.map(({ node }) => node as Rookery)
    const until = env.monotonic() + this.#scenario.patience * 1000
    await Promise.all(this.#workloads.map((workload) => workload.finish?.(nodes, until)))
    await this.#judge(nodes)
  }

  /** Resolves as a write is acknowledged, or while it is on its way. Nodes that are struck together die at one moment. */
  #writeSomething(index: number): Promise<void> {
    const agent = this.#agent(index, 'last write', this.#names)
    const [writing] = agent.random.pick(this.#workloads).activities
    const patienceMs = agent.random.between(1, this.#stage.writeMs())
    this.#lastWrite ??= Promise.race([attempt(writing, agent), sleep(patienceMs)]).then(() => {
      this.#lastWrite = undefined
    })
    return this.#lastWrite
  }

  async #judge(nodes: Rookery[]): Promise<void> {
    const { position, stateHash } = await this.#untilAgreed(nodes)
    // A certificate is written a moment after it is applied.
    await sleep(LOOK_EVERY_MS)
    const blocks = this.#stage.record().slice(0, position + 1)
    const { rules, steps } = replay(blocks)
    if (rules.state.digest !== stateHash)
      this.fail('oneState', 'The members hold another state than a replay from the first block gives.')
    const ending = { nodes, blocks, rules, steps, faults: this.#faults }
    for (const workload of this.#workloads) {
      for (const [check, messages] of Object.entries(await workload.judge(ending)))
        for (const message of messages) this.fail(check, message)
    }
  }

  /** Resolves once every seat is filled and present, and all the members have one state. */
  async #untilAgreed(nodes: Rookery[]): Promise<Team> {
    const deadline = env.monotonic() + this.#scenario.patience * 1000
    const { seats } = this.#stage.operator
    for (;;) {
      const reports = await Promise.all(nodes.map((node) => node.team.show()))
      const views = reports.map(
        ({ position, stateHash, committee, survives }) =>
          `block ${position}, state ${stateHash}, ${committee.length} seats and ${survives} to spare`,
      )
      const [first] = reports as [Team]
      if (new Set(views).size === 1 && first.committee.length === seats && first.survives === seats >> 1)
        return first
      if (env.monotonic() > deadline)
        throw new Error(
          `The members do not agree on a state and ${seats} seats. They have ${views.join('; ')}.`,
        )
      await sleep(LOOK_EVERY_MS)
    }
  }

  #agent(index: number, ...role: (string | number)[]): Caller {
    return {
      index,
      cluster: { machine: (each): Machine => this.#stage.world.machines[each] as Machine },
      history: this.#stage.world,
      slowdown: this.#scenario.slowdown,
      random: new Random(this.#scenario.seed, index, ...role),
      newName: (): string => `${NAME_START}${++this.#names}`,
    }
  }

  fail(check: string, message: string): void {
    this.#violations.push({ check, message, isPermanent: true })
    this.#onViolation()
  }
}
