// What `--team NAME` stands for: a folder with the home of the owner, which holds the seat, and a home for each client.
import { existsSync, readdirSync } from 'node:fs'
import { mkdir, rm, writeFile } from 'node:fs/promises'
import { dirname, join } from 'node:path'
import { tryConnect } from '../../control/client.js'
import { ownerHomeOf, pathIn, teamsFolder } from '../../core/home/paths.js'
import { markerIn } from '../../features/team/marker.js'
import type { Status } from '../../node/reports.js'
import { RookeryError } from '../../protocol/errors.js'
import { didYouMean } from '../../protocol/near-names.js'
import { parseTicket } from '../../protocol/team/ticket.js'
import { readIfPresent, replaceFile } from '../../store/durable-file.js'

export class LocalTeam {
  readonly name: string
  readonly ownerHome: string
  readonly #folder: string
  /** Holds the last ticket with which a client joined a team elsewhere. */
  readonly #ticketFile: string
  /** Exists from `down --team` until the team is started again. */
  readonly #stoppedFile: string

  constructor(name: string) {
    this.name = name
    this.ownerHome = ownerHomeOf(name)
    this.#folder = dirname(this.ownerHome)
    this.#ticketFile = join(this.#folder, 'ticket')
    this.#stoppedFile = join(this.#folder, 'stopped')
  }

  /** The names of the clients that have a home here. */
  get agents(): string[] {
    return namesIn(join(this.#folder, 'agents'))
  }

  homeOf(agent: string): string {
    return join(this.#folder, 'agents', agent)
  }

  /** For `tryLock`. A client holds the lock of its name, and that of the owner while it starts the owner's node. */
  lockOf(name: string): string {
    return join(this.#folder, 'locks', name)
  }

  async makeFolder(): Promise<void> {
    await mkdir(this.#folder, { recursive: true, mode: 0o700 })
  }

  /**
   * How a client gets into this team: whether an owner's node is to run here, and the ticket to use, if any.
   * @throws {RookeryError} `already_in_team` if `given` is a ticket of another team.
   */
  async wayIn(given: string | undefined): Promise<{ hasOwner: boolean; ticket: string | undefined }> {
    const saved = (await readIfPresent(this.#ticketFile))?.toString()
    const owner = markerIn(await readIfPresent(pathIn(this.ownerHome, 'team')))
    const id = owner?.id ?? (saved && parseTicket(saved).team)
    if (given && id && parseTicket(given).team !== id) {
      const message = `On this machine, ${this.name} is another team than the ticket's. Give --team another name. If the one here was founded by mistake, run "rookery down --team ${this.name}" and remove ${this.#folder}.`
      throw new RookeryError('already_in_team', message)
    }
    return { hasOwner: owner !== undefined || !(given ?? saved), ticket: given ?? saved }
  }

  /** Without it, a client that has no ticket would found a second team of this name. */
  saveTicket(ticket: string): Promise<void> {
    return replaceFile(this.#ticketFile, ticket)
  }

  /** @throws {RookeryError} `not_running`, saying why there is no owner to act as. */
  demandOwner(): void {
    if (existsSync(pathIn(this.ownerHome, 'team'))) return
    const [agent] = this.agents
    const near = didYouMean(
      this.name,
      namesIn(teamsFolder()).filter((name) => name !== this.name),
    )
    throw new RookeryError(
      'not_running',
      agent && existsSync(this.#ticketFile)
        ? `The owner of ${this.name} is on another machine. To act as one of its clients here, use --home ${this.homeOf(agent)}.`
        : `This machine has no team ${this.name}.${near || ` "rookery mcp --team ${this.name}" founds it.`}`,
    )
  }

  /** Whether `stop` was called, and nobody has started the team since. */
  async isStopped(): Promise<boolean> {
    if (!existsSync(this.#stoppedFile)) return false
    const owner = await tryConnect(this.ownerHome)
    await owner?.close()
    if (owner) await this.resume()
    return !owner
  }

  resume(): Promise<void> {
    return rm(this.#stoppedFile, { force: true })
  }

  /**
   * Stops every node, and keeps the clients that still run from starting them again. Gives the status that each had.
   * @throws {RookeryError} `not_running` if there was none.
   */
  async stop(): Promise<Status[]> {
    if (this.agents.length === 0) this.demandOwner()
    await writeFile(this.#stoppedFile, '')
    // The owner goes first, since a client takes a running owner to mean that the team has been started again.
    const owner = await stopNode(this.ownerHome)
    const agents = await Promise.all(this.agents.map((agent) => stopNode(this.homeOf(agent))))
    const stopped = [owner, ...agents].flatMap((status) => status ?? [])
    if (stopped.length > 0) return stopped
    throw new RookeryError('not_running', `No node of the team ${this.name} is running.`)
  }
}

function namesIn(folder: string): string[] {
  const entries = existsSync(folder) ? readdirSync(folder, { withFileTypes: true }) : []
  return entries.flatMap((entry) => (entry.isDirectory() ? entry.name : [])).sort()
}

async function stopNode(home: string): Promise<Status | undefined> {
  const link = await tryConnect(home)
  if (!link) return undefined
  try {
    const status = await link.call('status', {})
    await link.call('stop', {})
    return status
  } finally {
    await link.close()
  }
}
