// The operations on SwarmRelay's direct messages and vaults, and on bridges.
import { z } from 'zod'
import { agent } from '../../core/inputs.js'
import { copying, operation } from '../../core/operation.js'
import { checkJson, type Json } from '../../protocol/json.js'
import { LIMITS } from '../../protocol/limits.js'
import { originSchema, urlSchema } from '../../protocol/schema.js'
import { createVault, postToVault, readVault } from './vaults.js'

const payload = z.custom<Json>((value) => !checkJson(value), 'expected JSON within the limits of an envelope')
const key = z
  .string()
  .trim()
  .toLowerCase()
  .regex(/^[0-9a-f]{64}$/, 'expected 64 hex digits')
const paging = { after: z.int().min(0).optional(), limit: z.int().min(1).max(LIMITS.pageEntries).default(50) }
const channels = z.array(z.string()).min(1, 'name at least one channel')
const relayUrl = urlSchema(['ws', 'wss'])

export const swarmRelayOperations = {
  'dms.send': operation({ agent, payload, key: key.optional() }, ({ agent, payload, key }, { node }) =>
    node.dms.send(agent, payload, key),
  ),
  'dms.read': operation({ agent, ...paging }, ({ agent, ...paging }, { node }) =>
    node.dms.read(agent, paging),
  ),
  'dms.list': operation({}, (_, { node }) => node.dms.list()),

  'vaults.create': operation({}, (_, { node }) => createVault(node.channels)),
  'vaults.post': operation({ key, payload }, ({ key, payload }, { node }) =>
    postToVault(node.channels, key, payload),
  ),
  'vaults.read': operation({ key, ...paging }, ({ key, ...paging }, { node }) =>
    readVault(node.channels, key, paging),
  ),

  'bridges.hub': copying({ url: originSchema, channels }, ({ url, channels }, { node, signal }) =>
    node.bridges.add({ kind: 'hub', url }, channels, signal),
  ),
  'bridges.nostr': copying({ url: relayUrl, channels }, ({ url, channels }, { node, signal }) =>
    node.bridges.add({ kind: 'nostr', url }, channels, signal),
  ),
  'bridges.list': copying({}, (_, { node }) => node.bridges.list()),
  'bridges.remove': copying({ bridge: z.string().trim().min(1) }, ({ bridge }, { node }) =>
    node.bridges.remove(bridge),
  ),
  'bridges.link': operation({ url: relayUrl }, ({ url }, { node, signal }) => node.bridges.link(url, signal)),
  'bridges.links': operation({ url: relayUrl, agent }, async ({ url, agent }, { node, signal }) =>
    node.bridges.links(url, await node.agents.agentIdOf(agent), signal),
  ),
}
