import { connectTo } from '../control/client.js'
import { nodeOver } from '../control/library.js'
import { expandPath } from '../core/home/expansion.js'
import { resolveHome } from '../core/home/paths.js'
import type { RookeryNode } from '../node/library.js'
import type { HomeOptions, StartOptions } from '../node/options.js'
import type { Backup, Repair } from '../node/reports.js'
import { asRookeryError } from '../protocol/errors.js'
import { type NamesOf, OptionChecker } from '../protocol/unknown-options.js'

export type Rookery = RookeryNode

const HOME_OPTIONS: NamesOf<HomeOptions> = { home: true, onWarning: true }
/** An unknown member of `mail` is refused, as it is in `mail.settings`. */
const START_OPTIONS: NamesOf<StartOptions> = {
  ...HOME_OPTIONS,
  listen: true,
  announce: true,
  peers: true,
  lan: true,
  relay: true,
  swarmKey: true,
  public: true,
  network: true,
  mail: true,
  http: true,
  httpOrigin: true,
  exposeTeam: true,
  metrics: true,
  quota: true,
  logLevel: true,
  join: true,
}

export const Rookery = {
  /**
   * Runs a node in this process, making a key if the home has none. Other processes can connect to it.
   * @throws {RookeryError} `already_running` if the home has a node.
   */
  async start(options: StartOptions = {}): Promise<Rookery> {
    const home = homeFor('start', options, START_OPTIONS)
    // Loaded only now, so that a program which just connects does not wait for libp2p.
    const { runNode } = await import('./run.js')
    return nodeOver(await runNode(home, options), options.onWarning)
  },

  /**
   * Reaches the node that is running in a home.
   * @throws {RookeryError} `not_running` if there is none.
   */
  async connect(options: HomeOptions = {}): Promise<Rookery> {
    return nodeOver(await connectTo(homeFor('connect', options)), options.onWarning)
  },

  /**
   * Makes a home from what `backup` wrote. If that held a seat in a team, `onWarning` first hears what it costs.
   * @throws {RookeryError} `file_exists` unless the home is new or empty.
   */
  async restore(folder: string, options: HomeOptions = {}): Promise<Backup> {
    const { restore } = await import('../node/home/backup.js')
    const { warnOfLostSeat } = await import('./seat-warning.js')
    const [backup, home] = [expandPath(folder, 'folder'), homeFor('restore', options)]
    await warnOfLostSeat(backup, options.onWarning).catch(rethrow)
    return restore(backup, home).catch(rethrow)
  },

  /**
   * Checks a stopped node's store. If it is damaged, rebuilds it, and runs the node for long enough to fetch what was lost.
   * @throws {RookeryError} `already_running` if the home has a node.
   */
  async repair(options: Pick<StartOptions, 'home' | 'onWarning'> = {}): Promise<Repair> {
    const { repairHome } = await import('./repair.js')
    return repairHome(homeFor('repair', options), options.onWarning).catch(rethrow)
  },
}

/** Warns of unknown options first, since a misspelt `home` may be why the call then fails. */
function homeFor(method: string, options: HomeOptions, known = HOME_OPTIONS): string {
  new OptionChecker(options.onWarning).check(`Rookery.${method}`, options, known)
  return resolveHome(options.home)
}

function rethrow(error: unknown): never {
  throw asRookeryError(error)
}
