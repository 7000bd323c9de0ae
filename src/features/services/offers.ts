// Which services each agent offers to this one. A node asks when its list of agents is wanted.
import { unlessLate } from '../../core/async/deadline.js'
import type { Core } from '../../core/core.js'
import { demandKeyOf } from '../../protocol/alf/did.js'
import { identityIn } from '../../protocol/identity.js'
import { jsonIn } from '../../protocol/json.js'
import { LIMITS } from '../../protocol/limits.js'
import type { OfferedService } from '../team/reports.js'
import type { Exposures } from './exposures.js'
import { OFFERS_PROTOCOL, offersSchema } from './protocol.js'

/** A connected peer that is a member, or is known to speak the protocol. */
interface Source {
  lastAnswer: OfferedService[]
  /** Set while a question is unanswered. It resolves with the answer, or once that is late. */
  asking?: Promise<unknown>
}

export class Offers {
  readonly #core: Core
  readonly #exposures: Exposures
  readonly #sources = new Map<string, Source>()

  constructor(core: Core, exposures: Exposures) {
    this.#core = core
    this.#exposures = exposures
  }

  /** Call it before the mesh listens. */
  serve(): Promise<void> {
    const { network } = this.#core
    network.watchPeers(OFFERS_PROTOCOL.id, (peerId, isHere) => {
      if (isHere) this.#add(peerId)
      else this.#sources.delete(peerId)
    })
    return network.streams.handle(OFFERS_PROTOCOL, (frames) => {
      const did = identityIn(frames.peer)?.did
      return frames.write(JSON.stringify({ services: offersIn(did ? this.#exposures.openTo(did) : []) }))
    })
  }

  /** It never dials. A peer that hangs is waited for once, and after that its last answer stands. */
  async of(did: string): Promise<OfferedService[]> {
    const { key, agents, network } = this.#core
    if (did === key.identity.did) return offersIn(this.#exposures.list())
    const { peerId } = demandKeyOf(did)
    // A member that has only just connected may not have listed its protocols yet.
    if (agents.members.length > 0 && network.isConnected(peerId)) this.#add(peerId)
    const source = this.#sources.get(peerId)
    if (!source) return []
    source.asking ??= unlessLate(this.#ask(peerId, source), LIMITS.offersWaitMs)
    await source.asking
    return offersIn(source.lastAnswer)
  }

  #add(peerId: string): void {
    if (!this.#sources.has(peerId)) this.#sources.set(peerId, { lastAnswer: [] })
  }

  async #ask(peerId: string, source: Source): Promise<void> {
    const answer = await this.#core.network.streams
      .open(peerId, OFFERS_PROTOCOL, (frames) => frames.read())
      .catch(() => undefined)
    source.lastAnswer = offersSchema.safeParse(answer && jsonIn(answer)).data?.services ?? []
    source.asking = undefined
  }
}

/** Leaves out all that others must not learn of a service. */
function offersIn(services: OfferedService[]): OfferedService[] {
  return services.map(({ name, a2a }) => ({ name, a2a }))
}
