// Tasks outside a team. Each is an entry in a channel, and its creator's node is the ledger that grants its claims.
import { env } from '../../core/env.js'
import type { SigningKey } from '../../protocol/ed25519.js'
import { codeOf, RookeryError } from '../../protocol/errors.js'
import { checkJson, type Json } from '../../protocol/json.js'
import type { BareEntry } from '../../protocol/ledger/bare-entry.js'
import type { LedgerRefusal } from '../../protocol/ledger/reports.js'
import { meshHub } from '../../protocol/ledger/subject.js'
import { cleanText } from '../../protocol/polls/payloads.js'
import { type Action, NO_TASK_YET, signAction } from '../../protocol/tasks/action.js'
import { parseFields, unwrapAction, wrapAction } from '../../protocol/tasks/payloads.js'
import type { Task } from '../../protocol/tasks/reports.js'
import { type TaskState, taskOf } from '../../protocol/tasks/task.js'
import type { Deadline, LedgerClient, Listing } from '../ledger/client.js'
import type { TaskOptions } from './options.js'

const HOUR_MS = 3_600_000
const NOUNS = { claim: 'claim', submit: 'result', release: 'release', reopen: 'reopening' } as const

export interface Act {
  action: Exclude<Action['action'], 'create'>
  result?: Json
  generation?: number
}

export class LedgerTasks {
  readonly #key: SigningKey
  readonly #ledger: LedgerClient
  #lastCreatedAt = 0

  constructor(key: SigningKey, ledger: LedgerClient) {
    this.#key = key
    this.#ledger = ledger
  }

  async create(channel: string, options: TaskOptions): Promise<Task> {
    const {
      description = options.title,
      requiredCapabilities = [],
      timeoutMs = HOUR_MS,
      reward = null,
      repeatable = false,
    } = options
    const fields = parseFields({
      title: cleanText(options.title),
      description,
      requiredCapabilities,
      timeoutMs,
      reward,
    })
    if (typeof fields === 'string')
      throw new RookeryError('invalid_input', `Cannot create this task: ${fields}.`)
    // The id comes from the signature, so two equal tasks of one millisecond would be one.
    this.#lastCreatedAt = Math.max(env.now(), this.#lastCreatedAt + 1)
    const create = {
      action: 'create',
      taskId: NO_TASK_YET,
      timestamp: this.#lastCreatedAt,
      payload: fields,
    } as const
    const payload = wrapAction(signAction(create, this.#key), meshHub(this.#key.identity.publicKey), {
      channel,
      repeatable,
    })
    await this.#ledger.open({ channel, type: 'task', payload }, true)
    return taskOf(await this.#ledger.find('task', payload.taskId))
  }

  async act(typed: string, { action, result, generation: named }: Act, deadline: Deadline): Promise<Task> {
    const signed: Json = result === undefined ? {} : { resultPayload: result }
    const refusal = checkJson(signed)
    if (refusal) throw new RookeryError(refusal.reason, `Cannot submit this: ${refusal.message}.`)
    const state = await this.#ledger.find('task', typed, deadline)
    const { terms, progress } = state.rules
    const isByClaimant = action === 'submit' || action === 'release'
    const awaited = isByClaimant ? this.#pendingGeneration(state) : undefined
    const current = progress.generation + (action === 'claim' ? 1 : 0)
    const generation =
      named ?? awaited ?? (isByClaimant ? state.rules.generationOf(this.#key.identity.agentId) : current)

    const proof = signAction({ action, taskId: terms.id, timestamp: env.now(), payload: signed }, this.#key)
    const payload = wrapAction(proof, terms.ledger.hub, { generation })
    // The ledger may have granted a claim that is still pending here.
    const precheck = (entry: BareEntry): LedgerRefusal | undefined =>
      generation === awaited ? undefined : state.rules.refusalOf(entry)
    await this.#ledger
      .ask(state, { noun: NOUNS[action], type: 'task', payload, precheck }, deadline)
      .catch(async (error) => {
        const { claimedBy } = (await this.#ledger.reload(state)).rules.progress
        const isOurs =
          action === 'claim' &&
          codeOf(error) === 'already_claimed' &&
          claimedBy === this.#key.identity.agentId
        throw isOurs
          ? new RookeryError('already_yours', 'This agent holds the task, by an earlier claim.')
          : error
      })
    return taskOf(await this.#ledger.reload(state))
  }

  /** With a deadline, it waits for the task to be completed. */
  async show(typed: string, deadline: Deadline): Promise<Task> {
    const state = await this.#ledger.find('task', typed, deadline)
    return taskOf(await this.#ledger.settled(state, ({ isSealed }) => isSealed, deadline))
  }

  list(listing: Listing, isWanted: (task: Task) => boolean): Promise<Task[]> {
    return this.#ledger.list('task', listing, (state) => {
      const task = taskOf(state)
      return isWanted(task) ? task : undefined
    })
  }

  async resume(typed: string): Promise<Task> {
    const state = await this.#ledger.find('task', typed)
    await this.#ledger.resume(state)
    return taskOf(state)
  }

  /** The generation that this agent has asked for and may yet be granted. */
  #pendingGeneration(state: TaskState): number | undefined {
    const next = state.rules.progress.generation + 1
    const isAsked = [...state.requests.values()].some((entry) => {
      if (
        entry.senderPublicKey !== this.#key.identity.publicKey ||
        state.answerTo(entry.identity) !== 'pending'
      )
        return false
      const payload = unwrapAction(entry)
      return payload?.action === 'claim' && payload.generation === next && !payload.actorKey
    })
    return isAsked ? next : undefined
  }
}
