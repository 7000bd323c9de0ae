// Many nodes that have only sync, with no gossip. They run the node's own protocol code, over frames
// that are passed in memory and can be lost.
import { EventEmitter, on } from 'node:events'
import { pull, type SyncFrames, servePull } from '../../dist/core/channels/sync/protocol.js'
import { sha256Hex } from '../../dist/protocol/hash.js'
import { keyOf } from '../../dist/protocol/reconcile/keys.js'
import { Pool, SimulatedLog } from './simulated-log.js'

/** As many as a node dials in a channel. */
const DIALS = 4
const MOST_ROUNDS = 200
/** Of the nodes that are away, the share that comes back in a round. */
const RETURNING = 0.25

export interface Scenario {
  seed: number
  nodes: number
  /** Entries that all nodes start with. Each also has one of its own. */
  history: number
  /** The share of frames that are lost. A loss ends its sync. */
  loss: number
  /** The share of nodes that go away in a round. They come back with new links. */
  churn: number
}

export interface Convergence {
  /** In each, every node that is up syncs both ways with one neighbour. */
  rounds: number
  /** For a node: what finding the differences cost, and how many entries it was sent. */
  bytes: number
  entries: number
}

interface Member {
  log: SimulatedLog
  isUp: boolean
  neighbours: Set<Member>
}

export class Network {
  readonly #scenario: Scenario
  readonly #pool: Pool
  readonly #members: Member[]
  #draws = 0
  #bytes = 0
  #entries = 0

  constructor(scenario: Scenario) {
    const { nodes, history } = scenario
    this.#scenario = scenario
    // New entries fall among the old, which is the worst case for ranges.
    const keys = Array.from({ length: history + nodes }, (_, index) =>
      keyOf(this.#below(2 ** 32), sha256Hex(`${index}`)),
    )
    this.#pool = new Pool(keys)
    const places = keys.map((key) => this.#pool.placeOf(key))
    this.#members = places.slice(history).map((own) => {
      const log = new SimulatedLog(this.#pool)
      for (const place of [...places.slice(0, history), own]) log.add(place)
      return { log, isUp: true, neighbours: new Set() }
    })
    for (const member of this.#members) this.#dial(member)
  }

  /** Runs until every node, up or away, has every entry. Loss and churn go on to the end. */
  async converge(): Promise<Convergence> {
    const { nodes } = this.#scenario
    for (let rounds = 1; rounds <= MOST_ROUNDS; rounds++) {
      for (const member of this.#members) this.#comeOrGo(member)
      for (const member of this.#members) {
        const other = [...member.neighbours][this.#below(member.neighbours.size)]
        if (other && (await this.#pull(member, other)) && member.log.digest !== other.log.digest)
          await this.#pull(other, member)
      }
      if (this.#members.every(({ log }) => log.count === this.#pool.pieces.length))
        return { rounds, bytes: this.#bytes / nodes, entries: this.#entries / nodes }
    }
    throw new Error(`no convergence in ${MOST_ROUNDS} rounds`)
  }

  #comeOrGo(member: Member): void {
    if (this.#chance() < (member.isUp ? this.#scenario.churn : RETURNING)) {
      member.isUp = !member.isUp
      for (const other of member.neighbours) other.neighbours.delete(member)
      member.neighbours.clear()
    }
    if (member.isUp) this.#dial(member)
  }

  #dial(member: Member): void {
    for (let left = DIALS - member.neighbours.size; left > 0; left--) {
      const other = this.#members[this.#below(this.#members.length)] as Member
      if (other === member || !other.isUp) continue
      member.neighbours.add(other)
      other.neighbours.add(member)
    }
  }

  /** Resolves to whether it ran to its end. */
  async #pull(puller: Member, holder: Member): Promise<boolean> {
    const [near, far] = this.#link()
    const take = async (entries: unknown[]): Promise<void> => {
      this.#entries += entries.length
      for (const place of entries) puller.log.add(place as number)
    }
    const sides = [
      pull(near, puller.log, { returning: false, floor: 0 }, take),
      servePull(far, () => ({ log: holder.log, floor: 0 })),
    ] as const
    for (const side of sides) side.catch(near.abort)
    const ends = await Promise.allSettled(sides)
    for (const end of ends) if (end.status === 'rejected' && end.reason !== LOST) throw end.reason
    return ends[0].status === 'fulfilled'
  }

  #link(): [SyncFrames, SyncFrames] {
    const wire = new EventEmitter()
    const end = (own: string, other: string): SyncFrames => {
      const arrivals = on(wire, own)
      return {
        abort: (reason) => wire.emit('error', reason),
        read: async () => (await arrivals.next()).value[0],
        write: async (data): Promise<void> => {
          this.#bytes += data.length
          if (this.#chance() < this.#scenario.loss) wire.emit('error', LOST)
          else wire.emit(other, Buffer.from(data))
        },
      }
    }
    wire.on('error', () => {})
    return [end('near', 'far'), end('far', 'near')]
  }

  #chance(): number {
    return Number.parseInt(sha256Hex(`${this.#scenario.seed} ${this.#draws++}`).slice(0, 12), 16) / 2 ** 48
  }

  #below(bound: number): number {
    return Math.floor(this.#chance() * bound)
  }
}

const LOST = new Error('a frame was lost')
