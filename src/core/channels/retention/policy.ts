import { RookeryError } from '../../../protocol/errors.js'
import { isGroupChannel } from '../../../protocol/groups/names.js'
import type { Agents } from '../../directory/agents.js'
import type { NodeParts } from '../../parts.js'
import type { Blocking, ChannelStatus, JoinOptions } from '../../reports.js'
import type { Channels } from '../channels.js'
import { Pruner } from './pruner.js'

type Parts = Pick<NodeParts, 'store' | 'warn'>

/** Changes the rules for what the node keeps. Each call resolves once the new rule has been applied to the store. */
export class RetentionPolicy {
  readonly pruner: Pruner
  readonly #parts: Parts
  readonly #channels: Channels
  readonly #agents: Agents

  constructor(parts: Parts, channels: Channels, agents: Agents) {
    this.pruner = new Pruner(parts, channels.admission)
    this.#parts = parts
    this.#channels = channels
    this.#agents = agents
  }

  /** A rule that is left out stays as it is. */
  async join(typed: string, { keepMs, allow }: JoinOptions): Promise<ChannelStatus> {
    const name = this.#channels.nameOf(typed)
    if (keepMs === undefined && allow === undefined) return this.#channels.join(name)
    if (isGroupChannel(name)) throw new RookeryError('invalid_input', "A group's channel is kept whole.")
    const agentIds = allow && [
      ...new Set(await Promise.all(allow.map((agent) => this.#agents.agentIdOf(agent)))),
    ]

    const { store } = this.#parts
    await this.pruner.applyChange(() => {
      const before = store.rulesOf(name)
      const rules = {
        keepMs: (keepMs ?? before.keepMs) || undefined,
        allow: (agentIds ?? before.allow) || undefined,
      }
      // Both take effect before anything is awaited, so that no history arrives ahead of the rules.
      return Promise.all([this.#channels.join(name), store.log(name) && store.setRules(name, rules)])
    }, name)
    this.#channels.syncSoon(name)
    return this.#channels.join(name)
  }

  async block(agent: string): Promise<Blocking> {
    const agentId = await this.#agents.agentIdOf(agent)
    return { agentId, removed: await this.pruner.applyChange(() => this.#channels.admission.block(agentId)) }
  }

  async unblock(agent: string): Promise<Pick<Blocking, 'agentId'>> {
    const agentId = await this.#agents.agentIdOf(agent)
    await this.pruner.applyChange(() => this.#channels.admission.unblock(agentId))
    for (const { name } of this.#channels.logs()) this.#channels.syncSoon(name)
    return { agentId }
  }
}
