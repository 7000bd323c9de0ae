// What lies between simulated nodes: connections, their delays and losses, and partitions.
import type { SimulatedNetwork } from './network.js'
import type { Scheduler } from './scheduler.js'

export interface Conditions {
  /** A message takes from a millisecond up to this. */
  delayMs: number
  /** The share of gossip messages that are lost. */
  gossipLoss: number
  /** The share of all other messages that are lost. Each loss breaks its connection, as it would with TCP. */
  frameLoss: number
  /** A node notices within this time that a connection has broken. */
  noticeMs: number
}

/** One frame of a stream, as it is sent. The nodes are named by their peer ids. */
export interface SentFrame {
  from: string
  to: string
  protocol: string
  data: Buffer
}

export class Internet {
  readonly scheduler: Scheduler
  readonly conditions: Conditions = { delayMs: 10, gossipLoss: 0, frameLoss: 0, noticeMs: 10 }
  /** The nodes that are listening, by peer id. */
  readonly nodes = new Map<string, SimulatedNetwork>()
  /** Plain files by path. Every machine sees them all, so one can read the recovery file that another wrote. */
  readonly files = new Map<string, string>()
  onFrame: (frame: SentFrame) => void = () => {}
  readonly #connections = new Set<Connection>()
  /** What the first of these peers send to the second does not arrive. */
  #stalled = { from: new Set<string>(), to: new Set<string>() }
  /** The peer ids on one side of the partition. */
  #side = new Set<string>()

  constructor(scheduler: Scheduler) {
    this.scheduler = scheduler
  }

  latency(): number {
    return this.scheduler.random.between(1, this.conditions.delayMs)
  }

  /** Separates these peers from all others. An empty list heals the network. */
  partition(peerIds: string[]): void {
    this.#side = new Set(peerIds)
    for (const connection of this.#connections) if (!this.canReach(...connection.ends)) this.close(connection)
  }

  /**
   * A partition in one direction. As with TCP, no connection can be made across it, and one that exists stays open,
   * carries the other direction, and delivers what was held up once the way is free. Empty lists free it.
   */
  stall(from: string[], to: string[]): void {
    this.#stalled = { from: new Set(from), to: new Set(to) }
    for (const connection of this.#connections) connection.release()
  }

  isStalled(from: SimulatedNetwork, to: SimulatedNetwork): boolean {
    return this.#stalled.from.has(from.peerId) && this.#stalled.to.has(to.peerId)
  }

  canReach(a: SimulatedNetwork, b: SimulatedNetwork): boolean {
    const isRefused = a.isCutOff(b.peerId) || b.isCutOff(a.peerId)
    return !isRefused && this.#side.has(a.peerId) === this.#side.has(b.peerId)
  }

  /** In the dialler's process. Undefined if the peer cannot be reached. */
  connect(dialler: SimulatedNetwork, peerId: string): Connection | undefined {
    const target = this.nodes.get(peerId)
    if (!target || target === dialler || this.nodes.get(dialler.peerId) !== dialler) return undefined
    if (!this.canReach(dialler, target)) return undefined
    if (this.isStalled(dialler, target) || this.isStalled(target, dialler)) return undefined
    const existing = [...this.#connections].find(
      ({ ends }) => ends.includes(dialler) && ends.includes(target),
    )
    if (existing) return existing
    const connection = new Connection(this, [dialler, target])
    this.#connections.add(connection)
    connection.send(dialler, () => target.attach(connection))
    return connection
  }

  /** Whatever is on its way is lost. */
  close(connection: Connection): void {
    if (!this.#connections.delete(connection)) return
    connection.isOpen = false
    for (const end of connection.ends) {
      const noticeMs = this.scheduler.random.between(1, this.conditions.noticeMs)
      this.scheduler.schedule(end.process, noticeMs, () => end.detach(connection))
    }
  }

  /** For a node that has stopped or died. */
  remove(node: SimulatedNetwork): void {
    if (this.nodes.get(node.peerId) === node) this.nodes.delete(node.peerId)
    for (const connection of this.#connections) if (connection.ends.includes(node)) this.close(connection)
  }
}

export class Connection {
  readonly ends: [SimulatedNetwork, SimulatedNetwork]
  isOpen = true
  readonly #internet: Internet
  /** When the last message from each end arrives. */
  readonly #lastArrivals = new Map<SimulatedNetwork, number>()
  /** The deliveries from each end that a partition in one direction has held up, oldest first. */
  readonly #held = new Map<SimulatedNetwork, (() => void)[]>()

  constructor(internet: Internet, ends: [SimulatedNetwork, SimulatedNetwork]) {
    this.#internet = internet
    this.ends = ends
  }

  otherEnd(end: SimulatedNetwork): SimulatedNetwork {
    return this.ends[this.ends[0] === end ? 1 : 0]
  }

  /** `deliver` runs in the other end's process, after all that was sent before it. */
  send(from: SimulatedNetwork, deliver: () => void): void {
    const { scheduler, conditions } = this.#internet
    const at = Math.max(scheduler.time + this.#internet.latency(), this.#lastArrivals.get(from) ?? 0)
    const isLost = conditions.frameLoss > 0 && scheduler.random.fraction() < conditions.frameLoss
    this.#lastArrivals.set(from, at)
    this.#deliverAt(at, from, isLost ? (): void => this.#internet.close(this) : deliver)
  }

  /** The same for gossip, which may be lost or overtaken. */
  sendUnreliably(from: SimulatedNetwork, deliver: () => void): void {
    const { scheduler, conditions } = this.#internet
    if (scheduler.random.fraction() < conditions.gossipLoss) return
    const earliest = Math.max(scheduler.time, this.#lastArrivals.get(from) ?? 0)
    this.#deliverAt(earliest + this.#internet.latency(), from, deliver)
  }

  /** Delivers what was held up, unless the way is still stalled. */
  release(): void {
    for (const [from, held] of this.#held) {
      const to = this.otherEnd(from)
      this.#internet.scheduler.schedule(to.process, this.#internet.latency(), () => {
        if (this.#internet.isStalled(from, to) || this.#held.get(from) !== held) return
        this.#held.delete(from)
        for (const deliver of held) if (this.isOpen) deliver()
      })
    }
  }

  #deliverAt(at: number, from: SimulatedNetwork, deliver: () => void): void {
    const { scheduler } = this.#internet
    const to = this.otherEnd(from)
    scheduler.schedule(to.process, at - scheduler.time, () => {
      if (this.#internet.isStalled(from, to) && !this.#held.has(from)) this.#held.set(from, [])
      const held = this.#held.get(from)
      if (held) held.push(deliver)
      else if (this.isOpen) deliver()
    })
  }
}
