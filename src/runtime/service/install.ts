// Hands a home's node over to the service manager, and takes it away again.
import { existsSync } from 'node:fs'
import { mkdir, rm } from 'node:fs/promises'
import { dirname } from 'node:path'
import { setTimeout as delay } from 'node:timers/promises'
import { tryConnect } from '../../control/client.js'
import { HomeUndo } from '../../node/home/undo.js'
import type { Status } from '../../node/reports.js'
import { isOlder } from '../../node/version.js'
import { codeOf, messageOf, RookeryError, reportOf } from '../../protocol/errors.js'
import type { Warn } from '../../protocol/unknown-options.js'
import { readIfPresent, replaceFile } from '../../store/durable-file.js'
import { startDetached } from '../spawn.js'
import type { ServiceManager } from './manager.js'

/** How long the service's node may take to answer. */
const START_MS = 60_000
const POLL_MS = 200

export interface Installation {
  home: string
  /** The text of the service's file. */
  text: string
  /** Stops a node that runs in the home outside the service. */
  stopNode(): Promise<unknown>
  warn: Warn
}

/** Resolves to the pid of the service's node, once that answers. After a failure, what ran before runs again. */
export async function install(service: ServiceManager, installation: Installation): Promise<number> {
  const { home, text, stopNode, warn } = installation
  await service.demandAvailable()
  const earlier = await readIfPresent(service.path)
  const running = await statusIn(home)
  const isService = running !== undefined && running.pid === (await service.pid())
  const isOutside = running !== undefined && !isService
  const isCurrent = isService && earlier?.toString() === text && !isOlder(running.version)

  const undo = await HomeUndo.before(home)
  await mkdir(dirname(service.path), { recursive: true })
  await replaceFile(service.path, text)
  try {
    // A home that exists is taken literally, whatever its name holds.
    await mkdir(home, { recursive: true, mode: 0o700 })
    if (isOutside) await stopNode()
    await service.enable({ restart: !isCurrent })
    const pid = await untilServing(service, home)
    if (isOutside)
      warn(
        `The node that ran in this home (pid ${running.pid}) was stopped, and the service has replaced it.`,
      )
    const warning = await service.outliveLogin()
    if (warning) warn(warning)
    return pid
  } catch (error) {
    const attempt = (step: Promise<unknown>): Promise<unknown> =>
      step.catch((cause) => warn(`While undoing the install: ${messageOf(cause)}`))
    if (earlier)
      await attempt(replaceFile(service.path, earlier).then(() => service.enable({ restart: true })))
    else {
      await attempt(service.remove().finally(() => rm(service.path, { force: true })))
      if (!(await statusIn(home)))
        await attempt(isOutside ? startDetached(home, { onWarning: warn }) : undo.run({ keepsKey: false }))
    }
    const { code, message } = reportOf(error)
    const outcome = earlier ? 'The earlier service is kept.' : 'No service was installed.'
    throw new RookeryError(code, `${message} ${outcome}`)
  }
}

/** Resolves to whether there was a service. The home is left as it is. */
export async function uninstall(service: ServiceManager): Promise<boolean> {
  if (!existsSync(service.path)) return false
  await service.demandAvailable()
  await service.remove()
  return true
}

async function untilServing(service: ServiceManager, home: string): Promise<number> {
  for (const until = Date.now() + START_MS; Date.now() < until; await delay(POLL_MS)) {
    const pid = await service.pid()
    if (pid === undefined) break
    if ((await statusIn(home))?.pid === pid) return pid
  }
  throw new RookeryError('not_running', `The service's node did not start. ${service.outputAdvice}`)
}

/** Undefined if no node runs there. */
async function statusIn(home: string): Promise<Status | undefined> {
  const link = await tryConnect(home)
  try {
    return await link?.call('status', {})
  } catch (error) {
    if (codeOf(error) === 'not_running') return undefined
    throw error
  } finally {
    await link?.close()
  }
}
