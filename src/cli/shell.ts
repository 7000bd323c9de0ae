import { connectTo, stopNodeAt } from '../control/client.js'
import type { Link } from '../control/link.js'
import { warnIfOlder } from '../control/version-check.js'
import { folderName, ownerHomeOf, resolveHome } from '../core/home/paths.js'
import type { InputOf, OperationName, ResultOf } from '../node/operations.js'
import type { Status } from '../node/reports.js'
import { codeOf, RookeryError, reportOf } from '../protocol/errors.js'
import type { LocalTeam } from '../runtime/local-team/team.js'
import type { Rookery } from '../runtime/rookery.js'
import { names } from './names.js'
import { Output } from './output.js'
import type { Text } from './terminal.js'

interface GlobalOptions {
  home?: string
  team?: string
  json?: boolean
}

type View<Name extends OperationName> = (result: ResultOf<Name>) => Text[]

/** What every command is given. The options are read late, because they may come last on the line. */
export class Shell {
  readonly output: Output
  readonly #options: () => GlobalOptions

  constructor(options: () => GlobalOptions) {
    this.#options = options
    this.output = new Output(() => options().json === true)
  }

  get home(): string {
    const { team } = this
    return team === undefined ? resolveHome(this.#options().home) : ownerHomeOf(team)
  }

  /** The name that `--team` gives. */
  get team(): string | undefined {
    const { home, team } = this.#options()
    if (team !== undefined && home !== undefined)
      throw new RookeryError('invalid_input', 'Give either --home or --team. A team chooses its own homes.')
    return team === undefined ? undefined : folderName(team, '--team')
  }

  /** Call it only if `--team` was given. */
  async localTeam(): Promise<LocalTeam> {
    const { LocalTeam } = await import('../runtime/local-team/team.js')
    return new LocalTeam(this.team as string)
  }

  /** @throws {RookeryError} `not_running` if `--team` names no team whose owner is on this machine. */
  async demandTeam(): Promise<void> {
    if (this.team) await (await this.localTeam()).demandOwner()
  }

  /** Throws the error of a home that has no node, key or team. If no flag chose that home, it names the local teams that run. */
  async throwWithTeamHint(error: unknown): Promise<never> {
    const { home, team } = this.#options()
    if (home !== undefined || team !== undefined) throw error
    const { runningTeams } = await import('../runtime/local-team/team.js')
    const flags = (await runningTeams().catch(() => [])).map((name) => `--team ${name}`)
    if (flags.length === 0) throw error
    const { code, message } = reportOf(error)
    throw new RookeryError(
      code,
      `${message} If you mean a team that is running on this machine, add ${flags.join(' or ')}.`,
    )
  }

  /** Calls one operation and prints its result: as JSON under `--json`, and otherwise as `view` words it. */
  show<Name extends OperationName>(name: Name, input: InputOf<Name>, view: View<Name>): Promise<void> {
    return this.withLink(async (link) => {
      const result = await link.call(name, input)
      await this.output.show(result, () => view(result))
    })
  }

  /** The same for an operation that gives an array. Under `--json`, each item gets a line. */
  list<Name extends OperationName>(name: Name, input: InputOf<Name>, view: View<Name>): Promise<void> {
    return this.withLink(async (link) => {
      const items = await link.call(name, input)
      await this.output.list(items as unknown[], () => view(items))
    })
  }

  /** Connects to the home's running node for as long as `use` takes. */
  async withLink(use: (link: Link) => Promise<void>): Promise<void> {
    const link = await this.#connect()
    try {
      await Promise.all([names.follow(link), this.warnIfOlder(link)])
      await use(link)
    } catch (error) {
      if (codeOf(error) !== 'needs_team') throw error
      await this.throwWithTeamHint(error)
    } finally {
      await link.close()
    }
  }

  /** The same, with the library's interface. */
  async withNode(use: (node: Rookery, link: Link) => Promise<void>): Promise<void> {
    const { nodeOver } = await import('../control/library.js')
    await this.withLink(async (link) =>
      use(await nodeOver(link, (message) => this.output.warn(message)), link),
    )
  }

  warnIfOlder(link: Link): Promise<void> {
    return warnIfOlder(link, this.home, (message) => this.output.warn(message))
  }

  /** Stops the home's node, whatever its version, and gives the status that it had. */
  async stopNode(): Promise<Status> {
    return stopNodeAt(await this.#connect())
  }

  #connect(): Promise<Link> {
    return connectTo(this.home).catch(async (error) => {
      if (codeOf(error) !== 'not_running') throw error
      await this.demandTeam()
      return this.throwWithTeamHint(error)
    })
  }
}
