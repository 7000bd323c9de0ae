// Everything that a running node can be asked. The library, the socket and the command line all come through this table.
import { z } from 'zod'
import { channelOperations } from '../core/channels/operations.js'
import { directoryOperations } from '../core/directory/operations.js'
import { absolutePath, cursor, waitMs } from '../core/inputs.js'
import {
  type Call,
  type Input,
  type Operation,
  type OperationTable,
  operationsOn,
  type Result,
} from '../core/operation.js'
import { asRookeryError, RookeryError } from '../protocol/errors.js'
import { LIMITS } from '../protocol/limits.js'
import { explain, inPlainWords } from '../protocol/schema.js'
import { diagnose } from './doctor.js'
import { FEATURES, type FeatureOperations } from './features.js'
import { checkHealth } from './health.js'
import { backUp } from './home/backup.js'
import { metricsOf } from './metrics.js'
import type { Node } from './node.js'
import { forgetPeer } from './peers.js'
import type { Platform } from './platform.js'
import type { Status } from './reports.js'
import { VERSION } from './version.js'

/** What a node serves over HTTP. It is built on these operations, and so is handed in from above. */
export interface Servers {
  readonly metricsUrl: string | undefined
  readonly gatewayOrigin: string | undefined
  openGateway(node: Node, endpoint: string, origin: string | undefined): Promise<void>
  openMetrics(endpoint: string): Promise<void>
  /** An open console is kept, unless it is asked for on another port. */
  openConsole(port: number | undefined): Promise<{ url: string }>
  /** Opens the console where it was when the node last ran, if it was open. It never rejects. */
  reopenConsole(warn: (message: string) => void): Promise<void>
  closeConsole(): Promise<void>
  close(): Promise<void>
}

/** What the operations on the node as a whole act on. */
export interface Host {
  node: Node
  platform: Platform
  servers: Servers
  stop(): Promise<void>
}

const { operation } = operationsOn<Host>()

const hostOperations = {
  /** The names of each operation's inputs, from which the library learns which options there are. */
  operations: operation({}, () => inputNames()),
  status: operation(
    {},
    (_, { node, servers }): Status => ({
      ...node.status(),
      ...(servers.gatewayOrigin && { http: servers.gatewayOrigin }),
      ...(servers.metricsUrl && { metrics: servers.metricsUrl }),
    }),
  ),
  /** Every command asks this, so it costs less than `status`. */
  version: operation({}, () => VERSION),
  health: operation({}, (_, { node }) => checkHealth(node)),
  metrics: operation({}, (_, { node }) => metricsOf(node)),
  doctor: operation({}, (_, { node, platform }) => diagnose(node, platform)),
  backup: operation({ folder: absolutePath }, ({ folder }, _, { core, signal }) =>
    backUp(core.home, core.store, folder, signal),
  ),
  stop: operation({}, (_, { stop }) => stop()),
  /** Answers once the node's count of changes is not `seen`, or when the wait is over. */
  pulse: operation({ seen: cursor.default(0), waitMs }, ({ seen, waitMs = 0 }, _, { core, signal }) =>
    core.changes.until(
      () => core.changes.count,
      (count) => count !== seen,
      { ms: waitMs, signal },
    ),
  ),
  'console.open': operation({ port: z.int().min(0).max(65_535).optional() }, ({ port }, { servers }) =>
    servers.openConsole(port),
  ),
  'console.close': operation({}, (_, { servers }) => servers.closeConsole()),

  'peers.list': operation({}, (_, { node }) => node.core.network.book.list()),
  'peers.connect': operation({ address: z.string() }, ({ address }, { node }) =>
    node.core.network.book.connect(address),
  ),
  'peers.forget': operation({ peer: z.string().min(1) }, ({ peer }, { node, platform }) =>
    forgetPeer(platform, node.core, peer),
  ),
  /** How a devnet makes a partition. */
  'peers.cutOff': operation(
    { peerIds: z.array(z.string()).max(LIMITS.devnetNodes) },
    ({ peerIds }, { node }) => node.core.network.cutOff(peerIds),
  ),
}

export type Operations = typeof hostOperations &
  typeof channelOperations &
  typeof directoryOperations &
  FeatureOperations
export type OperationName = keyof Operations
export type InputOf<Name extends OperationName> = Input<Operations[Name]>
export type ResultOf<Name extends OperationName> = Result<Operations[Name]>

/** Every operation, with the way to find what it acts on. */
const table = new Map<string, Operation<unknown> & { targetOf(host: Host): unknown }>()

function register<Target>(operations: OperationTable<Target>, targetOf: (host: Host) => Target): void {
  for (const [name, declared] of Object.entries(operations)) table.set(name, { ...declared, targetOf })
}

register(hostOperations, (host) => host)
register(channelOperations, ({ node }) => node.core)
register(directoryOperations, ({ node }) => node.core)
for (const feature of FEATURES) register(feature.operations ?? {}, ({ node }) => node.serviceOf(feature))

export function inputNames(): Record<string, string[]> {
  return Object.fromEntries([...table].map(([name, { input }]) => [name, Object.keys(input.shape)]))
}

export function inputSchemaOf(name: string): z.ZodObject {
  return (table.get(name) as Operation).input
}

const WORDING = { error: inPlainWords }

/** @throws {RookeryError} and nothing else. */
export async function perform(name: string, input: unknown, host: Host, call: Call): Promise<unknown> {
  const declared = table.get(name)
  if (!declared) {
    throw new RookeryError(
      'invalid_input',
      `The running node has no operation "${name}". Restart it with this version.`,
    )
  }
  const parsed = declared.input.safeParse(input, WORDING)
  if (!parsed.success) throw new RookeryError('invalid_input', explain(parsed.error))
  try {
    return await declared.run(parsed.data, declared.targetOf(host), call)
  } catch (error) {
    throw asRookeryError(error)
  }
}
