import { z } from 'zod'
import { agent } from '../../core/inputs.js'
import { operationsOn } from '../../core/operation.js'
import { originSchema, urlSchema } from '../../protocol/schema.js'
import type { Bridges } from './bridges.js'
import { findLinks, publishLink } from './identity-links.js'

const { copying, operation } = operationsOn<Bridges>()
const channels = z.array(z.string()).min(1, 'name at least one channel')
const yes = z.boolean().default(false)
const relayUrl = urlSchema(['ws', 'wss'])

export const bridgesOperations = {
  'bridges.hub': copying(
    { url: originSchema, channels, yes },
    ({ url, channels, yes }, bridges, { core, signal }) => {
      core.boundary.demandConsent(`A bridge to ${url}`, yes)
      return bridges.add({ kind: 'hub', url }, channels, signal)
    },
  ),
  'bridges.nostr': copying(
    { url: relayUrl, channels, yes },
    ({ url, channels, yes }, bridges, { core, signal }) => {
      core.boundary.demandConsent(`A bridge to ${url}`, yes)
      return bridges.add({ kind: 'nostr', url }, channels, signal)
    },
  ),
  'bridges.list': copying({}, (_, bridges) => bridges.list()),
  'bridges.remove': copying({ bridge: z.string().trim().min(1) }, ({ bridge }, bridges) =>
    bridges.remove(bridge),
  ),
  'bridges.link': operation({ url: relayUrl }, ({ url }, _, { core, signal }) =>
    publishLink(core, url, signal),
  ),
  'bridges.links': operation({ url: relayUrl, agent }, async ({ url, agent }, _, { core, signal }) =>
    findLinks(core, url, await core.agents.agentIdOf(agent), signal),
  ),
}
