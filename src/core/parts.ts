import type { Logger } from 'pino'
import type { SigningKey } from '../protocol/ed25519.js'
import type { Store } from '../store/store.js'
import type { Directory } from './directory/directory.js'
import type { Origin } from './home/origin.js'
import type { TwinAlarm } from './home/twin.js'
import type { Network } from './network.js'

/** What a node is given when it starts. The core is built from these. */
export interface NodeParts {
  key: SigningKey
  store: Store
  network: Network
  directory: Directory
  /** The path of the node's folder. */
  home: string
  /** The name of its ALF network. Messages for any other are refused. */
  alfNetwork: string
  origin: Origin
  twin: TwinAlarm
  logger: Logger
  /** Tells the owner, and the log. */
  warn(message: string): void
}

/** Plain files, which only their owner can read. Each is written whole or not at all. */
export interface HomeFiles {
  /** False in the simulator, whose homes have no folder. */
  readonly isOnDisk: boolean
  /** Undefined if there is none. */
  read(path: string): Promise<Buffer | undefined>
  /** Rejects with `file_exists` if there is one. */
  create(path: string, text: string | AsyncIterable<string>): Promise<void>
  write(path: string, text: string): Promise<void>
  remove(path: string): Promise<void>
}
