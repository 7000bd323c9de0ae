// A command that runs under a lease, and so has to be ended, with all that it started, when that is lost.
import { type ChildProcess, type StdioOptions, spawn } from 'node:child_process'
import { once } from 'node:events'
import { constants } from 'node:os'
import { setTimeout as delay } from 'node:timers/promises'
import { NotStarted } from '../../features/tasks/not-started.js'
import { codeOf, messageOf } from '../../protocol/errors.js'
import { LIMITS } from '../../protocol/limits.js'
import { type CommandLine, cannotStart } from './command-line.js'
import { guardAgainstOrphan, startGuard } from './orphan-guard.js'
import { descendantsOutsideGroup, sendSignal } from './process-tree.js'

const LOOK_MS = 25

interface ChildOptions {
  stdio: StdioOptions
  env?: NodeJS.ProcessEnv
  /** It stays in this process's group, and so can prompt at the terminal and gets its Ctrl-C. Otherwise it leads a new group. */
  sharesTerminal?: boolean
}

export interface Exit {
  /** As a shell would give it. */
  status: number
  signal: NodeJS.Signals | null
}

export function statusOfSignal(signal: NodeJS.Signals): number {
  return 128 + constants.signals[signal]
}

export class Child {
  readonly process: ChildProcess
  readonly exited: Promise<Exit>
  /** Its group if it leads one, and otherwise itself. */
  readonly #id: number
  readonly #unguard: () => void
  #ending: Promise<void> | undefined

  private constructor(child: ChildProcess, id: number) {
    this.process = child
    this.#id = id
    this.#unguard = guardAgainstOrphan(id)
    this.exited = new Promise((resolve) =>
      child.once('exit', (code, signal) =>
        resolve({ status: code ?? statusOfSignal(signal ?? 'SIGKILL'), signal }),
      ),
    )
  }

  /**
   * No shell is involved.
   * @throws {NotStarted} `invalid_input`.
   */
  static async start(
    { program, args }: CommandLine,
    { stdio, env, sharesTerminal }: ChildOptions,
  ): Promise<Child> {
    const detached = !sharesTerminal && process.platform !== 'win32'
    try {
      startGuard()
      const child = spawn(program, args, { stdio, env, detached })
      if (child.pid === undefined) throw (await once(child, 'error'))[0]
      return new Child(child, detached ? -child.pid : child.pid)
    } catch (error) {
      const isMissing = codeOf(error) === 'ENOENT'
      const cause = isMissing
        ? 'it, or the interpreter that its first line names, is missing'
        : messageOf(error)
      throw new NotStarted('invalid_input', cannotStart(program, cause))
    }
  }

  signal(signal: NodeJS.Signals): void {
    sendSignal(this.#id, signal)
  }

  /** Asks it and its descendants to end, and kills those that are left after a moment. */
  end(): Promise<void> {
    this.#ending ??= this.#end()
    return this.#ending
  }

  /** Call it last. It waits for `end`, if that was called. */
  async close(): Promise<void> {
    await this.#ending
    this.#unguard()
  }

  async #end(): Promise<void> {
    const pid = Math.abs(this.#id)
    if (process.platform === 'win32') {
      const killer = spawn('taskkill', ['/pid', String(pid), '/t', '/f'], { stdio: 'ignore' })
      await once(killer, 'exit').catch(() => this.process.kill())
      return
    }
    const giveUpAt = performance.now() + LIMITS.commandGraceMs
    let left = [this.#id, ...descendantsOutsideGroup(pid)].filter((id) => sendSignal(id, 'SIGTERM'))
    while (left.length > 0 && performance.now() < giveUpAt) {
      await delay(LOOK_MS)
      left = left.filter((id) => sendSignal(id, 0))
    }
    const late = left.flatMap((id) => [id, ...descendantsOutsideGroup(Math.abs(id))])
    for (const id of late) sendSignal(id, 'SIGKILL')
  }
}
