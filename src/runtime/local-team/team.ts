// What `--team NAME` stands for: a folder with the home of the owner, which holds the seat, and a home for each client.
import { existsSync, readdirSync } from 'node:fs'
import { mkdir, rm, writeFile } from 'node:fs/promises'
import { dirname, join } from 'node:path'
import { stopNodeAt, tryConnect } from '../../control/client.js'
import { runningProcess } from '../../control/process-file.js'
import { ownerHomeOf, pathIn, resolveHome, teamsFolder } from '../../core/home/paths.js'
import { type Marker, markerIn } from '../../features/team/marker.js'
import type { Status } from '../../node/reports.js'
import { RookeryError } from '../../protocol/errors.js'
import { didYouMean } from '../../protocol/near-names.js'
import { MEMBER_NAME } from '../../protocol/team/names.js'
import { parseTicket } from '../../protocol/team/ticket.js'
import { readIfPresent, replaceFile } from '../../store/durable-file.js'

const ADVICE_ON_DEFAULT_HOME =
  'To join the existing one, have an admin run "rookery team invite --uses 10", and give the ticket to "mcp" or "rpc" with --ticket. Other commands reach it without --team.'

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

  /** Whether it has been founded here, or joined from here. */
  get exists(): boolean {
    return this.#hasOwner || existsSync(this.#ticketFile)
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
   * @throws {RookeryError} `already_in_team` if `given` is a ticket of another team, or as `refuseNamesake` does.
   */
  async wayIn(given: string | undefined): Promise<{ hasOwner: boolean; ticket: string | undefined }> {
    if (!given && !this.exists) await this.refuseNamesake()
    const id = await this.#id()
    if (given && id && parseTicket(given).team !== id) {
      const message = `On this machine, ${this.name} is another team than the ticket's. Give --team another name. If the one here was founded by mistake, run "rookery down --team ${this.name}" and remove ${this.#folder}.`
      throw new RookeryError('already_in_team', message)
    }
    const ticket = given ?? (await this.#savedTicket())
    return { hasOwner: this.#hasOwner || !ticket, ticket }
  }

  /** Without it, a client that has no ticket would found a second team of this name. */
  saveTicket(ticket: string): Promise<void> {
    return replaceFile(this.#ticketFile, ticket)
  }

  /** @throws {RookeryError} `already_in_team` if the default home is in a team of this name. */
  async refuseNamesake(): Promise<void> {
    if (!(await this.#namesakeId())) return
    const message = `${this.#aboutDefaultHome} With --team ${this.name}, this would found a second team of that name. ${ADVICE_ON_DEFAULT_HOME} For a separate team, give --team another name.`
    throw new RookeryError('already_in_team', message)
  }

  /** The default home can still join or found another team of this name, as through the library. */
  async warningOfNamesake(): Promise<string | undefined> {
    const id = await this.#namesakeId()
    if (!id || id === (await this.#id())) return undefined
    return `This machine has two separate teams named ${this.name}. Commands reach this one with --team ${this.name}, and the one of the home ${resolveHome()} without it.`
  }

  /** @throws {RookeryError} `not_running`, saying why there is no owner to act as. */
  async demandOwner(): Promise<void> {
    if (!this.#hasOwner) throw new RookeryError('not_running', await this.#whyNoOwner())
  }

  async #whyNoOwner(): Promise<string> {
    const { name } = this
    if (await this.#namesakeId()) return `${this.#aboutDefaultHome} To act as that member, leave out --team.`
    const [agent] = this.agents
    if (agent && existsSync(this.#ticketFile))
      return `The owner of ${name} is on another machine. To act as one of its clients here, use --home ${this.homeOf(agent)}.`
    const others = namesIn(teamsFolder()).filter((other) => other !== name)
    return `This machine has no team ${name}.${didYouMean(name, others) || ` "rookery up --detach --team ${name}" founds it.`}`
  }

  get #hasOwner(): boolean {
    return existsSync(pathIn(this.ownerHome, 'team'))
  }

  get #aboutDefaultHome(): string {
    return `The default home, ${resolveHome()}, is in a team named ${this.name}.`
  }

  async #savedTicket(): Promise<string | undefined> {
    return (await readIfPresent(this.#ticketFile))?.toString()
  }

  async #id(): Promise<string | undefined> {
    const saved = await this.#savedTicket()
    return (await markerOf(this.ownerHome))?.id ?? (saved && parseTicket(saved).team)
  }

  /** The id of the default home's team, if that has this name too. */
  async #namesakeId(): Promise<string | undefined> {
    const marker = await markerOf(resolveHome())
    return marker?.name === this.name && !marker.isRemoved ? marker.id : undefined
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
    if (this.agents.length === 0) await this.demandOwner()
    await writeFile(this.#stoppedFile, '')
    // The owner goes first, since a client takes a running owner to mean that the team has been started again.
    const owner = await stopNode(this.ownerHome)
    const agents = await Promise.all(this.agents.map((agent) => stopNode(this.homeOf(agent))))
    const stopped = [owner, ...agents].flatMap((status) => status ?? [])
    if (stopped.length > 0) return stopped
    throw new RookeryError('not_running', `No node of the team ${this.name} is running.`)
  }
}

/** The names of the teams whose owner's node is running. */
export async function runningTeams(): Promise<string[]> {
  const names = namesIn(teamsFolder()).filter((name) => MEMBER_NAME.test(name))
  const owners = await Promise.all(names.map((name) => runningProcess(ownerHomeOf(name))))
  return names.filter((_, index) => owners[index])
}

async function markerOf(home: string): Promise<Marker | undefined> {
  return markerIn(await readIfPresent(pathIn(home, 'team')))
}

function namesIn(folder: string): string[] {
  const entries = existsSync(folder) ? readdirSync(folder, { withFileTypes: true }) : []
  return entries.flatMap((entry) => (entry.isDirectory() ? entry.name : [])).sort()
}

async function stopNode(home: string): Promise<Status | undefined> {
  const link = await tryConnect(home)
  return link && stopNodeAt(link)
}
