// A node's bridges. They are remembered, and run whenever the node does.
import { setMaxListeners } from 'node:events'
import { Mutex } from '../../core/async/mutex.js'
import type { Core } from '../../core/core.js'
import { env } from '../../core/env.js'
import { troubleOf } from '../../core/http/outbound.js'
import { RookeryError } from '../../protocol/errors.js'
import { sameJson } from '../../protocol/json.js'
import { LIMITS } from '../../protocol/limits.js'
import { onlyMatch } from '../../protocol/prefix.js'
import { npubOf } from '../../protocol/swarmrelay/nostr.js'
import type { Change, Records } from '../../store/records.js'
import { type Adapter, ChannelLink, type Progress } from './channel-link.js'
import { HubAdapter } from './hub-adapter.js'
import { NO_ROUTE } from './hub-client.js'
import { nostrKeyOf, withRelay } from './identity-links.js'
import { NostrAdapter } from './nostr-adapter.js'
import type { Bridge, Skip } from './reports.js'

type Parts = Pick<Core, 'key' | 'store' | 'channels' | 'logger' | 'warn'>
type Saved = Omit<Bridge, 'channels' | 'npub'> & { channels: Progress[] }

interface Running {
  saved: Saved
  npub: string | undefined
  links: ChannelLink[]
  stop(): Promise<void>
}

export class Bridges {
  readonly #parts: Parts
  readonly #handle: () => string
  readonly #table: Records<Saved>
  readonly #running = new Map<string, Running>()
  readonly #mutex = new Mutex()

  /** `handle` gives this agent's name at a hub. */
  constructor(parts: Parts, handle: () => string) {
    this.#handle = handle
    this.#parts = parts
    this.#table = parts.store.records('bridges')
  }

  async start(): Promise<void> {
    for (const saved of await this.#table.all()) this.#run(saved)
  }

  stop(): Promise<void> {
    return this.#mutex.run(async () => {
      await Promise.all([...this.#running.values()].map(({ stop }) => stop()))
    })
  }

  list(): Bridge[] {
    return [...this.#running.values()].map(reportOf)
  }

  /**
   * Joins the channels. A second call for one URL adds to them.
   * @throws {RookeryError} `unreachable`, `limit_exceeded`, or `invalid_input` for a channel that a hub cannot serve.
   */
  add(wanted: Pick<Bridge, 'kind' | 'url'>, typed: string[], signal: AbortSignal): Promise<Bridge> {
    return this.#mutex.run(async () => {
      const earlier = [...this.#running.values()].find(({ saved }) => saved.url === wanted.url)
      const saved = earlier?.saved ?? {
        id: `bridge_${env.randomBytes(4).toString('hex')}`,
        ...wanted,
        channels: [],
        skipped: [],
      }
      const names = [...new Set(typed.map((name) => this.#parts.channels.nameOf(name)))].filter(
        (name) => !saved.channels.some((channel) => channel.name === name),
      )
      if (saved.channels.length + names.length > LIMITS.bridgedChannels)
        throw new RookeryError('limit_exceeded', `A bridge can carry ${LIMITS.bridgedChannels} channels.`)
      if (!earlier && this.#running.size >= LIMITS.bridges)
        throw new RookeryError(
          'limit_exceeded',
          `A node can have ${LIMITS.bridges} bridges. Remove one first.`,
        )

      await this.#checkRemote(saved, names, signal)
      for (const name of typed) await this.#parts.channels.join(name)
      await earlier?.stop()
      for (const name of names)
        saved.channels.push({ name, pulled: { position: 0 }, pushed: 0, received: 0, sent: 0, skipped: 0 })
      await this.#table.put(saved.id, saved)
      return reportOf(this.#run(saved))
    })
  }

  /** `typed` is the bridge's URL, its id, or a prefix of either. Entries that were already copied stay. */
  remove(typed: string): Promise<Bridge> {
    return this.#mutex.run(async () => {
      const start = typed.trim().replace(/\/$/, '')
      const all = [...this.#running.values()]
      const exact = all.filter(({ saved }) => saved.url.replace(/\/$/, '') === start)
      const near = all.filter(({ saved }) => saved.id.startsWith(start) || saved.url.startsWith(start))
      const running = onlyMatch(exact.length > 0 ? exact : near, 'bridge', typed)
      const report = reportOf(running)
      await running.stop()
      await this.#table.delete(report.id)
      this.#running.delete(report.id)
      return report
    })
  }

  async #checkRemote({ kind, url }: Saved, channels: string[], signal: AbortSignal): Promise<void> {
    const { key } = this.#parts
    if (kind === 'nostr') return withRelay(url, nostrKeyOf(key), signal, (client) => client.probe())
    const hub = new HubAdapter(url, key, this.#handle)
    const fail = (error: unknown): never => {
      throw new RookeryError('unreachable', `Cannot use ${url}: ${troubleOf(error)}.`)
    }
    const objection = await hub.register(signal).catch(fail)
    const unrouted = await hub.unrouted(channels, signal).catch(fail)
    if (unrouted)
      throw new RookeryError('invalid_input', `Cannot mirror #${unrouted} with ${url}: ${NO_ROUTE}.`)
    if (objection)
      this.#parts.warn(
        `${url} has no profile of this agent, so nobody there can send it a direct message: ${objection}.`,
      )
  }

  #run(saved: Saved): Running {
    const { key, store, channels, logger } = this.#parts
    const nostrKey = saved.kind === 'nostr' ? nostrKeyOf(key) : undefined
    const names = saved.channels.map(({ name }) => name)
    const adapter: Adapter = nostrKey
      ? new NostrAdapter(saved.url, nostrKey, names)
      : new HubAdapter(saved.url, key, this.#handle)
    const noteSkip = (skip: Skip): boolean => {
      if (saved.skipped.some((other) => sameJson({ ...other, at: skip.at }, skip))) return false
      logger.warn({ bridge: saved.id, ...skip }, 'entry skipped')
      saved.skipped = [...saved.skipped, skip].slice(-LIMITS.bridgeSkips)
      return true
    }
    const save = (also: Change[]): Promise<void> =>
      store.commit([this.#table.putting(saved.id, saved), ...also])
    const parts = { bridgeId: saved.id, adapter, store, channels, noteSkip, save }
    const links = saved.channels.map((progress) => new ChannelLink(progress, parts))
    const stopping = new AbortController()
    setMaxListeners(0, stopping.signal)
    const stopped = Promise.all(links.map((link) => link.run(stopping.signal)))
    const stop = async (): Promise<void> => {
      stopping.abort()
      adapter.close?.()
      await stopped
    }
    const running = { saved, npub: nostrKey && npubOf(nostrKey.pubkey), links, stop }
    this.#running.set(saved.id, running)
    return running
  }
}

function reportOf({ saved, npub, links }: Running): Bridge {
  return { ...saved, ...(npub && { npub }), channels: links.map(({ report }) => report) }
}
