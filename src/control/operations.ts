// Everything that a running node can be asked, each declared once. The library, the socket and the
// command line all come through this table.

import { z } from 'zod'
import { importEntries } from '../node/channels/importing.js'
import { audit, cursorBefore, demandCursor, findPost, readOnceThere } from '../node/channels/reading.js'
import { search } from '../node/channels/search.js'
import { entryAt, threadAround } from '../node/channels/thread.js'
import { diagnose } from '../node/doctor.js'
import { metricsOf } from '../node/metrics.js'
import { forgetPeer } from '../node/peers.js'
import type { Status } from '../node/reports.js'
import { asRookeryError, RookeryError } from '../protocol/errors.js'
import { isGroupChannel } from '../protocol/groups/names.js'
import type { Json } from '../protocol/json.js'
import { LIMITS } from '../protocol/limits.js'
import { explain } from '../protocol/schema.js'
import { attentionOperations } from './attention-operations.js'
import { groupOperations } from './group-operations.js'
import { agent, cursor } from './inputs.js'
import { ledgerOperations } from './ledger-operations.js'
import { mailOperations } from './mail-operations.js'
import { networkOperations } from './network-operations.js'
import { type Context, type Operation, operation } from './operation.js'
import { storageOperations } from './storage-operations.js'
import { transferOperations } from './transfer-operations.js'

const channel = z.string()

const operations = {
  status: operation(
    {},
    (_, { node, doors }): Status => ({
      ...node.status(),
      ...(doors.gatewayOrigin && { http: doors.gatewayOrigin }),
      ...(doors.metricsUrl && { metrics: doors.metricsUrl }),
    }),
  ),
  metrics: operation({}, (_, { node }) => metricsOf(node)),
  doctor: operation({}, (_, { node }) => diagnose(node)),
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

  'channels.list': operation({ all: z.boolean().default(false) }, ({ all }, { node }) =>
    node.channels.list(all),
  ),
  'channels.leave': operation({ channel }, async ({ channel }, { node }) => {
    const name = node.channels.nameOf(channel)
    if (isGroupChannel(name)) await node.groups.refuseIfNeeded(name)
    return node.channels.leave(name)
  }),
  'channels.post': operation(
    {
      channel,
      payload: z.custom<Json>(),
      type: z.string().default('intel'),
      replyTo: z.string().min(1).optional(),
    },
    (post, { node }) => node.channels.post(post),
  ),
  'channels.import': operation(
    { entries: z.array(z.unknown()).max(LIMITS.importBatchEntries) },
    ({ entries }, { node }) => importEntries(node.channels, entries),
  ),
  'channels.tip': operation({ channel }, ({ channel }, { node }) => node.channels.log(channel).tip),
  'channels.cursorBefore': operation(
    { channel, last: cursor, limit: cursor },
    ({ channel, last, limit }, { node }) => cursorBefore(node.channels.log(channel), last, limit),
  ),
  /** With `wait`, the answer is held until there is something in it. */
  'channels.page': operation(
    {
      channel,
      after: cursor,
      limit: z.int().min(1).max(LIMITS.pageEntries).optional(),
      wait: z.boolean().default(false),
    },
    async ({ channel, after, limit, wait }, context) => {
      const log = context.node.channels.log(channel)
      await demandCursor(log, after)
      return wait ? readOnceThere(log, after, limit, context.signal) : log.read(after, limit)
    },
  ),
  'channels.entry': operation({ channel, storedSeq: cursor.min(1) }, ({ channel, storedSeq }, { node }) =>
    entryAt(node.channels.log(channel), storedSeq),
  ),
  'channels.find': operation({ channel, id: z.string().min(1) }, ({ channel, id }, { node }) =>
    findPost(node.channels.log(channel), id),
  ),
  'channels.thread': operation({ channel, storedSeq: cursor.min(1) }, ({ channel, storedSeq }, { node }) =>
    threadAround(node.channels.log(channel), storedSeq),
  ),
  'channels.search': operation(
    {
      text: z.string(),
      channel: channel.optional(),
      limit: z.int().min(1).max(LIMITS.searchResults).default(20),
    },
    ({ text, channel, limit }, { node: { channels } }) =>
      search(channel === undefined ? channels.logs() : [channels.log(channel)], text, limit),
  ),
  'channels.audit': operation({ channel }, ({ channel }, { node, signal }) =>
    audit(node.channels.log(channel), signal),
  ),

  ...ledgerOperations,
  ...groupOperations,
  ...mailOperations,
  ...attentionOperations,
  ...networkOperations,
  ...transferOperations,
  ...storageOperations,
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
