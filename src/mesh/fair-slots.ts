import { getNetConfig } from '@libp2p/utils'
import type { Multiaddr } from '@multiformats/multiaddr'

interface Occupant {
  remoteAddr: Multiaddr
  abort(reason: Error): void
}

/**
 * A fixed number of slots for connections, in which a newcomer always finds room. It displaces the oldest connection of the
 * host that has the most. So whoever fills the slots from one host displaces only itself.
 */
export class FairSlots {
  readonly #size: number
  /** With the host of each, oldest first. */
  readonly #occupants = new Map<Occupant, string>()

  constructor(size: number) {
    this.#size = size
  }

  add(newcomer: Occupant): void {
    this.#occupants.set(newcomer, hostOf(newcomer.remoteAddr))
    if (this.#occupants.size <= this.#size) return
    const byHost = new Map<string, Occupant[]>()
    for (const [occupant, host] of this.#occupants) byHost.set(host, [...(byHost.get(host) ?? []), occupant])
    const [oldest] = [...byHost.values()].reduce((a, b) => (b.length > a.length ? b : a)) as [Occupant]
    this.delete(oldest)
    oldest.abort(new Error('its slot is needed'))
  }

  delete(occupant: Occupant): void {
    this.#occupants.delete(occupant)
  }
}

/** That of a circuit is its relay's. One machine commonly has a whole /64 of IPv6 addresses. */
function hostOf(address: Multiaddr): string {
  const { type, host } = getNetConfig(address)
  if (type !== 'ip6' || host.startsWith('::')) return host
  const [front = [], back = []] = host.split('::').map((part) => part.split(':'))
  return [...front, ...Array(8 - front.length - back.length).fill('0'), ...back].slice(0, 4).join(':')
}
