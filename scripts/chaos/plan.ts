// Turns a seed into faults.
import { Random } from '../simulator/random.js'

/** Those that real processes can be given. */
export const FAULT_KINDS = [
  'kill',
  'power-cut',
  'blackout',
  'cut-at-start',
  'move',
  'pause',
  'partition',
  'clock',
] as const
/** A delay also reorders gossip, and messages that take different connections. */
export const SIMULATED_FAULT_KINDS = [...FAULT_KINDS, 'delay', 'gossip-loss', 'frame-loss'] as const
/** These change the network or the disks, and stop no node. */
const DISTURBANCES = ['partition', 'one-way', 'delay', 'gossip-loss', 'frame-loss', 'slow-disk'] as const
/** A team's admin takes part in these. */
const ROSTER_FAULT_KINDS = ['role', 'removal', 'wipe', 'restore'] as const
export const TEAM_FAULT_KINDS = [
  ...FAULT_KINDS,
  'delay',
  'frame-loss',
  'one-way',
  'slow-disk',
  'outage',
  'absence',
  ...ROSTER_FAULT_KINDS,
] as const

export type FaultKind = (typeof SIMULATED_FAULT_KINDS | typeof TEAM_FAULT_KINDS)[number]
export type Disturbance = (typeof DISTURBANCES)[number]

export function isDisturbance(kind: FaultKind): kind is Disturbance {
  return DISTURBANCES.some((each) => each === kind)
}

export function isRosterFault(kind: FaultKind): boolean {
  return ROSTER_FAULT_KINDS.some((each) => each === kind)
}

const FAULT_EVERY_MS = 3000
/** Long enough for a standby to take the seat. */
const ABSENCE_MS = 65_000
/** Within a lease, past a lease, past what mail allows, and a whole day. */
const CLOCK_ERRORS_MS = [20_000, 120_000, 3_600_000, 86_400_000]

export interface Scenario {
  seed: number
  nodes: number
  seconds: number
  /** Multiplies the pauses between faults, and between the acts of agents. */
  slowdown: number
  faults: readonly FaultKind[]
}

export interface Fault {
  kind: FaultKind
  atMs: number
  forMs: number
  /** Those that it strikes. For a partition, one side. */
  nodes: number[]
  clockErrorMs: number
}

/** Every run has each kind of fault. A blackout is slow, so it comes only once unless it is the only kind. */
export function planFaults({ seed, nodes, seconds, slowdown, faults }: Scenario): Fault[] {
  const random = new Random(seed, 'plan')
  const count = Math.max(faults.length, Math.round((seconds * 1000) / (FAULT_EVERY_MS * slowdown)))
  const quick = faults.filter((kind) => kind !== 'blackout')
  const kinds = [...faults]
  while (kinds.length < count) kinds.push(...random.shuffled(quick.length > 0 ? quick : faults))
  const slotMs = Math.floor((seconds * 1000) / (count + 1))
  const everyone = [...Array(nodes).keys()]

  const victimsOf = (kind: FaultKind): number[] => {
    const some = (least: number, most: number): number[] =>
      random.shuffled(everyone).slice(0, random.between(least, most))
    if (kind === 'partition' || kind === 'one-way') return some(1, nodes >> 1)
    if (kind === 'slow-disk') return some(1, nodes)
    if (kind === 'outage') return some(2, nodes - 1)
    // Node 0 is the admin, which cannot be removed.
    if (kind === 'removal') return [random.between(1, nodes - 1)]
    if (isRosterFault(kind)) return some(1, 2)
    if (kind === 'blackout' || isDisturbance(kind)) return everyone
    // If all moved at once, none would have an address that leads to another.
    return [random.between(kind === 'move' ? 1 : 0, nodes - 1)]
  }
  return random.shuffled(kinds.slice(0, count)).map((kind, index) => ({
    kind,
    atMs: (index + 1) * slotMs + random.between(0, slotMs),
    forMs:
      (kind === 'absence' ? ABSENCE_MS : 0) +
      random.between(slotMs >> 2, slotMs * (isDisturbance(kind) || kind === 'clock' ? 5 : 2)),
    nodes: victimsOf(kind),
    clockErrorMs: kind === 'clock' ? random.pick(CLOCK_ERRORS_MS) * random.pick([1, -1]) : 0,
  }))
}
