// The loopback ports that this node keeps open for other agents' services.
import { Mutex } from '../../core/async/mutex.js'
import type { Core } from '../../core/core.js'
import { env, type Timer } from '../../core/env.js'
import { commandOn } from '../../core/home/suggestion.js'
import { codeOf, messageOf, RookeryError, stopped } from '../../protocol/errors.js'
import { LIMITS } from '../../protocol/limits.js'
import type { Records } from '../../store/records.js'
import type { StreamService } from '../transfer/streams/service.js'
import { ForwardPort, LOOPBACK } from './http/forward-port.js'
import { acceptanceSchema, requestFor } from './protocol.js'
import type { Forward } from './reports.js'

/** How often a port that was taken is tried again. */
const RETRY_MS = 2000

interface Saved extends Pick<Forward, 'agent' | 'name' | 'port'> {
  /** The path of the exposed URL, as its agent last gave it. */
  path: string
}

/** It has either an open port or an error. */
interface Entry {
  saved: Saved
  open?: ForwardPort
  error?: string
}

export class Forwards {
  readonly #core: Core
  readonly #streams: StreamService
  readonly #records: Records<Saved>
  readonly #entries = new Map<string, Entry>()
  readonly #changing = new Mutex()
  #retry: Timer | undefined
  #isStopped = false

  constructor(core: Core, streams: StreamService) {
    this.#core = core
    this.#streams = streams
    this.#records = core.store.records('forwards')
  }

  /** A port that is taken does not keep the node from starting. */
  async start(): Promise<void> {
    for (const saved of await this.#records.all()) this.#entries.set(keyOf(saved), { saved })
    await this.#openClosedPorts()
    for (const problem of this.problems()) this.#core.warn(problem)
  }

  list(): Forward[] {
    return [...this.#entries.values()].map(reportOf)
  }

  problems(): string[] {
    return this.list().flatMap(({ agent, name, error }) => {
      const move = commandOn(this.#core.home, `forward ${agent} ${name} --port N`)
      return error
        ? `The forward for ${name} is closed. ${error} Free the port, or choose another with ${move}.`
        : []
    })
  }

  /** Without a `port`, a new forward gets a free one, and any other keeps its own. */
  async forward(
    agent: string,
    name: string,
    { port, waitMs = 0 }: { port?: number; waitMs?: number },
    signal: AbortSignal,
  ): Promise<Forward> {
    if (agent === this.#core.key.identity.did)
      throw new RookeryError(
        'invalid_input',
        "A forward leads to another agent's service. Call this agent's own at its URL.",
      )
    const key = keyOf({ agent, name })
    const path = await this.#askPath(agent, name, waitMs, signal).catch((error) => {
      const known = this.#entries.get(key)
      if (!known || codeOf(error) !== 'unreachable') throw error
      return known.saved.path
    })
    return this.#changing.run(async () => {
      if (this.#isStopped) throw stopped()
      const old = this.#entries.get(key)
      if (!old && this.#entries.size >= LIMITS.forwards)
        throw new RookeryError('limit_exceeded', `A node has ${LIMITS.forwards} forwards at most. Close one.`)
      const wanted = { agent, name, path, port: port || old?.saved.port || 0 }
      const open = old?.open?.port === wanted.port ? old.open : await this.#listen(wanted)
      const entry = { saved: { ...wanted, port: open.port }, open }
      await this.#records.put(key, entry.saved).catch((error) => {
        if (open !== old?.open) open.close()
        throw error
      })
      if (open !== old?.open) old?.open?.close()
      this.#entries.set(key, entry)
      return reportOf(entry)
    })
  }

  unforward(agent: string, name: string): Promise<Forward> {
    const key = keyOf({ agent, name })
    return this.#changing.run(async () => {
      const entry = this.#entries.get(key)
      if (!entry)
        throw new RookeryError('not_found', `This node has no forward for the service ${name} of ${agent}.`)
      await this.#records.delete(key)
      this.#entries.delete(key)
      entry.open?.close()
      return reportOf(entry)
    })
  }

  stop(): Promise<void> {
    this.#isStopped = true
    return this.#changing.run(async () => {
      env.clearTimer(this.#retry)
      for (const { open } of this.#entries.values()) open?.close()
    })
  }

  async #askPath(agent: string, name: string, waitMs: number, signal: AbortSignal): Promise<string> {
    const session = await this.#streams.open(agent, waitMs, signal, requestFor(agent, name))
    session.close()
    const { data } = acceptanceSchema.safeParse(session.greeted)
    if (!data) throw new RookeryError('malformed', `The answer from ${agent} has no valid path.`)
    return data.path
  }

  #listen({ agent, name, port }: Saved): Promise<ForwardPort> {
    return ForwardPort.open(port, (signal) => this.#streams.open(agent, 0, signal, requestFor(agent, name)))
  }

  #openClosedPorts(): Promise<void> {
    return this.#changing.run(async () => {
      if (this.#isStopped) return
      const entries = [...this.#entries.values()]
      for (const entry of entries.filter(({ open }) => !open)) {
        try {
          entry.open = await this.#listen(entry.saved)
          entry.error = undefined
        } catch (error) {
          entry.error = messageOf(error)
        }
      }
      if (entries.some(({ error }) => error))
        this.#retry = env.setTimeout(() => void this.#openClosedPorts(), RETRY_MS)
    })
  }
}

function keyOf({ agent, name }: Pick<Saved, 'agent' | 'name'>): string {
  return `${agent} ${name}`
}

function reportOf({ saved: { agent, name, port, path }, error }: Entry): Forward {
  return {
    agent,
    name,
    port,
    url: `http://${LOOPBACK}:${port}${path === '/' ? '' : path}`,
    ...(error && { error }),
  }
}
