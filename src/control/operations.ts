// Everything that a running node can be asked, each declared once. The library, the socket and the
// command line all come through this table.
import { z } from 'zod'
import { channelOperations } from '../core/channels/operations.js'
import { absolutePath, agent } from '../core/inputs.js'
import { type Context, type Operation, operation } from '../core/operation.js'
import { swarmRelayOperations } from '../features/dms/operations.js'
import { groupOperations } from '../features/groups/operations.js'
import { attentionOperations } from '../features/inbox/operations.js'
import { mailOperations } from '../features/mail/operations.js'
import { ledgerOperations } from '../features/polls/operations.js'
import { transferOperations } from '../features/transfer/operations.js'
import { diagnose } from '../node/doctor.js'
import { metricsOf } from '../node/metrics.js'
import { forgetPeer } from '../node/peers.js'
import type { Status } from '../node/reports.js'
import { asRookeryError, RookeryError } from '../protocol/errors.js'
import { LIMITS } from '../protocol/limits.js'
import { explain } from '../protocol/schema.js'

const operations = {
  status: operation(
    {},
    (_, { node, servers }): Status => ({
      ...node.status(),
      ...(servers.gatewayOrigin && { http: servers.gatewayOrigin }),
      ...(servers.metricsUrl && { metrics: servers.metricsUrl }),
    }),
  ),
  metrics: operation({}, (_, { node }) => metricsOf(node)),
  doctor: operation({}, (_, { node }) => diagnose(node)),
  backup: operation({ folder: absolutePath }, ({ folder }, context) =>
    context.node.backUp(folder, context.signal),
  ),
  stop: operation({}, (_, { stop }) => stop()),

  'peers.list': operation({}, (_, { node }) => node.mesh.book.list()),
  'peers.connect': operation({ address: z.string() }, ({ address }, { node }) =>
    node.mesh.book.connect(address),
  ),
  'peers.forget': operation({ peer: z.string().min(1) }, ({ peer }, { node }) =>
    forgetPeer(node.home, node.mesh, peer),
  ),
  'agents.identify': operation({ agent }, ({ agent }, { node }) => node.agents.identityOf(agent)),
  /** How a devnet makes a partition. */
  'peers.cutOff': operation(
    { peerIds: z.array(z.string()).max(LIMITS.devnetNodes) },
    ({ peerIds }, { node }) => node.mesh.cutOff(peerIds),
  ),

  ...channelOperations,
  ...ledgerOperations,
  ...groupOperations,
  ...mailOperations,
  ...attentionOperations,
  ...swarmRelayOperations,
  ...transferOperations,
}

type Operations = typeof operations
export type OperationName = keyof Operations
export type InputOf<Name extends OperationName> = z.input<Operations[Name]['input']>
export type ResultOf<Name extends OperationName> = Awaited<ReturnType<Operations[Name]['run']>>

/** @throws {RookeryError} and nothing else. */
export async function perform(name: string, input: unknown, context: Context): Promise<unknown> {
  if (!Object.hasOwn(operations, name)) {
    throw new RookeryError(
      'invalid_input',
      `The running node has no operation "${name}". Restart it with this version.`,
    )
  }
  const { input: schema, run }: Operation<z.ZodType, unknown> = operations[name as OperationName]
  const parsed = schema.safeParse(input)
  if (!parsed.success) throw new RookeryError('invalid_input', explain(parsed.error))
  try {
    return await run(parsed.data, context)
  } catch (error) {
    throw asRookeryError(error)
  }
}
