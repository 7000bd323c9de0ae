import { type Core, createCore } from '../core/core.js'
import type { Feature } from '../core/feature.js'
import type { NodeParts } from '../core/parts.js'
import { RookeryError } from '../protocol/errors.js'
import { fingerprintOf } from './home/swarm-key.js'
import type { Status } from './reports.js'
import { VERSION } from './version.js'

/** A running node: the core, and the features that it was given. It knows no feature by name. */
export class Node {
  readonly core: Core
  /** Each comes after those that it needs. */
  readonly #services = new Map<Feature, unknown>()

  /** A feature that another needs is added too. `settings` has those of each feature that takes any. */
  constructor(parts: NodeParts, features: Feature[], settings = new Map<Feature, unknown>()) {
    this.core = createCore(parts)
    const add = (feature: Feature): unknown => {
      if (this.#services.has(feature)) return this.#services.get(feature)
      const needs = Object.entries(feature.needs).map(([name, needed]) => [name, add(needed as Feature)])
      const service = feature.create(this.core, Object.fromEntries(needs), settings.get(feature))
      this.#services.set(feature, service)
      return service
    }
    features.forEach(add)
  }

  /** @throws {RookeryError} `invalid_input` if the node was built without that feature. */
  serviceOf<Service>(feature: Feature<Service>): Service {
    if (this.#services.has(feature)) return this.#services.get(feature) as Service
    throw new RookeryError('invalid_input', 'This node was built without that feature.')
  }

  /** What `ask` gives for each feature. */
  askFeatures<Answer>(ask: (feature: Feature, service: unknown) => Answer): Answer[] {
    return [...this.#services].map(([feature, service]) => ask(feature, service))
  }

  /** Listens, joins these channels besides its own, and starts the features. It dials nobody yet. */
  async start(peers: string[], join: string[]): Promise<void> {
    const { network, channels, retention, amendments } = this.core
    await amendments.start()
    await channels.serve((log) => !amendments.isScanning(log))
    for (const [feature, service] of this.#services) await feature.load?.(service)
    await network.listen(peers)
    channels.resume()
    for (const name of join) await channels.join(name)
    for (const [feature, service] of this.#services) await feature.start?.(service)
    retention.pruner.start()
  }

  /** Resolves when the first peers have answered, or have had a few seconds to. */
  async connect(): Promise<void> {
    const { network, key, logger } = this.core
    await network.dialKnownPeers()
    for (const [feature, service] of this.#services) await feature.settle?.(service)
    logger.info({ version: VERSION, agentId: key.identity.agentId, addresses: network.addresses }, 'started')
  }

  status(): Status {
    const { key, home, alfNetwork, network, store, channels, origin, twin } = this.core
    const { localOnly, swarmKey, relay } = network.inspect()
    const { limitBytes } = store.quota
    const { seenAt } = twin
    const status: Status = {
      ...key.identity,
      home,
      pid: process.pid,
      version: VERSION,
      network: alfNetwork,
      addresses: network.addresses,
      localOnly,
      peers: network.peerCount,
      ...(swarmKey && { swarm: fingerprintOf(swarmKey) }),
      ...(relay && { relay }),
      store: { bytes: store.quota.measure(), ...(limitBytes > 0 && { quota: limitBytes }) },
      channels: channels.list(false),
      refused: channels.refusals,
      ...(origin.isUnconfirmedCopy && { copied: true }),
      ...(seenAt !== undefined && { twin: { seenAt } }),
    }
    return Object.assign(status, ...this.askFeatures((feature, service) => feature.status?.(service)))
  }

  /** A part that fails to stop does not keep the others running, or the home locked. */
  async close(): Promise<void> {
    const { store, retention, amendments, channels, network, logger } = this.core
    store.stopWaiting()
    const failures: unknown[] = []
    const attempt = (step: () => unknown): Promise<unknown> =>
      Promise.resolve()
        .then(step)
        .catch((error) => failures.push(error))
    const lastFirst = [...this.#services].reverse()
    await attempt(() => Promise.all([amendments.stop(), retention.pruner.stop()]))
    for (const [feature, service] of lastFirst) await attempt(() => feature.stop?.(service))
    await attempt(() => channels.stop())
    await attempt(() => network.stop())
    for (const [feature, service] of lastFirst) await attempt(() => feature.close?.(service))
    await store.close()
    if (failures.length > 0) throw failures[0]
    logger.info('stopped')
  }
}
