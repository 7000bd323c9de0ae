// One run of a team in the simulator: agents use its record while faults strike, all is healed, and it is judged.
import { setMaxListeners } from 'node:events'
import { env, sleep } from '../../../dist/core/env.js'
import type { Rookery, Team } from '../../../dist/index.js'
import { FEATURES } from '../../../dist/node/features.js'
import { LIMITS } from '../../../dist/protocol/limits.js'
import { requestsIn } from '../../../dist/protocol/record/request.js'
import { TeamRules } from '../../../dist/protocol/team/rules.js'
import { Random } from '../../simulator/random.js'
import type { Simulation } from '../../simulator/simulation.js'
import { attempt, type Caller, repeat } from '../agent.js'
import type { Violation } from '../checks/judge.js'
import { Faults } from '../faults.js'
import { NAME_START } from '../history.js'
import { type Fault, type FaultKind, planFaults, TEAM_FAULT_KINDS } from '../plan.js'
import { type RunOptions, unlessHung } from '../run.js'
import { type SeedResult, simulate, type Trace, type Verdict } from '../simulated/run.js'
import type { Machine, World } from '../world.js'
import { Observer } from './observer.js'
import { Operator } from './operator.js'
import type { Workload } from './workload.js'
import { sharedValues } from './workloads/shared-values.js'

const WORKLOADS: (() => Workload)[] = [sharedValues]

export const TEAM_DEFAULTS = { seconds: 36, slowdown: 10, patience: 300, faults: TEAM_FAULT_KINDS }

/** Without `nodes`, the seed chooses from 3 to 6. */
export type TeamOptions = Omit<RunOptions, 'nodes' | 'sabotage'> & { nodes?: number }

const SECONDS_PER_FAULT = 4
const LOOK_EVERY_MS = 1000
/** The run's steps give up by themselves. If it is this late all the same, a call has hung. */
const OVERDUE_MS = 3_600_000
/** No member is dishonest here, and every store that is replaced knows it. */
const FALSE_ALARM = /Refused what|has signed a block|record has stopped|a step of the seat failed/

export async function simulateTeam(options: TeamOptions, trace: Trace = () => {}): Promise<SeedResult> {
  const random = new Random(options.seed, 'team')
  const nodes = options.nodes ?? random.between(3, 6)
  const eligible = random.oneIn(12) ? 1 : random.between(Math.max(3, nodes - 2), nodes)
  const workloads = WORKLOADS.map((make) => make())
  const limits = { ...LIMITS }
  const features = FEATURES.splice(0, Infinity, ...workloads.flatMap((workload) => workload.features))
  // A block counts for a little over 1,000 bytes. So snapshots are frequent, and a member that lags soon needs one.
  Object.assign(LIMITS, {
    snapshotIntervalBytes: random.pick([5000, 15_000, 50_000]),
    recentBlockBytes: random.pick([5000, 30_000]),
  })
  const scenario = { ...options, nodes, eligible, faults: chooseFaults(options, random) }
  try {
    return await simulate(scenario, trace, (world, onFault, simulation) =>
      new TeamRun(scenario, workloads, world, simulation).run(onFault),
    )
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

type Scenario = Required<TeamOptions> & { eligible: number }

class TeamRun {
  readonly #scenario: Scenario
  readonly #workloads: Workload[]
  readonly #world: World
  readonly #simulation: Simulation
  readonly #observer: Observer
  readonly #operator: Operator
  readonly #violations: Violation[] = []
  readonly #over = new AbortController()
  #onViolation: () => void = () => {}
  #lastWrite: Promise<void> | undefined
  #healedAt: number | undefined
  #names = 0

  constructor(scenario: Scenario, workloads: Workload[], world: World, simulation: Simulation) {
    this.#scenario = scenario
    this.#workloads = workloads
    this.#world = world
    this.#simulation = simulation
    this.#observer = new Observer(simulation, (check, message) => this.#fail(check, message))
    this.#operator = new Operator(simulation, this.#observer, scenario.eligible, scenario.patience * 1000)
    setMaxListeners(0, this.#over.signal)
  }

  /** It ends as soon as the observer has seen an invariant break. */
  async run(onFault: (fault: Fault) => void): Promise<Verdict> {
    const broken = new Promise<void>((resolve) => {
      this.#onViolation = resolve
    })
    const playing = unlessHung(this.#scenario.seconds * 1000 + OVERDUE_MS, this.#play(onFault))
    await Promise.race([broken, playing.catch((error) => this.#fail('makesProgress', error.message))])
    this.#over.abort()
    for (const message of new Set(this.#world.errors)) this.#fail('noUnexpectedError', message)
    for (const { name, log } of this.#simulation.machines)
      for (const line of log) if (FALSE_ALARM.test(line)) this.#fail('noFalseAlarm', `${name} ${line.trim()}`)
    const counts = Object.assign({}, ...this.#workloads.map((workload) => workload.counts()))
    return {
      counts: { ...counts, ...this.#observer.counts, 'lost stores': this.#operator.lostStores },
      violations: [...this.#violations],
      settlingMs: env.monotonic() - (this.#healedAt ?? env.monotonic()),
    }
  }

  async #play(onFault: (fault: Fault) => void): Promise<void> {
    const everyone = [...this.#world.machines.keys()]
    await this.#operator.found()
    const activities = this.#workloads.flatMap((workload) => workload.activities)
    const busy = everyone.flatMap((index) =>
      activities.map((activity, number) => repeat(activity, this.#agent(index, number), this.#over.signal)),
    )
    const faults = new Faults({
      seed: this.#scenario.seed,
      world: this.#world,
      writeSomething: (index): Promise<void> => this.#writeSomething(index),
      strikeRoster: (fault, exclusively): Promise<void> => this.#operator.strike(fault, exclusively),
      onFault,
    })
    await faults.inflict(planFaults(this.#scenario))
    this.#healedAt = env.monotonic()
    this.#over.abort()
    await Promise.all(busy)
    await Promise.all(everyone.map((index) => this.#operator.write(index)))
    await this.#judge(this.#world.machines.map(({ node }) => node as Rookery))
  }

  /** Resolves as a write is acknowledged, or while it is on its way. Nodes that are struck together die at one moment. */
  #writeSomething(index: number): Promise<void> {
    const agent = this.#agent(index, 'last write', this.#names)
    const [writing] = agent.random.pick(this.#workloads).activities
    const patienceMs = agent.random.between(1, 6 * this.#simulation.internet.conditions.delayMs)
    this.#lastWrite ??= Promise.race([attempt(writing, agent), sleep(patienceMs)]).then(() => {
      this.#lastWrite = undefined
    })
    return this.#lastWrite
  }

  async #judge(nodes: Rookery[]): Promise<void> {
    const { position, stateHash } = await this.#untilAgreed(nodes)
    // A certificate is written a moment after it is applied.
    await sleep(LOOK_EVERY_MS)
    const blocks = this.#observer.record.slice(0, position + 1)
    const rules = new TeamRules()
    for (const block of blocks) rules.apply(block.header, requestsIn(block))
    if (rules.state.digest !== stateHash)
      this.#fail('oneState', 'The members hold another state than a replay from the first block gives.')
    for (const workload of this.#workloads) {
      for (const [check, messages] of Object.entries(await workload.judge({ nodes, blocks, rules })))
        for (const message of messages) this.#fail(check, message)
    }
  }

  /** Resolves once every seat is filled and present, and all the members have one state. */
  async #untilAgreed(nodes: Rookery[]): Promise<Team> {
    const deadline = env.monotonic() + this.#scenario.patience * 1000
    const { seats } = this.#operator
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
      cluster: { machine: (each): Machine => this.#world.machines[each] as Machine },
      history: this.#world,
      slowdown: this.#scenario.slowdown,
      random: new Random(this.#scenario.seed, index, ...role),
      newName: (): string => `${NAME_START}${++this.#names}`,
    }
  }

  #fail(check: string, message: string): void {
    this.#violations.push({ check, message, isPermanent: true })
    this.#onViolation()
  }
}
