import { isJsonObject, type Json, type JsonObject } from '../json.js'
import type { BareEntry } from '../ledger/bare-entry.js'
import type { Acceptance } from '../ledger/receipt.js'
import type { LedgerRefusal } from '../ledger/reports.js'
import type { Rules } from '../ledger/state.js'
import { type TaskPayload, unwrapAction } from './payloads.js'
import type { Task, TaskFields } from './reports.js'

export type TaskTerms = TaskFields &
  Pick<Task, 'id' | 'channel' | 'creatorId' | 'createdAt' | 'ledger' | 'repeatable'>
type Progress = Pick<
  Task,
  'status' | 'generation' | 'claimedBy' | 'claimedAt' | 'leaseEndsAt' | 'resultPayload' | 'completedAt'
>

/** A task's state after its record is replayed. Each claim raises the generation, and later actions must name it. */
export class TaskRules implements Rules {
  readonly terms: TaskTerms
  progress: Progress = { status: 'open', generation: 0 }
  /** The claim of each generation, from the first. */
  readonly #claims: { claimant: string; hasExpired: boolean }[] = []

  constructor(terms: TaskTerms) {
    this.terms = terms
  }

  get isOver(): boolean {
    return this.progress.status === 'completed'
  }

  get dueAt(): number | undefined {
    return this.progress.status === 'claimed' ? this.progress.leaseEndsAt : undefined
  }

  /** The generation of the last claim that an agent was granted, or 0. */
  generationOf(agentId: string): number {
    return this.#claims.findLastIndex(({ claimant }) => claimant === agentId) + 1
  }

  actionOf({ envelope }: BareEntry): string {
    const { action } = envelope.payload as JsonObject
    return typeof action === 'string' ? action : 'unknown'
  }

  refusalOf(request: BareEntry): LedgerRefusal | undefined {
    const payload = unwrapAction(request)
    if (payload?.generation === undefined) return 'invalid_payload'
    if (payload.action === 'submit' && resultIn(payload) === undefined) return 'invalid_payload'
    if (payload.ledger.hub !== this.terms.ledger.hub) return 'wrong_ledger'
    return this.objectionTo(payload.action, payload.proof.agentId, payload.generation)
  }

  objectionTo(action: TaskPayload['action'], agentId: string, named: number): LedgerRefusal | undefined {
    const { status, generation } = this.progress
    const isByClaimant = action === 'submit' || action === 'release'
    const claim = this.#claims[named - 1]
    if (isByClaimant && claim?.claimant === agentId && claim.hasExpired) return 'lease_expired'
    if (status === 'completed') return 'task_completed'
    if (isByClaimant) {
      return status === 'claimed' && named === generation && claim?.claimant === agentId
        ? undefined
        : 'not_claimant'
    }
    if (action === 'reopen' && agentId !== this.terms.creatorId) return 'not_creator'
    if (status === 'claimed') return 'already_claimed'
    if (action === 'reopen') {
      if (status === 'open') return 'already_open'
      return named === generation ? undefined : 'stale_generation'
    }
    if (status === 'expired') return 'awaiting_reopen'
    return named === generation + 1 ? undefined : 'stale_generation'
  }

  /** A worker may send its result while its claim is still pending. */
  isEarly({ envelope }: BareEntry): boolean {
    const { action, generation } = envelope.payload as JsonObject
    const isByClaimant = action === 'submit' || action === 'release'
    return isByClaimant && this.progress.status === 'open' && generation === this.progress.generation + 1
  }

  /** Nobody else can have been granted the task meanwhile, so a claimant who lies about the time harms no one. */
  outlastsAbsence(request: BareEntry): boolean {
    return ['submit', 'release'].includes(this.actionOf(request))
  }

  /** Which of two claims came first is the ledger's word, so no refusal of one can be disproved. */
  disproves(): boolean {
    return false
  }

  accept({ envelope }: BareEntry, { at }: Acceptance): void {
    const payload = envelope.payload as TaskPayload
    if (payload.action === 'claim') {
      const generation = this.#claims.push({ claimant: payload.proof.agentId, hasExpired: false })
      const leaseEndsAt = at + this.terms.timeoutMs
      this.progress = {
        status: 'claimed',
        generation,
        claimedBy: payload.proof.agentId,
        claimedAt: at,
        leaseEndsAt,
      }
    } else if (payload.action === 'submit') {
      this.progress = {
        ...this.progress,
        status: 'completed',
        resultPayload: resultIn(payload),
        completedAt: at,
      }
    } else {
      this.#open()
    }
  }

  lapse(): void {
    const claim = this.#claims.at(-1)
    if (claim) claim.hasExpired = true
    if (this.terms.repeatable) this.#open()
    else this.progress = { ...this.progress, status: 'expired' }
  }

  #open(): void {
    this.progress = { status: 'open', generation: this.progress.generation }
  }
}

function resultIn({ proof }: TaskPayload): Json | undefined {
  return isJsonObject(proof.payload) ? proof.payload.resultPayload : undefined
}
