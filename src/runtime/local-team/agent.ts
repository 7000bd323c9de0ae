// One client's place in a local team. It keeps the owner's node and the client's own running, and the client in the team.
import { rm } from 'node:fs/promises'
import type { Link } from '../../control/link.js'
import { Backoff } from '../../core/async/retry.js'
import { sleep } from '../../core/env.js'
import { readConfig } from '../../node/home/config.js'
import type { StartOptions } from '../../node/options.js'
import type { Status } from '../../node/reports.js'
import { codeOf, RookeryError, stopped } from '../../protocol/errors.js'
import { type Connection, NodeConnection } from '../node-connection.js'
import { type Claim, claimChosenName, claimFreeName } from './names.js'
import { connectionToOwner, MAIN_CHANNEL, startOwner } from './owner.js'
import { LocalTeam } from './team.js'

/** A ticket for a client on this machine is used at once. */
const TICKET_MS = 600_000

export interface TeamEntry {
  team: string
  as: string | undefined
  ticket: string | undefined
}

export class LocalAgent implements Connection {
  /** What `link` last gave, until that or the link to the owner's node ends. */
  current: Link | undefined
  readonly #team: LocalTeam
  readonly #entry: TeamEntry
  readonly #options: StartOptions
  readonly #owner: NodeConnection
  readonly #closing = new AbortController()
  /** The names that turned out to be those of members elsewhere. */
  readonly #taken: string[] = []
  #own: { claim: Claim; connection: NodeConnection } | undefined
  #link: Promise<Link> | undefined
  #hasEntered = false

  /** `options` are for the owner's node if there is one here, and otherwise for the client's. */
  constructor(entry: TeamEntry, options: StartOptions) {
    this.#team = new LocalTeam(entry.team)
    this.#entry = entry
    this.#options = options
    this.#owner = connectionToOwner(this.#team, options, { staysRunning: true })
  }

  /** The link to the client's own node, once that is in the team. After a failure, the next call tries again. */
  link(): Promise<Link> {
    this.#link ??= this.#attach().then(
      ([link, owner = link]) => {
        void Promise.race([link.closed, owner.closed]).then(() => this.#reattach())
        this.current = link
        return link
      },
      (error) => {
        this.#link = undefined
        throw error
      },
    )
    return this.#link
  }

  async close(): Promise<void> {
    this.#closing.abort(stopped())
    await this.#link?.catch(() => {})
    await this.#leaveName()
    await this.#owner.close()
  }

  /** It does not wait for a call, since leases need renewing, and other members may need the owner's node. */
  async #reattach(): Promise<void> {
    this.#link = this.current = undefined
    const { signal } = this.#closing
    for (const backoff = new Backoff(200, 3000); !signal.aborted; ) {
      const link = await sleep(backoff.nextMs(), signal)
        .then(() => this.link())
        .catch(() => undefined)
      if (link) return
    }
  }

  async #attach(): Promise<[own: Link, owner?: Link]> {
    const team = this.#team
    this.#closing.signal.throwIfAborted()
    if (!this.#hasEntered) await team.resume()
    else if (await team.isStopped()) {
      const message = `The team has been stopped with "rookery down --team ${team.name}". Starting this client or another anew brings it back.`
      throw new RookeryError('not_running', message)
    }
    const { hasOwner, ticket } = await team.wayIn(this.#entry.ticket)
    await team.makeFolder()
    const owner = hasOwner ? (await startOwner(team, this.#owner)).owner : undefined
    const link = await this.#enterUnderAnyName(owner, ticket)
    if (!this.#hasEntered) {
      if (ticket && !owner) await team.saveTicket(ticket)
      await link.call('team.followChannels', {})
      for (const channel of [MAIN_CHANNEL, ...(this.#options.join ?? [])])
        await link.call('channels.join', { channel })
      // What the last client of this name was doing is no longer true.
      await link.call('team.update', { status: '' })
      const warning = await team.warningOfNamesake()
      if (warning) this.#options.onWarning?.(warning)
      this.#hasEntered = true
    }
    return [link, owner]
  }

  async #enterUnderAnyName(owner: Link | undefined, ticket: string | undefined): Promise<Link> {
    for (;;) {
      this.#own ??= await this.#takeName(owner !== undefined)
      const { name } = this.#own.claim
      const link = await this.#own.connection.link()
      try {
        await this.#enter(link, name, owner, ticket)
        return link
      } catch (error) {
        if (codeOf(error) !== 'name_taken' || this.#entry.as) throw error
        const { exclusion } = await link.call('status', {})
        this.#taken.push(name)
        await this.#leaveName()
        // A home that was once in the team holds its mail.
        if (!exclusion) await rm(this.#team.homeOf(name), { recursive: true })
      }
    }
  }

  async #takeName(hasOwner: boolean): Promise<{ claim: Claim; connection: NodeConnection }> {
    const { as } = this.#entry
    const { logLevel, onWarning } = this.#options
    const { swarmKey, network } = hasOwner ? await readConfig(this.#team.ownerHome) : this.#options
    const options = hasOwner
      ? { swarmKey, network, logLevel, onWarning }
      : { ...this.#options, join: undefined }
    const claim = await (as ? claimChosenName(this.#team, as) : claimFreeName(this.#team, this.#taken))
    return {
      claim,
      connection: new NodeConnection(this.#team.homeOf(claim.name), { ...options, startsClosed: true }),
    }
  }

  async #leaveName(): Promise<void> {
    await this.#own?.connection.close()
    await this.#own?.claim.release()
    this.#own = undefined
  }

  async #enter(link: Link, as: string, owner: Link | undefined, given: string | undefined): Promise<void> {
    const host = await owner?.call('status', {})
    if (host) await this.#meet(link, host)
    const { team, exclusion } = await link.call('status', {})
    // Otherwise removing a client that runs would change nothing.
    if (exclusion && this.#hasEntered)
      throw new RookeryError('not_member', 'This agent has been removed from the team.')
    // For a member, a ticket is a list of addresses.
    if (!team || (given && !team.leader)) {
      const ticket = given ?? (await (owner as Link).call('team.invite', { expiresMs: TICKET_MS })).ticket
      await link.call('team.join', { ticket, as, yes: true })
    }
    // The owner's node outlives every client, so it holds the mail of one that is away.
    if (host && !this.#hasEntered) await link.call('mail.settings', { changes: { mailboxes: [host.did] } })
  }

  /** The owner's node may have another port than last time. */
  async #meet(link: Link, host: Status): Promise<void> {
    const { team, home } = await link.call('status', {})
    if (!team) return
    if (team.id !== host.team?.id) {
      const message = `${home} belongs to an earlier team of this name. Move that folder away.`
      throw new RookeryError('already_in_team', message)
    }
    if (team.leader) return
    await Promise.any(host.addresses.map((address) => link.call('peers.connect', { address }))).catch(
      () => {},
    )
    await link.call('team.catchUp', {}).catch(() => {})
  }
}
