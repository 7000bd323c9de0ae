import { z } from 'zod'
import { agent, waitMs } from '../../core/inputs.js'
import { operationsOn } from '../../core/operation.js'
import { LIMITS } from '../../protocol/limits.js'
import { urlSchema } from '../../protocol/schema.js'
import type { HttpServices } from './feature.js'
import { nameSchema } from './protocol.js'

const { copying } = operationsOn<HttpServices>()
const name = z.string().trim().toLowerCase().pipe(nameSchema)
const url = urlSchema(['http', 'https']).refine(
  (href) => !/[?#]/.test(href),
  'expected a URL with no query or fragment',
)
const agents = z.array(agent).min(1, 'name at least one agent, or "team"').max(LIMITS.listedAgents)
const allow = z.union([agents, agent], 'expected an agent, a list of agents, or "team"')

export const servicesOperations = {
  'services.expose': copying(
    { name, url, allow, a2a: z.boolean().default(false) },
    (service, { exposures }) => exposures.expose({ ...service, allow: [service.allow].flat() }),
  ),
  'services.unexpose': copying({ name }, ({ name }, { exposures }) => exposures.unexpose(name)),
  'services.forward': copying(
    { agent, name, port: z.int().min(0).max(65_535).optional(), waitMs },
    async ({ agent, name, ...options }, { forwards }, { core, signal }) =>
      forwards.forward(await core.agents.didOf(agent), name, options, signal),
  ),
  'services.unforward': copying({ agent, name }, async ({ agent, name }, { forwards }, { core }) =>
    forwards.unforward(await core.agents.didOf(agent), name),
  ),
  'services.list': copying({}, (_, { exposures, forwards }) => ({
    exposed: exposures.list(),
    forwards: forwards.list(),
  })),
}
