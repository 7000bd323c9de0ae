// Replaces relayed connections with direct ones. Each end dials the addresses on which the other
// listens, which works if either is reachable. `patches/hole-punch.ts` is for when neither is.
import type { Connection, IdentifyResult } from '@libp2p/interface'
import { Backoff } from '../../core/async/retry.js'
import { dialable, relayIn } from '../addresses.js'
import { tryDial } from '../connections.js'
import { DHT_PROTOCOL } from '../discovery/dht.js'
import type { Host } from '../host.js'

const TICK_MS = 500
const FIRST_PAUSE_MS = 30_000
const LONGEST_PAUSE_MS = 600_000
/** By this age a direct connection is known at both ends, and new streams take it. */
const SETTLED_MS = 1000

interface Upgrade {
  addresses: string[]
  backoff: Backoff
  dueAt: number
}

export class DirectUpgrades {
  readonly #host: Host
  readonly #upgrades = new Map<Connection, Upgrade>()
  readonly #ticker = setInterval(() => this.#review(), TICK_MS).unref()

  constructor(host: Host) {
    this.#host = host
    host.addEventListener('peer:identify', ({ detail }) => this.#onIdentify(detail))
  }

  stop(): void {
    clearInterval(this.#ticker)
  }

  #onIdentify({ peerId, listenAddrs, connection }: IdentifyResult): void {
    if (connection.direct) return
    const addresses = listenAddrs
      .filter((address) => !relayIn(address))
      .flatMap((address) => dialable(address, peerId.toString()) ?? [])
    const backoff = new Backoff(FIRST_PAUSE_MS, LONGEST_PAUSE_MS)
    this.#upgrades.set(connection, { backoff, dueAt: 0, ...this.#upgrades.get(connection), addresses })
    this.#review()
  }

  #review(): void {
    for (const [relayed, upgrade] of this.#upgrades) {
      const direct = this.#host.getConnections(relayed.remotePeer).find((connection) => connection.direct)
      if (relayed.status !== 'open') this.#upgrades.delete(relayed)
      else if (!direct) this.#dialIfDue(upgrade)
      else if (Date.now() - direct.timeline.open > SETTLED_MS && !isBusy(relayed)) {
        this.#upgrades.delete(relayed)
        relayed.close().catch((error) => relayed.abort(error))
      }
    }
  }

  #dialIfDue(upgrade: Upgrade): void {
    const now = performance.now()
    if (upgrade.dueAt > now || upgrade.addresses.length === 0) return
    upgrade.dueAt = now + upgrade.backoff.nextMs()
    // Behind NAT this is expected to fail.
    void tryDial(this.#host, upgrade.addresses)
  }
}

/** Whether a sync, a mail or a file is under way. It has to finish on the connection where it began. */
function isBusy({ streams }: Connection): boolean {
  return streams.some(({ protocol }) => protocol.startsWith('/rookery/') && protocol !== DHT_PROTOCOL)
}
