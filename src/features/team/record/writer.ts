// Has this member's operations applied, each at most once.
//
// They wait in a queue, and go out together in one signed request at a time. That request is sent again, byte for byte,
// until this copy has applied it. Only when the record shows that it never can be applied are its operations signed anew.
import { env, type Timer } from '../../../core/env.js'
import type { SigningKey } from '../../../protocol/ed25519.js'
import { RookeryError } from '../../../protocol/errors.js'
import type { Json } from '../../../protocol/json.js'
import { LIMITS } from '../../../protocol/limits.js'
import { type Request, signRequest } from '../../../protocol/record/request.js'
import { errorOf, isTeamRefusal } from '../../../protocol/team/refusals.js'
import type { Account, Operation } from '../../../protocol/team/rules.js'
import type { Presence } from '../presence.js'
import type { Copy } from './copy.js'

const RESEND_MS = 1000
const LOOK_MS = 250
/** A request is applied within this long, by the record's time, or never. */
const DEADLINE_MS = 30_000
/** Room for the rest of a request, beside its operations. */
const HEADING_BYTES = 2048

export interface Patience {
  timeoutMs?: number
  /** Withdraws an operation that has not been sent. Once it has been, the call goes on. */
  signal?: AbortSignal
  /** Hears the result if the operation is applied after the call has failed with `outcome_unknown`. */
  onLateResult?(result: Json): void
}

interface Waiting {
  operation: Operation
  bytes: number
  /** By the steady clock. */
  giveUpAt: number
  signal: AbortSignal | undefined
  onLateResult: Patience['onLateResult']
  isSettled: boolean
  resolve(result: Json): void
  reject(error: unknown): void
}

interface Parts {
  key: SigningKey
  copy: Copy
  presence: Presence
  /** Hands a request to the leader, or to a member that is linked to it. */
  deliver(via: string, request: Request): void
  /** Says which seats must return. */
  describeOutage(): string
}

export class Writer {
  readonly #parts: Parts
  #queue: Waiting[] = []
  #waitingBytes = 0
  #sent: { request: Request; batch: Waiting[]; via: string; at: number } | undefined
  /** By id, the requests that were given up and can still be applied. They all have the next sequence. */
  readonly #abandoned = new Map<string, Waiting[]>()
  #timer: Timer | undefined
  #isScheduled = false
  #refusal: RookeryError | undefined

  constructor(parts: Parts) {
    this.#parts = parts
    parts.copy.listen({
      onApplied: (member, account) => member === parts.key.identity.publicKey && this.#onApplied(account),
      onRun: (_, replaced) => this.#onRun(replaced !== undefined),
    })
  }

  /**
   * Resolves to the operation's result once this copy has applied it.
   * @throws {RookeryError} the rules' refusal, `no_quorum` or `outcome_unknown`.
   */
  write(
    operation: Operation,
    { timeoutMs = LIMITS.teamWriteMs, signal, onLateResult }: Patience = {},
  ): Promise<Json> {
    return new Promise((resolve, reject) => {
      const refusal = this.#refusal ?? this.#parts.copy.halt
      if (refusal) throw refusal
      const bytes = Buffer.byteLength(JSON.stringify(operation)) + 1
      if (bytes > LIMITS.requestBytes - HEADING_BYTES)
        throw new RookeryError('too_large', 'The operation is too large.')
      if (this.#waitingBytes + bytes > LIMITS.waitingOperationBytes)
        throw new RookeryError(
          'busy',
          'Too much is waiting for the team. Await earlier calls, then try again.',
        )
      this.#waitingBytes += bytes
      const giveUpAt = env.monotonic() + timeoutMs
      this.#queue.push({
        operation,
        bytes,
        giveUpAt,
        signal,
        onLateResult,
        isSettled: false,
        resolve,
        reject,
      })
      this.#timer ??= env.setInterval(() => this.#look(), LOOK_MS)
      this.wake()
    })
  }

  /** Sends once this turn's operations are in the queue. Call it whenever the way to the leader may have changed. */
  wake(): void {
    if (this.#isScheduled || !this.#timer) return
    this.#isScheduled = true
    env.setImmediate(() => {
      this.#isScheduled = false
      this.#send()
    })
  }

  stop(reason: RookeryError): void {
    this.#refusal = reason
    for (const waiting of [...(this.#sent?.batch ?? []), ...this.#queue]) this.#settle(waiting, reason)
    this.#look()
  }

  #send(): void {
    const { copy, presence, deliver } = this.#parts
    const { route } = presence
    if (!route || copy.halt) return
    if (this.#sent?.via === route.via && env.monotonic() - this.#sent.at < RESEND_MS) return
    // A copy that lags may not know this member's last sequence.
    const outgoing = this.#sent ?? (copy.head.position >= route.position ? this.#sign(route.time) : undefined)
    if (!outgoing) return
    this.#sent = { ...outgoing, via: route.via, at: env.monotonic() }
    deliver(route.via, outgoing.request)
  }

  #sign(leaderTime: number): { request: Request; batch: Waiting[] } | undefined {
    const { key, copy } = this.#parts
    const batch: Waiting[] = []
    let [taken, bytes] = [0, HEADING_BYTES]
    for (const waiting of this.#queue) {
      bytes += waiting.bytes
      if (batch.length === LIMITS.requestOperations || (batch.length > 0 && bytes > LIMITS.blockBytes)) break
      taken++
      if (waiting.signal?.aborted) this.#settle(waiting, waiting.signal.reason)
      if (!waiting.isSettled) batch.push(waiting)
    }
    this.#queue.splice(0, taken)
    if (batch.length === 0) return undefined
    const request = signRequest(key, {
      team: copy.team,
      epoch: copy.head.epoch,
      sequence: copy.rules.nextSequenceOf(key.identity.publicKey),
      deadline: Math.max(leaderTime, copy.head.time) + DEADLINE_MS,
      operations: batch.map(({ operation }) => operation),
    })
    return { request, batch }
  }

  #onApplied({ id, sequence, results }: Account): void {
    const sent = this.#sent
    const batch = sent?.request.id === id ? sent.batch : this.#abandoned.get(id)
    this.#abandoned.clear()
    for (const [index, { isSettled, onLateResult }] of batch?.entries() ?? [])
      if (isSettled && !isTeamRefusal(results[index])) onLateResult?.(results[index] as Json)
    if (sent?.request.sequence !== sequence) return
    this.#sent = undefined
    // Another request has taken its sequence, such as one that timed out earlier.
    if (id !== sent.request.id) return void this.#requeue(sent.batch)
    for (const [index, waiting] of sent.batch.entries()) {
      const result = results[index] as Json
      if (!isTeamRefusal(result)) this.#settle(waiting, undefined, result)
      else if (result.refused !== 'busy') this.#settle(waiting, errorOf(result))
    }
    // Those that are left were not run, since the ones before them took this member's share of the block.
    this.#requeue(sent.batch)
    // The record is working, so those that only queued behind this request get their full time.
    const extra = env.monotonic() - sent.at
    if (extra < RESEND_MS) for (const waiting of this.#queue) waiting.giveUpAt += extra
  }

  #onRun(isSnapshot: boolean): void {
    const { key, copy } = this.#parts
    const account = copy.rules.accountOf(key.identity.publicKey)
    if (isSnapshot && account && this.#sent?.request.epoch === copy.head.epoch) this.#onApplied(account)
    const sent = this.#sent
    const isPassed =
      sent && (sent.request.epoch !== copy.head.epoch || sent.request.sequence < (account?.sequence ?? 0))
    if (isPassed) {
      this.#sent = undefined
      const lost = new RookeryError(
        'outcome_unknown',
        'This member took a snapshot, which does not show whether the write was applied.',
      )
      for (const waiting of sent.batch) this.#settle(waiting, lost)
    } else if (sent && copy.head.time > sent.request.deadline) {
      this.#sent = undefined
      this.#requeue(sent.batch)
    }
    this.wake()
  }

  #requeue(batch: Waiting[]): void {
    this.#queue = [...batch.filter(({ isSettled }) => !isSettled), ...this.#queue]
  }

  #look(): void {
    const { copy, describeOutage } = this.#parts
    const now = env.monotonic()
    const fail = (batch: Waiting[], code: 'no_quorum' | 'outcome_unknown', what: string): void => {
      const late = batch.filter(({ giveUpAt, isSettled }) => !isSettled && (giveUpAt <= now || copy.halt))
      const error =
        late.length > 0 && new RookeryError(code, `${what} ${copy.halt?.message ?? describeOutage()}`)
      for (const waiting of late) this.#settle(waiting, error)
    }
    for (const waiting of this.#queue)
      if (waiting.signal?.aborted) this.#settle(waiting, waiting.signal.reason)
    fail(this.#queue, 'no_quorum', 'The write was not applied, and will not be.')
    fail(this.#sent?.batch ?? [], 'outcome_unknown', 'The write was sent, and may yet be applied.')
    this.#queue = this.#queue.filter(({ isSettled }) => !isSettled)
    if (this.#sent?.batch.every(({ isSettled }) => isSettled)) {
      const { request, batch } = this.#sent
      if (batch.some(({ onLateResult }) => onLateResult)) this.#abandoned.set(request.id, batch)
      this.#sent = undefined
    }
    if (this.#sent || this.#queue.length > 0) return void this.#send()
    env.clearTimer(this.#timer)
    this.#timer = undefined
  }

  #settle(waiting: Waiting, error: unknown, result: Json = null): void {
    if (waiting.isSettled) return
    waiting.isSettled = true
    this.#waitingBytes -= waiting.bytes
    if (error) waiting.reject(error)
    else waiting.resolve(result)
  }
}
