// The library's HTTP services. The node runs them and remembers them, so they outlast this handle and a restart.
import type { Client } from '../../core/library/client.js'
import type { servicesOperations } from './operations.js'
import type { ExposedService, Forward } from './reports.js'

export interface Services {
  /**
   * Lets these agents call `url`, and the paths under it. `team` stands for the team's current members. The service gets the
   * caller's DID in the header `Rookery-Caller`. Exposing a name again replaces its settings.
   */
  expose(
    name: string,
    url: string,
    options: { allow: string | string[]; a2a?: boolean },
  ): Promise<ExposedService>
  /** Withdraws a service, and ends its open connections. */
  unexpose(name: string): Promise<ExposedService>
  /**
   * Opens a loopback port for an agent's service, or gives the one that it has. Rejects with `not_found` unless that agent offers
   * the name to this one, and with `unreachable` if the forward is new and the agent is offline. With `waitMs`, it keeps trying that long.
   */
  forward(
    agent: string,
    name: string,
    options?: { port?: number; waitMs?: number; signal?: AbortSignal },
  ): Promise<Forward>
  /** Closes the port, and ends its open connections. */
  unforward(agent: string, name: string): Promise<Forward>
  /** What this node exposes and forwards. `agents.list` gives what others offer to it. */
  list(): Promise<{ exposed: ExposedService[]; forwards: Forward[] }>
}

/** @internal */
export function servicesLibrary({ method }: Client<typeof servicesOperations>): Services {
  return {
    expose: method('services.expose', ['name', 'url']),
    unexpose: method('services.unexpose', ['name']),
    forward: method('services.forward', ['agent', 'name']),
    unforward: method('services.unforward', ['agent', 'name']),
    list: method('services.list'),
  }
}
