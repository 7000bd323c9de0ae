import { type ChildProcess, fork } from 'node:child_process'
import { closeSync, mkdirSync, openSync } from 'node:fs'
import { devNull } from 'node:os'
import { join } from 'node:path'
import { sleep } from '../../../dist/core/env.js'
import { type Identity, Rookery, type StartOptions } from '../../../dist/index.js'
import type { Random } from '../../simulator/random.js'
import type { Machine } from '../world.js'
import { loseUnflushed } from './journals.js'
import type { Alterations, Conditions, Launch, Stage } from './node/main.js'

/** Starting or stopping for longer than this is a hang. */
const HANG_MS = 90_000
/** About as long as a node takes to open its store and take up its work. */
const START_MS = 400
/** The product comes first, since it loads twice as fast without the TypeScript loader. */
const PRELOADS = ['../../../dist/runtime/run.js', 'tsx/esm']

/** One home, and the process that runs its node. */
export class RealMachine implements Machine {
  readonly index: number
  readonly home: string
  /** Undefined while the node is down. */
  node: Rookery | undefined
  /** Set by the first start. */
  identity!: Identity
  readonly #conditions: Conditions = { clockErrorMs: 0, cutOff: [] }
  readonly #alterations: Alterations
  readonly #onError: (message: string) => void
  #child: ChildProcess | undefined
  #exited: Promise<unknown> = Promise.resolve()
  #isEnding = false

  constructor(index: number, dir: string, alterations: Alterations, onError: (message: string) => void) {
    this.index = index
    this.home = join(dir, `node-${index}`)
    this.#alterations = alterations
    this.#onError = (message): void => onError(`node ${index} ${message}`)
    mkdirSync(this.home, { mode: 0o700 })
  }

  async start(options: StartOptions = {}): Promise<Rookery> {
    await this.#launch(options, 'running')
    this.node = await Rookery.connect({ home: this.home, onWarning: () => {} })
    this.identity = this.node.identity
    return this.node
  }

  async startPartly(random: Random): Promise<void> {
    await this.#launch({}, 'loaded')
    await sleep(random.between(0, START_MS))
  }

  stop(): Promise<void> {
    return this.#end('SIGTERM')
  }

  kill(): Promise<void> {
    return this.#end('SIGKILL')
  }

  async cutPower(random: Random): Promise<number> {
    await this.kill()
    return loseUnflushed(join(this.home, 'store'), random)
  }

  pause(): void {
    this.signal('SIGSTOP')
  }

  resume(): void {
    this.signal('SIGCONT')
  }

  setClockError(clockErrorMs: number): void {
    this.impose({ clockErrorMs })
  }

  /** Rejects if the process ends before it gets that far. */
  #launch(options: StartOptions, until: Stage): Promise<void> {
    const launch: Launch = {
      options: { home: this.home, listen: [], ...options },
      conditions: this.#conditions,
      ...this.#alterations,
    }
    const output = openSync(join(this.home, 'output.txt'), 'a')
    const child = fork(join(import.meta.dirname, 'node/main.ts'), [JSON.stringify(launch)], {
      env: { ...process.env, ROOKERY_BOOTSTRAP: devNull },
      execArgv: PRELOADS.flatMap((name) => ['--import', import.meta.resolve(name)]),
      stdio: ['ignore', output, output, 'ipc'],
    })
    closeSync(output)
    this.#child = child
    this.#isEnding = false
    this.#exited = new Promise((resolve) => child.on('exit', (code, signal) => resolve(signal ?? code))).then(
      (cause) => this.#isEnding || this.#onError(`ended by itself (${cause})`),
    )
    const reached = new Promise<void>((resolve, reject) => {
      child.on('message', (stage) => stage === until && resolve())
      void this.#exited.then(() => reject(new Error(`node ${this.index} did not start`)))
    })
    return this.#unlessHung('start', reached)
  }

  async #end(signal: 'SIGTERM' | 'SIGKILL'): Promise<void> {
    const { node } = this
    this.node = undefined
    this.#isEnding = true
    this.signal(signal)
    await this.#unlessHung('stop', this.#exited)
    await node?.close()
  }

  signal(signal: NodeJS.Signals): void {
    this.#child?.kill(signal)
  }

  /** A node that is down meets them at its next start. */
  impose(changes: Partial<Conditions>): void {
    Object.assign(this.#conditions, changes)
    this.#child?.send(changes, () => {})
  }

  async #unlessHung(verb: string, work: Promise<unknown>): Promise<void> {
    const timer = setTimeout(() => {
      this.#onError(`did not ${verb} in ${HANG_MS} ms`)
      this.signal('SIGKILL')
    }, HANG_MS)
    await work.finally(() => clearTimeout(timer))
  }
}
