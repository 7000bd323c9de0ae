// Replaces relayed connections with direct ones. Each end dials the addresses on which the other
// listens, which works if either is reachable. `hole-punch.ts` is for when neither is.
import type { Connection, IdentifyResult } from '@libp2p/interface'
import { multiaddr } from '@multiformats/multiaddr'
import { backoff } from '../protocol/timing.js'
import { dialable, relayIn } from './addresses.js'
import { DHT_PROTOCOL } from './dht.js'
import type { Host } from './host.js'

const TICK_MS = 500
const FIRST_PAUSE_MS = 30_000
const LONGEST_PAUSE_MS = 600_000
/** By this age a direct connection is known at both ends, and new streams take it. */
const SETTLED_MS = 1000

interface Detour {
  addresses: string[]
  attempts: number
  dueAt: number
}

export class Shortcuts {
  readonly #host: Host
  readonly #detours = new Map<Connection, Detour>()
  readonly #ticker = setInterval(() => this.#review(), TICK_MS).unref()

  constructor(host: Host) {
    this.#host = host
    host.addEventListener('peer:identify', ({ detail }) => this.#meet(detail))
  }

  stop(): void {
    clearInterval(this.#ticker)
  }

  #meet({ peerId, listenAddrs, connection }: IdentifyResult): void {
    if (connection.direct) return
    const addresses = listenAddrs
      .filter((address) => !relayIn(address))
      .flatMap((address) => dialable(address, peerId.toString()) ?? [])
    this.#detours.set(connection, { attempts: 0, dueAt: 0, ...this.#detours.get(connection), addresses })
    this.#review()
  }

  #review(): void {
    for (const [relayed, detour] of this.#detours) {
      const direct = this.#host.getConnections(relayed.remotePeer).find((connection) => connection.direct)
      if (relayed.status !== 'open') this.#detours.delete(relayed)
      else if (!direct) this.#dialIfDue(detour)
      else if (Date.now() - direct.timeline.open > SETTLED_MS && !isBusy(relayed)) {
        this.#detours.delete(relayed)
        relayed.close().catch((error) => relayed.abort(error))
      }
    }
  }

  #dialIfDue(detour: Detour): void {
    const now = performance.now()
    if (detour.dueAt > now || detour.addresses.length === 0) return
    detour.dueAt = now + backoff(detour.attempts++, FIRST_PAUSE_MS, LONGEST_PAUSE_MS)
    // Behind NAT this is expected to fail.
    this.#host.dial(detour.addresses.map((address) => multiaddr(address))).catch(() => {})
  }
}

/** A sync, a mail or a file that is under way ends on the connection where it began. */
function isBusy({ streams }: Connection): boolean {
  return streams.some(({ protocol }) => protocol.startsWith('/rookery/') && protocol !== DHT_PROTOCOL)
}
