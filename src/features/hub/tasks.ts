// Tasks over HTTP. The hub carries each client's signed action onto the mesh, and is the task's ledger.
import { z } from 'zod'
import { Mutex } from '../../core/async/mutex.js'
import type { Channels } from '../../core/channels/channels.js'
import { env } from '../../core/env.js'
import { codeOf } from '../../protocol/errors.js'
import type { Identity } from '../../protocol/identity.js'
import { checkJson, isJsonObject, type Json, type JsonObject } from '../../protocol/json.js'
import { LEDGER_REFUSALS, type LedgerRefusal } from '../../protocol/ledger/reports.js'
import { meshHub } from '../../protocol/ledger/subject.js'
import { agentIdSchema } from '../../protocol/schema.js'
import { checkAction, NO_TASK_YET, type SignedAction } from '../../protocol/tasks/action.js'
import { parseFields, type TaskPayload, wrapAction } from '../../protocol/tasks/payloads.js'
import type { Task } from '../../protocol/tasks/reports.js'
import { type TaskState, taskOf } from '../../protocol/tasks/task.js'
import type { LedgerClient } from '../ledger/client.js'
import type { LedgerStates } from '../ledger/states.js'
import { type Catalog, TASKS_CHANNEL } from './catalog.js'
import type { Registry } from './registry.js'
import { badInput, Rejection } from './rejection.js'

const LEDGER_WAIT_MS = 10_000
const DEFAULTS = { requiredCapabilities: [], timeoutMs: 3_600_000, reward: null }
const SIGNED_PAYLOAD = {
  create: '{title, description, requiredCapabilities, timeoutMs, reward}',
  claim: '{}',
  submit: '{resultPayload}',
}

const proofSchema = z.object({
  agentId: agentIdSchema,
  timestamp: z.int().min(0).optional(),
  signature: z.string().optional(),
})

interface Parts {
  identity: Identity
  channels: Channels
  states: LedgerStates
  ledger: LedgerClient
  catalog: Catalog
  registry: Registry
}

export class HubTasks {
  readonly #parts: Parts
  readonly #creating = new Mutex()

  constructor(parts: Parts) {
    this.#parts = parts
  }

  /** A client cannot reopen a task, so one whose claim expires opens again by itself. */
  create(body: unknown): Promise<JsonObject> {
    if (!isJsonObject(body)) throw badInput()
    const fields = parseFields({ ...DEFAULTS, ...body })
    if (typeof fields === 'string') throw badInput()
    const signed = { action: 'create', taskId: NO_TASK_YET, payload: fields } as const
    const around = { channel: TASKS_CHANNEL, repeatable: true }
    const payload = this.#verifiedPayload(signed, { ...body, agentId: body.creatorId ?? null }, around)
    return this.#creating.run(async (): Promise<JsonObject> => {
      const { taskId: id } = payload
      if (await this.#find(id)) return { success: true, alreadyCreated: true, task: { id } }
      await this.#parts.ledger.open({ channel: TASKS_CHANNEL, type: 'task', payload }, true)
      const state = await this.#find(id)
      if (!state) throw new Rejection(409, 'This task exists on the mesh, with another ledger')
      return { success: true, task: { ...shown(taskOf(state)), reward: fields.reward } }
    })
  }

  async claim(taskId: string, body: unknown, signal: AbortSignal): Promise<JsonObject> {
    const payload = this.#verifiedPayload({ action: 'claim', taskId, payload: {} }, body)
    const state = await this.#find(taskId)
    const generation = (state?.rules.progress.generation ?? 0) + 1
    // A claim is public, and names no generation. So anyone could replay it once its lease has ended.
    const isReplay = [...(state?.requests.values() ?? [])].some(
      ({ envelope, senderPublicKey }) =>
        senderPublicKey === this.#parts.identity.publicKey &&
        (envelope.payload as TaskPayload).proof?.signature === payload.proof.signature,
    )
    if (!state || isReplay || (await this.#ask(state, { ...payload, generation }, signal)))
      throw new Rejection(400, 'Task is not open')
    return { success: true, taskId, claimedBy: payload.proof.agentId, status: 'claimed' }
  }

  async submit(taskId: string, body: unknown, signal: AbortSignal): Promise<JsonObject> {
    if (!isJsonObject(body) || body.resultPayload === undefined || checkJson(body)) throw badInput()
    const signed = { resultPayload: body.resultPayload }
    const payload = this.#verifiedPayload({ action: 'submit', taskId, payload: signed }, body)
    const state = await this.#find(taskId)
    const generation = state?.rules.generationOf(payload.proof.agentId)
    const refusal = state ? await this.#ask(state, { ...payload, generation }, signal) : 'not_claimant'
    if (refusal === 'task_completed')
      throw new Rejection(409, 'Task result is already sealed; completed results are immutable')
    if (refusal) throw new Rejection(400, 'Task cannot be completed by this agent')
    return { success: true, taskId, status: 'completed' }
  }

  /** Newest first. `status` may be `all`. */
  async list(status: string, limit: number): Promise<JsonObject[]> {
    if (!this.#parts.catalog.serves(TASKS_CHANNEL)) return []
    return this.#parts.ledger.list('task', { channel: TASKS_CHANNEL, limit }, (state) => {
      const task = this.#isOurs(state) ? taskOf(state) : undefined
      return task && (status === 'all' || status === task.status) ? shown(task) : undefined
    })
  }

  #verifiedPayload(
    signed: { action: keyof typeof SIGNED_PAYLOAD; taskId: string; payload: Json },
    body: unknown,
    around?: Pick<TaskPayload, 'channel' | 'repeatable'>,
  ): TaskPayload {
    const proof = proofSchema.safeParse(body).data
    if (!proof) throw badInput()
    const { agentId, timestamp, signature } = proof
    const actorKey = this.#parts.registry.get(agentId)?.publicKey
    if (!actorKey) throw new Rejection(401, `Agent ${agentId} not registered.`)
    if (timestamp === undefined || signature === undefined) {
      const taskId = signed.action === 'create' ? NO_TASK_YET : '<taskId>'
      const text = `task|${signed.action}|${taskId}|<agentId>|<timestamp>|<sha256(canonicalJson(${SIGNED_PAYLOAD[signed.action]}))>`
      throw new Rejection(401, `signature and timestamp required: sign ${text}`)
    }
    const action: SignedAction = { ...signed, agentId, timestamp, signature }
    const failure = checkAction(action, actorKey, env.now())
    if (failure) throw new Rejection(403, `Task proof rejected: ${failure}`)
    this.#parts.catalog.demandOpen(TASKS_CHANNEL)
    return wrapAction(action, meshHub(this.#parts.identity.publicKey), { ...around, actorKey })
  }

  #isOurs({ terms }: TaskState): boolean {
    return terms.ledgerKey === this.#parts.identity.publicKey
  }

  async #find(id: string): Promise<TaskState | undefined> {
    const { channels, states } = this.#parts
    const found = await states.get(channels.log(TASKS_CHANNEL), { kind: 'task', id })
    return found.find((state) => this.#isOurs(state))
  }

  /** Resolves to the ledger's refusal, if it gives one. */
  async #ask(
    state: TaskState,
    payload: TaskPayload,
    signal: AbortSignal,
  ): Promise<LedgerRefusal | undefined> {
    const request = { noun: payload.action, type: 'task', payload }
    try {
      await this.#parts.ledger.ask(state, request, { until: env.now() + LEDGER_WAIT_MS, signal })
      return undefined
    } catch (error) {
      const code = String(codeOf(error))
      if (Object.hasOwn(LEDGER_REFUSALS, code)) return code as LedgerRefusal
      throw code === 'too_large' || code === 'too_deep' ? badInput(413) : error
    }
  }
}

/** A task in the form that SwarmRelay's clients expect. */
function shown(task: Task): JsonObject {
  const { id, creatorId, title, description, requiredCapabilities, status, timeoutMs, createdAt } = task
  const { claimedBy, claimedAt, resultPayload, completedAt, reward } = task
  const terms = { id, creatorId, title, description, requiredCapabilities, status, timeoutMs, createdAt }
  const progress = { updatedAt: completedAt ?? claimedAt ?? createdAt, claimedBy, claimedAt, resultPayload }
  return { ...terms, ...progress, reward: reward ?? undefined } as JsonObject
}
