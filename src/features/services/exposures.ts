// The services that this agent offers, who may call each, and the streams that are open to them.
import { Mutex } from '../../core/async/mutex.js'
import type { Core } from '../../core/core.js'
import { RookeryError } from '../../protocol/errors.js'
import { LIMITS } from '../../protocol/limits.js'
import { didYouMean } from '../../protocol/near-names.js'
import type { Records } from '../../store/records.js'
import type { TeamService } from '../team/team.js'
import type { Admission, StreamService } from '../transfer/streams/service.js'
import { serveCaller } from './http/service-proxy.js'
import { StreamSocket } from './http/stream-socket.js'
import { SERVICE_PROTOCOL } from './protocol.js'
import type { ExposedService } from './reports.js'

/** In `allow`, it stands for the team's current members. */
const TEAM = 'team'

export class Exposures {
  readonly #core: Core
  readonly #team: TeamService
  readonly #streams: StreamService
  readonly #records: Records<ExposedService>
  readonly #services = new Map<string, ExposedService>()
  /** Each open stream, with its service as that was when the stream was opened. */
  readonly #open = new Map<StreamSocket, ExposedService>()
  readonly #changing = new Mutex()
  readonly #stopping = new AbortController()

  constructor(core: Core, team: TeamService, streams: StreamService) {
    this.#core = core
    this.#team = team
    this.#streams = streams
    this.#records = core.store.records('exposedServices')
  }

  /** Call it before the mesh listens. */
  async serve(): Promise<void> {
    for (const service of await this.#records.all()) this.#services.set(service.name, service)
    await this.#streams.handle(SERVICE_PROTOCOL, (did, { service }) => this.#admit(did, service))
    // This looks after every change of the members, and rejects only when the node stops.
    this.#core.agents.changes
      .until(() => this.#endOutdated(), Boolean, { signal: this.#stopping.signal })
      .catch(() => {})
  }

  list(): ExposedService[] {
    return [...this.#services.values()].sort((a, b) => (a.name < b.name ? -1 : 1))
  }

  openTo(did: string): ExposedService[] {
    return this.list().filter((service) => this.#allows(service, did))
  }

  /** `allow` is as it was typed. */
  expose({ name, url, allow, a2a }: ExposedService): Promise<ExposedService> {
    return this.#changing.run(async () => {
      const allowed = await Promise.all(allow.map((typed) => this.#whoIs(typed)))
      if (!this.#services.has(name) && this.#services.size >= LIMITS.exposedServices)
        throw new RookeryError(
          'limit_exceeded',
          `A node exposes ${LIMITS.exposedServices} services at most. Withdraw one.`,
        )
      const service = { name, url, allow: [...new Set(allowed)], a2a }
      await this.#records.put(name, service)
      this.#services.set(name, service)
      this.#endOutdated()
      return service
    })
  }

  unexpose(name: string): Promise<ExposedService> {
    return this.#changing.run(async () => {
      const service = this.#services.get(name)
      if (!service)
        throw new RookeryError(
          'not_found',
          `This agent exposes no service called ${name}.${didYouMean(name, [...this.#services.keys()])}`,
        )
      await this.#records.delete(name)
      this.#services.delete(name)
      this.#endOutdated()
      return service
    })
  }

  /** A service that was offered to an earlier team would pass to the next one. Undefined if there is none. */
  describeForNewTeam(): string | undefined {
    const names = this.list().flatMap(({ name, allow }) => (allow.includes(TEAM) ? name : []))
    return names.length > 0 ? `Every member could call its HTTP services: ${names.join(', ')}.` : undefined
  }

  stop(): void {
    this.#stopping.abort()
    for (const socket of this.#open.keys()) socket.destroy()
  }

  async #whoIs(typed: string): Promise<string> {
    if (typed.trim().toLowerCase() !== TEAM) return this.#core.agents.didOf(typed)
    this.#team.demandMembership('Allowing "team"')
    return TEAM
  }

  #allows({ allow }: ExposedService, did: string): boolean {
    return (
      allow.includes(did) ||
      (allow.includes(TEAM) && this.#core.agents.members.some((member) => member.did === did))
    )
  }

  /** An agent that is not allowed gets the same answer whether or not the name exists. */
  #admit(did: string, name: unknown): Admission {
    const service = typeof name === 'string' && this.#services.get(name)
    if (!service || !this.#allows(service, did)) return 'not_allowed'
    return {
      content: { path: new URL(service.url).pathname },
      take: (session): void => {
        const socket = new StreamSocket(session)
        this.#open.set(
          socket.once('close', () => this.#open.delete(socket)),
          service,
        )
        serveCaller(socket, service)
      },
    }
  }

  /** Ends each stream whose service has gone or changed, or whose caller is no longer allowed. */
  #endOutdated(): void {
    for (const [socket, { name, url, a2a }] of this.#open) {
      const current = this.#services.get(name)
      if (current?.url !== url || current.a2a !== a2a || !this.#allows(current, socket.peer)) socket.destroy()
    }
  }
}
