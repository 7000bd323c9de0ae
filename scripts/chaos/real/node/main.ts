// The process of one node: the built product, with a disk, a clock and a network that the run controls.
import { Rookery, type StartOptions } from '../../../../dist/index.js'
import { Mesh } from '../../../../dist/mesh/mesh.js'
import { SABOTAGE, type Sabotage } from '../../sabotage.js'
import { skewClock } from './clock.js'
import { watchDisk } from './disk.js'

/** They hold from the start, and a message changes them. */
export interface Conditions {
  clockErrorMs: number
  /** The peer ids across a partition. */
  cutOff: string[]
}

export interface Launch {
  options: StartOptions
  conditions: Conditions
  sabotage?: Sabotage
}

/** What the process tells its parent. */
export type Stage = 'loaded' | 'running'

const { options, conditions, sabotage }: Launch = JSON.parse(process.argv[2] as string)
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
if (sabotage) SABOTAGE[sabotage]()

process.send?.('loaded' satisfies Stage)
const node = await Rookery.start({ ...options, onWarning: () => {} })
process.on('SIGTERM', () => node.close().then(() => process.exit()))
process.send?.('running' satisfies Stage)
