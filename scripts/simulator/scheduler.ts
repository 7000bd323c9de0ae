// The virtual clock. Every timer, disk access and network delivery is an event of one process. Events run one at
// a time, and each runs until its promises have settled as far as they can. So the process that is running is always
// known, and the order of everything follows from the seed.
import { createHash } from 'node:crypto'
import { setImmediate } from 'node:timers/promises'
import type { Env, Timer } from '../../dist/core/env.js'
import { EventQueue } from './event-queue.js'
import { Random } from './random.js'

/** The time of day at which every run begins. */
const EPOCH_MS = 1_800_000_000_000

export interface Clock {
  /** How far its time of day is wrong. */
  errorMs: number
}

/** One run of a node, from its start to its end. The test itself is a process too. */
export class Process {
  readonly name: string
  readonly clock: Clock
  /** The events of a dead process never run. */
  isDead = false
  /** While it is paused, the events that have come due. */
  deferred: (() => void)[] | undefined

  constructor(name: string, clock: Clock) {
    this.name = name
    this.clock = clock
  }
}

interface Event {
  at: number
  process: Process
  /** Undefined once it is cancelled. */
  run: (() => void) | undefined
}

export class Scheduler {
  /** Milliseconds since the run began. */
  time = 0
  readonly random: Random
  /** The process of the test, which is outside every node. */
  readonly outside = new Process('outside', { errorMs: 0 })
  current = this.outside
  readonly #events = new EventQueue<Event>()
  readonly #trace = createHash('sha256')
  #waits = 0
  #isRunning = false
  #isStopped = false

  constructor(seed: number | string) {
    this.random = new Random(seed, 'scheduler')
  }

  /** A hash of every event so far, and of every byte that was sent or written. */
  get traceHash(): string {
    return this.#trace.copy().digest('hex')
  }

  /** The clock, timers and randomness of whichever process is running. */
  get env(): Env {
    const env: Env = {
      now: () => EPOCH_MS + this.time + this.current.clock.errorMs,
      monotonic: () => this.time,
      setTimeout: (callback, ms) => new VirtualTimer(this, callback, ms, false),
      setInterval: (callback, ms) => new VirtualTimer(this, callback, ms, true),
      clearTimer: (timer) => (timer as VirtualTimer | undefined)?.cancel(),
      setImmediate: (callback) => void this.schedule(this.current, 0, callback),
      random: () => this.random.fraction(),
      randomBytes: (length) => this.random.bytes(length),
      randomUUID: () =>
        this.random
          .bytes(15)
          .toString('hex')
          .replace(/(.{8})(.{4})(.{3})(.{3})/, '$1-$2-4$3-8$4-'),
      spareCores: () => 0,
    }
    return env
  }

  record(data: string | Uint8Array): void {
    this.#trace.update(data)
  }

  /** Returns a function that cancels the event. */
  schedule(process: Process, delayMs: number, run: () => void): () => void {
    const event: Event = { at: this.time + delayMs, process, run }
    this.#events.add(event)
    return (): void => {
      event.run = undefined
    }
  }

  /** Resolves in the running process, after this long. */
  delay(ms: number): Promise<void> {
    return new Promise((resolve) => this.schedule(this.current, ms, resolve))
  }

  pause(process: Process): void {
    process.deferred ??= []
  }

  resume(process: Process): void {
    const { deferred = [] } = process
    process.deferred = undefined
    // An event that is due at this very moment must not overtake them, or a stream's frames would change their order.
    for (const run of deferred.toReversed()) this.#events.add({ at: this.time, process, run }, true)
  }

  /** Lets time pass until `work` has settled. While nothing is awaited in this way, time stands still. */
  drive<Result>(work: Promise<Result>): Promise<Result> {
    this.#waits++
    if (!this.#isRunning) void this.#run()
    return work.finally(() => this.#waits--)
  }

  stop(): void {
    this.#isStopped = true
  }

  async #run(): Promise<void> {
    this.#isRunning = true
    for (;;) {
      // The last event's promises settle before the real event loop turns.
      await setImmediate()
      this.current = this.outside
      if (this.#waits === 0 || this.#isStopped || !this.#step()) break
    }
    this.#isRunning = false
  }

  /** Runs the next event. Returns whether there was one. */
  #step(): boolean {
    for (let event = this.#events.take(); event; event = this.#events.take()) {
      const { at, process, run } = event
      if (!run || process.isDead) continue
      this.time = at
      if (process.deferred) {
        process.deferred.push(() => event.run?.())
        continue
      }
      this.record(`${at} ${process.name}\n`)
      this.current = process
      try {
        run()
      } catch (error) {
        // It is reported as an unhandled error, and time goes on, so that nothing waits for ever.
        void Promise.reject(error)
      }
      return true
    }
    return false
  }
}

class VirtualTimer implements Timer {
  readonly #arm: () => void
  #disarm: () => void = () => {}
  #isCancelled = false

  constructor(scheduler: Scheduler, callback: () => void, ms: number, repeats: boolean) {
    const process = scheduler.current
    // As in Node, a wait that is too short or too long lasts a millisecond.
    const waitMs = ms >= 1 && ms < 2 ** 31 ? Math.ceil(ms) : 1
    this.#arm = (): void => {
      this.#disarm = scheduler.schedule(process, waitMs, () => {
        if (repeats) this.#arm()
        callback()
      })
    }
    this.#arm()
  }

  refresh(): Timer {
    this.#disarm()
    if (!this.#isCancelled) this.#arm()
    return this
  }

  unref(): Timer {
    return this
  }

  cancel(): void {
    this.#isCancelled = true
    this.#disarm()
  }
}
