// The process of one node: the built product, with a disk, a clock and a network that the run controls.
import { Rookery, type StartOptions } from '../../../../dist/index.js'
import { Mesh } from '../../../../dist/mesh/mesh.js'
import { LIMITS } from '../../../../dist/protocol/limits.js'
import { SABOTAGE, type Sabotage } from '../../sabotage.js'
import { noteBlocks } from '../blocks.js'
import { skewClock } from './clock.js'
import { watchDisk } from './disk.js'

/** They hold from the start, and a message changes them. */
export interface Conditions {
  clockErrorMs: number
  /** The peer ids across a partition. */
  cutOff: string[]
}

/** How every node of a run differs from the product. */
export interface Alterations {
  sabotage?: Sabotage
  limits?: Record<string, number>
}

export interface Launch extends Alterations {
  options: StartOptions & { home: string }
  conditions: Conditions
}

/** What the process tells its parent. */
export type Stage = 'loaded' | 'running'

const { options, conditions, sabotage, limits }: Launch = JSON.parse(process.argv[2] as string)
let mesh: Mesh | undefined

process.on('disconnect', () => process.exit())
process.on('message', (changes: Partial<Conditions>) => {
  Object.assign(conditions, changes)
  if (changes.cutOff) mesh?.cutOff(changes.cutOff)
})

// A node forgets a partition when it stops, and would cross it as it starts.
const { listen } = Mesh.prototype
Mesh.prototype.listen = function (...args): Promise<void> {
  mesh = this
  this.cutOff(conditions.cutOff)
  return listen.apply(this, args)
}
skewClock(() => conditions.clockErrorMs)
watchDisk()
noteBlocks(options.home)
Object.assign(LIMITS, limits)
if (sabotage) SABOTAGE[sabotage]()

process.send?.('loaded' satisfies Stage)
const node = await Rookery.start({ ...options, onWarning: () => {} })
process.on('SIGTERM', () => node.close().then(() => process.exit()))
process.send?.('running' satisfies Stage)
