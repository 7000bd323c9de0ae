// `tasks.work`: the loop that takes tasks and runs a handler on each. It runs in the caller's process.
import { setMaxListeners } from 'node:events'
import { inspect } from 'node:util'
import { Backoff } from '../../core/async/retry.js'
import { sleep } from '../../core/env.js'
import type { Client } from '../../core/library/client.js'
import { codeOf, messageOf, RookeryError } from '../../protocol/errors.js'
import { checkJson, type Json } from '../../protocol/json.js'
import { LIMITS } from '../../protocol/limits.js'
import type { Task } from '../../protocol/tasks/reports.js'
import { plainValue } from '../../protocol/team/json-text.js'
import { emitWarning } from '../../protocol/unknown-options.js'
import { Hold, isPassing, RENEWED_LEASE_MS } from '../team/holding.js'
import type { teamOperations } from '../team/operations.js'
import { NotStarted } from './not-started.js'
import type { tasksOperations } from './operations.js'
import type { TaskHandler, WorkOptions } from './options.js'
import { ProgressReporter } from './progress-reporter.js'
import type { Taken } from './team-queue.js'

/** How long a call waits for a ledger's answer, outside a team. */
const ANSWER_MS = 10_000

export type WorkClient = Client<typeof tasksOperations & typeof teamOperations>
type Outcome = { result: Json } | { error: unknown }

export class Worker {
  readonly #client: WorkClient
  readonly #handler: TaskHandler
  readonly #options: WorkOptions
  readonly #asked: { channel: string; capabilities?: string[]; leaseMs?: number; owner: string }
  /** Aborts when no more tasks are to be taken. */
  readonly #stopping = new AbortController()
  readonly #holds = new Set<Hold>()

  constructor(
    client: WorkClient,
    channel: string,
    owner: string,
    handler: TaskHandler,
    options: WorkOptions,
  ) {
    this.#client = client
    this.#handler = handler
    this.#options = options
    this.#asked = { channel, capabilities: options.capabilities, leaseMs: options.leaseMs, owner }
    setMaxListeners(0, this.#stopping.signal)
  }

  async run(): Promise<void> {
    const { closing } = this.#client
    const { concurrency = 1, signal } = this.#options
    if (typeof this.#handler !== 'function')
      throw new RookeryError('invalid_input', 'handler: expected a function')
    if (!Number.isInteger(concurrency) || concurrency < 1 || concurrency > LIMITS.workerConcurrency)
      throw new RookeryError(
        'invalid_input',
        `concurrency: expected a whole number from 1 to ${LIMITS.workerConcurrency}`,
      )

    const stop = (): void => this.#stopping.abort()
    const close = (): void => {
      stop()
      for (const hold of this.#holds) hold.end(new RookeryError('not_running', 'The node has been closed.'))
    }
    if (signal?.aborted || closing.aborted) return
    signal?.addEventListener('abort', stop)
    closing.addEventListener('abort', close)
    const slots = Array.from({ length: concurrency }, () => this.#runSlot().finally(stop))
    const failure = (await Promise.allSettled(slots)).find((slot) => slot.status === 'rejected')
    signal?.removeEventListener('abort', stop)
    closing.removeEventListener('abort', close)
    if (failure && !closing.aborted) throw failure.reason
  }

  async #runSlot(): Promise<void> {
    const reports = new Set<Promise<void>>()
    try {
      for (let taken = await this.#take(); taken; taken = await this.#take()) {
        const { task } = taken
        if (this.#stopping.signal.aborted) return await this.#giveBack(task)
        const hold = this.#hold(taken)
        const outcome = await this.#attempt(taken, hold)
        if ('error' in outcome && outcome.error instanceof NotStarted) {
          this.#stopping.abort()
          this.#letGo(hold)
          await this.#giveBack(task)
          throw outcome.error
        }
        // It is not awaited, so that the result and the next claim go in one request.
        const report = this.#report(task, outcome, hold).finally(() => reports.delete(report))
        reports.add(report)
      }
    } finally {
      await Promise.all(reports)
    }
  }

  /** Waits for a task. Null once the worker is stopping. */
  async #take(): Promise<Taken | null> {
    const { call } = this.#client
    const { signal } = this.#stopping
    const isWanted = (): boolean => !signal.aborted
    try {
      while (isWanted()) {
        const taken = await this.#persist(() => call('tasks.take', this.#asked), isWanted)
        if (taken) return taken
        await call('tasks.untilReady', this.#asked, signal)
      }
    } catch (error) {
      if (isWanted() || (!isPassing(error) && codeOf(error) !== 'cancelled')) throw error
    }
    return null
  }

  /** If this fails, the lease runs out. */
  async #giveBack({ id, generation }: Task): Promise<void> {
    await this.#client.call('tasks.release', { task: id, generation, unused: true }).catch(() => {})
  }

  #letGo(hold: Hold): void {
    hold.end()
    this.#holds.delete(hold)
  }

  #hold({ task, leaseLeftMs }: Taken): Hold {
    const { id, generation } = task
    const renew = (): Promise<Task> => this.#client.call('tasks.renew', { task: id, generation })
    const hold = new Hold(this.#client, {
      leaseMs: this.#asked.leaseMs ?? RENEWED_LEASE_MS,
      leftMs: leaseLeftMs,
      renew: isInTeam(task) ? renew : undefined,
      lease: { kind: 'task', name: id, token: generation },
    })
    this.#holds.add(hold)
    return hold
  }

  async #attempt({ task, results }: Taken, hold: Hold): Promise<Outcome> {
    const progress = new ProgressReporter(
      (value) =>
        isInTeam(task)
          ? this.#client.call('tasks.renew', {
              task: task.id,
              generation: task.generation,
              progress: plainValue(value, 'progress'),
            })
          : Promise.resolve(),
      (error) =>
        ['too_large', 'too_deep', 'malformed'].includes(codeOf(error) as string)
          ? this.#warn(`The progress of ${task.id} was not saved: ${messageOf(error)}`)
          : undefined,
    )
    try {
      const context = {
        signal: hold.signal,
        progress: (value: unknown): Promise<void> => progress.report(value),
        results,
      }
      const returned = await this.#handler({ ...task }, context)
      // A handler that was told to stop, and returns nothing, has probably not done the work.
      if (returned === undefined) hold.signal.throwIfAborted()
      const result = plainValue(returned ?? null, 'The result')
      const refusal = isInTeam(task)
        ? undefined
        : checkJson({ proof: { payload: { resultPayload: result } } })
      return refusal ? { error: `The result: ${refusal.message}` } : { result }
    } catch (error) {
      return { error }
    } finally {
      hold.finishUse()
      progress.finish()
    }
  }

  /** Never rejects. A result is handed in even if the lease seemed lost, since after an outage the claim may still stand. */
  async #report(task: Task, outcome: Outcome, hold: Hold): Promise<void> {
    const { call, closing } = this.#client
    const claim = { task: task.id, generation: task.generation }
    const send = (): Promise<Task> => {
      if ('result' in outcome) return call('tasks.submit', { ...claim, ...outcome, waitMs: ANSWER_MS })
      // A handler that was told to stop has not failed.
      if (hold.signal.aborted) return call('tasks.show', { task: task.id })
      if (!isInTeam(task)) return call('tasks.giveUp', { task: task.id })
      const retry = (outcome.error as { retry?: unknown } | null)?.retry !== false
      return call('tasks.fail', { ...claim, error: textOfThrown(outcome.error), retry })
    }
    if ('error' in outcome && !isInTeam(task))
      this.#warn(`${task.id} has failed: ${textOfThrown(outcome.error)}`)
    // A ledger keeps what it was sent until it answers.
    const isWanted = (): boolean =>
      isInTeam(task) && !closing.aborted && !(this.#stopping.signal.aborted && hold.isEnded)
    const finished = await this.#persist(send, isWanted).catch((error) => {
      if (!closing.aborted && codeOf(error) !== 'task_cancelled')
        this.#warn(`The outcome of ${task.id} was not accepted: ${messageOf(error)}`)
      return call('tasks.show', { task: task.id }).catch(() => undefined)
    })
    this.#letGo(hold)
    try {
      if (finished) this.#options.onFinished?.(finished)
    } catch (error) {
      this.#warn(`onFinished threw: ${messageOf(error)}`)
    }
  }

  /** Makes a call again while the team has no quorum. */
  async #persist<Result>(send: () => Promise<Result>, isWanted: () => boolean): Promise<Result> {
    for (let backoff: Backoff | undefined; ; await sleep(backoff.nextMs())) {
      try {
        return await send()
      } catch (error) {
        if (!isPassing(error) || !isWanted()) throw error
        backoff ??= new Backoff(100, 2000)
      }
    }
  }

  #warn(message: string): void {
    ;(this.#client.warn ?? emitWarning)(message)
  }
}

/** A handler may throw anything. */
function textOfThrown(thrown: unknown): string {
  const text = (thrown as { message?: unknown } | null)?.message || thrown
  return typeof text === 'string' ? text : inspect(text)
}

function isInTeam({ attempts }: Task): boolean {
  return attempts !== undefined
}
