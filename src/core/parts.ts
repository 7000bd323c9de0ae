import type { Logger } from 'pino'
import type { Mesh } from '../mesh/mesh.js'
import type { SigningKey } from '../protocol/ed25519.js'
import type { Store } from '../store/store.js'
import type { Origin } from './home/origin.js'
import type { TwinAlarm } from './home/twin.js'

/** What each capability of a node is built from. */
export interface NodeParts {
  key: SigningKey
  store: Store
  mesh: Mesh
  home: string
  origin: Origin
  twin: TwinAlarm
  logger: Logger
  /** Tells the owner, and the log. */
  warn(message: string): void
}
