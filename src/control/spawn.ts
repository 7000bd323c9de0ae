import { fork } from 'node:child_process'
import { mkdir, open } from 'node:fs/promises'
import { fileURLToPath } from 'node:url'
import { pathIn } from '../node/home/paths.js'
import type { StartOptions } from '../node/options.js'
import { type ErrorReport, RookeryError } from '../protocol/errors.js'

export interface DaemonOrder {
  home: string
  options: Omit<StartOptions, 'onWarning'>
  /** Whether the node outlives the process that spawned it. */
  detached: boolean
}

export type DaemonNews = { warning: string } | { error: ErrorReport } | { addresses: string[] }

export interface NodeProcess {
  addresses: string[]
  /** Resolves once it has exited. */
  end(signal: 'SIGTERM' | 'SIGKILL'): Promise<void>
  exited: Promise<void>
}

/** Runs a node in a process of its own, and resolves once its socket answers. It logs to the home. */
export async function spawnNode(
  home: string,
  { onWarning, ...options }: StartOptions,
  detached: boolean,
): Promise<NodeProcess> {
  await mkdir(home, { recursive: true, mode: 0o700 })
  const logPath = pathIn(home, 'log')
  const log = await open(logPath, 'a', 0o600)
  // Always in a group of its own: Ctrl-C reaches the parent, which then stops its nodes in good order.
  const child = fork(fileURLToPath(new URL('daemon.js', import.meta.url)), {
    cwd: home,
    detached: true,
    execArgv: [],
    stdio: ['ignore', log.fd, log.fd, 'ipc'],
  })
  const exited = new Promise<void>((resolve) => child.once('exit', () => resolve()))
  const addresses = await new Promise<string[]>((resolve, reject) => {
    child.on('error', reject)
    child.on('close', () =>
      reject(new RookeryError('internal', `The node ended as it started. See ${logPath}.`)),
    )
    child.on('message', (news: DaemonNews) => {
      if ('warning' in news) onWarning?.(news.warning)
      else if ('error' in news) reject(new RookeryError(news.error.code, news.error.message))
      else resolve(news.addresses)
    })
    child.send({ home, options, detached } satisfies DaemonOrder)
  }).finally(() => log.close())

  if (detached) {
    child.disconnect()
    child.unref()
  }
  return {
    exited,
    addresses,
    end(signal): Promise<void> {
      child.kill(signal)
      return exited
    },
  }
}
