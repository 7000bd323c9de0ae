// A team's rules: what its record's blocks mean. Each kind of operation has its rule in the file of its subject.
import { z } from 'zod'
import { RookeryError } from '../errors.js'
import { isJsonObject, type Json } from '../json.js'
import { type Header, invalidRecord, keyOfSeat, teamOf } from '../record/block.js'
import type { Rules } from '../record/replica.js'
import type { Request } from '../record/request.js'
import { State } from '../record/state.js'
import { Effort } from './effort.js'
import { Invitations } from './invitations.js'
import { Leases } from './leases.js'
import { Locks } from './locks.js'
import { capabilitiesSchema, handleSchema, Members } from './members.js'
import { TeamPolls } from './polls/team-polls.js'
import { refuse } from './refusals.js'
import { Retractions } from './retractions.js'
import { adminRule, type Context, type Rule, rule } from './rule.js'
import { dueRemoval, type Statement } from './statements.js'
import { TaskRules } from './tasks/task-rules.js'
import { Usage } from './usage.js'
import { Values } from './values.js'

/** The newest version of the rules that this code can apply. Any change to what an operation does needs a new one. */
export const RULES_VERSION = 1

/** The one operation of the first block. */
export const foundingSchema = z.object({
  name: handleSchema,
  handle: handleSchema,
  capabilities: capabilitiesSchema,
  rules: z.int().min(1),
})

interface Facts {
  name: string
  epoch: number
  rules: number
  /** The version that an admin has asked for. It holds from the block that states it. */
  nextRules: number
}

/** A member's last request. Its node sends one at a time, so the result of an older one is never needed again. */
export interface Account {
  sequence: number
  id: string
  results: Json[]
}

type RuleTable = TeamRules['byName']
/** An operation as it is written in a request. */
export type Operation = {
  [Name in keyof RuleTable]: { op: Name } & NonNullable<RuleTable[Name]['input']>
}[keyof RuleTable]

const FACTS = 'facts'

export class TeamRules implements Rules {
  readonly state = new State()
  readonly #effort = new Effort()
  readonly members = new Members(this.state)
  readonly invitations = new Invitations(this.state, this.members)
  readonly usage = new Usage(this.state)
  readonly values = new Values(this.state, this.usage)
  readonly leases = new Leases(this.state, this.members)
  readonly locks = new Locks(this.leases, this.members, this.#effort)
  readonly tasks = new TaskRules(this.state, this.usage, this.leases, this.#effort)
  readonly polls = new TeamPolls(this.state, this.usage, this.members)
  readonly retractions = new Retractions(this.state)
  readonly #facts = this.state.table<Facts>('team')
  readonly #accounts = this.state.table<Account>('accounts')
  /** Hears of each request that is applied. */
  onApplied: (member: string, account: Account) => void = () => {}

  readonly byName = {
    ...this.members.rules,
    ...this.invitations.rules,
    ...this.values.rules,
    ...this.leases.rules,
    ...this.locks.rules,
    ...this.tasks.rules,
    ...this.polls.rules,
    ...this.retractions.rules,
    /** It does nothing, but its block moves the record's time on. */
    tick: rule(z.object({ op: z.string() }), () => null),
    upgrade: adminRule(z.object({ version: z.int() }), ({ version }) => {
      this.#change({ nextRules: Math.max(version, this.facts.rules) })
      return null
    }),
  }

  constructor() {
    this.members.onGone.push((key) => this.#accounts.delete(key))
  }

  get facts(): Facts {
    return this.#facts.get(FACTS) ?? { name: '', epoch: 0, rules: 1, nextRules: 1 }
  }

  /** The statement that the leader should put in a block now, if any. */
  get dueStatement(): string | undefined {
    return this.#dueStatement()?.text
  }

  /** From this time on, any block would change the state. */
  get dueAt(): number {
    return Math.min(this.tasks.dueAt, this.polls.dueAt)
  }

  accountOf(key: string): Account | undefined {
    return this.#accounts.get(key)
  }

  check(header: Header, previous: Header | undefined): void {
    const { statement, position, seats } = header
    demandRules(this.facts.rules)
    if (position === 0) return
    const due = statement === undefined ? undefined : this.#dueStatement()
    if (statement !== due?.text)
      throw invalidRecord(`The statement in block ${position} does not follow from the state.`)
    if (due?.needsRules) demandRules(due.needsRules)
    const added = seats.filter((seat) => previous && !previous.seats.includes(seat))
    if (!added.every((seat) => this.members.get(keyOfSeat(seat))?.committee))
      throw invalidRecord(`Block ${position} gives a seat to a key that is not eligible.`)
  }

  apply(header: Header, requests: Request[]): void {
    this.polls.committees.note(header)
    if (header.position === 0) return void this.#found(header, requests[0])
    if (header.epoch > this.facts.epoch) this.#recover(header)
    if (header.statement !== undefined) this.#dueStatement()?.onStated(header)
    if (requests.length === 0) this.members.dropUnseated(header)
    const operations = requests.reduce((sum, request) => sum + request.operations.length, 0)
    this.tasks.advance(header, operations)
    this.polls.advance(header, operations)
    this.#effort.startBlock()
    for (const request of requests) this.#applyRequest(header, request)
  }

  #applyRequest(
    header: Header,
    { team, epoch, member: key, sequence, deadline, id, operations }: Request,
  ): void {
    const isMeant = team === teamOf(header) && epoch === header.epoch && deadline >= header.time
    if (
      !isMeant ||
      !this.members.active(key) ||
      sequence > header.position ||
      sequence !== this.nextSequenceOf(key)
    )
      return
    const results = operations.map((operation) => {
      // An earlier operation may have changed its roles.
      const member = this.members.active(key)
      if (!member) return refuse('not_member')
      if (this.#effort.isSpent(key)) return refuse('busy')
      return this.#effort.measure(key, () => this.#run(operation, { member, header }))
    })
    const account = { sequence, id, results }
    if (this.members.get(key)) this.#accounts.set(key, account)
    this.onApplied(key, account)
  }

  /** They start from the position at which it joined, and never pass a block's own. So none from before a removal can come again. */
  nextSequenceOf(key: string): number {
    return (this.accountOf(key)?.sequence ?? this.members.get(key)?.since ?? 0) + 1
  }

  #run(operation: unknown, context: Context): Json {
    const name = isJsonObject(operation) && operation.op
    const rules: Record<string, Rule<unknown>> = this.byName
    const found = typeof name === 'string' && Object.hasOwn(rules, name) ? rules[name] : undefined
    return found ? found.run(operation, context) : refuse('invalid_input')
  }

  #found(header: Header, request: Request | undefined): void {
    const founding = foundingSchema.safeParse(request?.operations[0]).data
    if (!founding || !request) return
    const { name, handle, capabilities, rules } = founding
    this.#change({ name, rules, nextRules: rules })
    this.members.add({ key: request.member, handle, capabilities, admin: true, committee: true }, header)
  }

  /** The recovery key overrules every role, so the member that it seats is an admin. */
  #recover(header: Header): void {
    const member = this.members.active(keyOfSeat(header.seats[0] as string))
    if (member) this.members.setRoles(member.key, { admin: true, committee: true })
    this.invitations.revokeAll(() => true)
    this.values.recover(header.epoch)
    this.leases.recover(header)
    this.#change({ epoch: header.epoch })
  }

  #dueStatement(): Statement | undefined {
    return dueRemoval(this.members) ?? this.#dueUpgrade() ?? this.polls.dueStatement
  }

  #dueUpgrade(): Statement | undefined {
    const { rules, nextRules } = this.facts
    if (nextRules <= rules) return undefined
    const onStated = (): void => this.#change({ rules: nextRules })
    return { text: JSON.stringify({ rules: nextRules }), needsRules: nextRules, onStated }
  }

  #change(facts: Partial<Facts>): void {
    this.#facts.set(FACTS, { ...this.facts, ...facts })
  }
}

function demandRules(version: number): void {
  if (version <= RULES_VERSION) return
  throw new RookeryError(
    'upgrade_needed',
    `The team uses version ${version} of the rules, and this Rookery knows version ${RULES_VERSION}. Upgrade Rookery.`,
  )
}
