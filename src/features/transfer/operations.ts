// The operations on streams and files.

import { once } from 'node:events'
import { z } from 'zod'
import { env } from '../../core/env.js'
import { absolutePath, agent, waitMs } from '../../core/inputs.js'
import { type Call, operationsOn } from '../../core/operation.js'
import { digestSchema, digestStartSchema } from '../../protocol/file-reference.js'
import { LIMITS } from '../../protocol/limits.js'
import type { Transfer } from './feature.js'
import type { Watch } from './files/reports.js'

const { operation } = operationsOn<Transfer>()
const agents = z.array(agent).min(1, 'name at least one agent').max(LIMITS.listedAgents)

async function didsOf(typed: string[], { core }: Call): Promise<string[]> {
  return [...new Set(await Promise.all(typed.map((each) => core.agents.didOf(each))))]
}

/** Passes on the first and last progress of each step, and only some between. */
export function watchOf({ signal, notify }: Call): Watch {
  let dueAt = 0
  return {
    signal,
    onProgress(progress): void {
      const isLast = progress.bytes === progress.size
      if (!isLast && env.now() < dueAt) return
      dueAt = isLast ? 0 : env.now() + LIMITS.progressMs
      notify(progress)
    },
  }
}

export const transferOperations = {
  /** Notifies the listener's number, and runs until it is cancelled. So a caller that dies stops listening. */
  'streams.listen': operation({ allow: agents }, async ({ allow }, { streams }, call) => {
    const { signal, notify } = call
    notify(streams.listen(await didsOf(allow, call), signal))
    await once(signal, 'abort')
    signal.throwIfAborted()
  }),
  /** This and the next are for `Link.attach`. */
  'streams.accept': operation({ listener: z.int() }, ({ listener }, { streams }, { signal }) =>
    streams.accept(listener, signal),
  ),
  'streams.open': operation({ agent, waitMs }, async ({ agent, waitMs = 0 }, { streams }, { core, signal }) =>
    streams.open(await core.agents.didOf(agent), waitMs, signal),
  ),

  'files.share': operation(
    { path: absolutePath, to: agents, copy: z.boolean().default(false) },
    async ({ path, to, copy }, { files }, call) =>
      files.shares.share(path, await didsOf(to, call), copy, watchOf(call)),
  ),
  'files.list': operation({}, (_, { files }) =>
    files.shares.all().map((share) => files.shares.describe(share)),
  ),
  'files.unshare': operation(
    { digest: digestStartSchema, agent: agent.optional() },
    async ({ digest, agent }, { files }, { core }) =>
      files.shares.unshare(digest, agent && (await core.agents.didOf(agent))),
  ),
  'files.get': operation(
    {
      digest: digestSchema,
      from: agent,
      out: absolutePath,
      overwrite: z.boolean().default(false),
      maxBytes: z.int().min(0).optional(),
    },
    async (order, { files }, call) =>
      files.get({ ...order, from: await call.core.agents.didOf(order.from) }, watchOf(call)),
  ),
}
