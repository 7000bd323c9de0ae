import { type ChildProcess, fork } from 'node:child_process'
import { closeSync, mkdirSync, openSync } from 'node:fs'
import { dirname } from 'node:path'
import { fileURLToPath } from 'node:url'
import { pathIn } from '../core/home/paths.js'
import type { LaunchOptions } from '../node/options.js'
import { type ErrorReport, RookeryError } from '../protocol/errors.js'

export type Order = { home: string; options: Omit<LaunchOptions, 'onWarning'> } | 'detach'
export type News = { home: string } & ({ warning: string } | { error: ErrorReport } | { addresses: string[] })

/** Starts a node that runs on after this process ends. */
export async function startDetached(home: string, options: LaunchOptions): Promise<void> {
  const child = new NodeProcess(home, options.logFile)
  await child.start(home, options)
  await child.detach()
}

/** A child process that runs nodes. It ends with its last node, or with this process unless it was detached. */
export class NodeProcess {
  readonly exited: Promise<void>
  readonly #child: ChildProcess
  readonly #logPath: string

  /** Whatever the process prints, such as a crash, goes to `logPath`. */
  constructor(folder: string, logPath = pathIn(folder, 'log')) {
    for (const each of [folder, dirname(logPath)]) mkdirSync(each, { recursive: true, mode: 0o700 })
    this.#logPath = logPath
    const log = openSync(this.#logPath, 'a', 0o600)
    // Always in a group of its own: Ctrl-C reaches the parent, which stops its nodes in good order.
    this.#child = fork(fileURLToPath(new URL('daemon.js', import.meta.url)), {
      cwd: folder,
      detached: true,
      execArgv: [],
      stdio: ['ignore', log, log, 'ipc'],
    })
    closeSync(log)
    // Once the channel has closed too, every message that the child sent has been heard.
    this.exited = new Promise((resolve) =>
      this.#child.on('close', () => resolve()).on('error', () => resolve()),
    )
  }

  /** Resolves to the node's addresses once its socket answers. `onWarning` hears only of its start. */
  start(home: string, { onWarning, ...options }: LaunchOptions): Promise<string[]> {
    return new Promise((resolve, reject) => {
      const listen = (news: News): void => {
        if (news.home !== home) return
        if ('warning' in news) onWarning?.(news.warning)
        else if ('error' in news) reject(new RookeryError(news.error.code, news.error.message))
        else resolve(news.addresses)
        if (!('warning' in news)) this.#child.off('message', listen)
      }
      void this.exited.then(() =>
        reject(new RookeryError('internal', `The node's process ended. See ${this.#logPath}.`)),
      )
      this.#child.on('message', listen).send({ home, options } satisfies Order)
    })
  }

  /** Lets its nodes run on after this process ends. */
  async detach(): Promise<void> {
    await new Promise((resolve) => this.#child.send('detach' satisfies Order, resolve))
    this.#child.disconnect()
    this.#child.unref()
  }

  end(signal: 'SIGTERM' | 'SIGKILL'): Promise<void> {
    this.#child.kill(signal)
    return this.exited
  }
}
