// What the leader does once a block has stated a poll's seal: it puts that block's proof into the state.
import { env } from '../../core/env.js'
import { withoutFalseSignatures } from '../../protocol/polls/team-seal.js'
import { hashOf } from '../../protocol/record/block.js'
import { firstOf, proofOf } from '../../protocol/record/replica.js'
import type { Operation } from '../../protocol/team/rules.js'
import type { Membership } from '../team/membership.js'

const RETRY_MS = 1000
const PROOFS_PER_OPERATION = 256

export class Sealer {
  readonly #team: Membership
  #isBusy = false

  constructor(team: Membership) {
    this.#team = team
    // A new leader begins with a block, so it too comes here.
    team.copy.listen({ onRun: () => this.#look() })
  }

  #look(): void {
    const { seat, writer, signal } = this.#team
    if (this.#isBusy || !seat.isLeader || signal.aborted) return
    const operation = this.#nextStep()
    if (!operation) return
    this.#isBusy = true
    const resume = (): void => {
      this.#isBusy = false
      this.#look()
    }
    const retry = (): void => {
      if (signal.aborted) return
      const cancel = (): void => env.clearTimer(timer)
      const timer = env.setTimeout(() => {
        signal.removeEventListener('abort', cancel)
        resume()
      }, RETRY_MS)
      signal.addEventListener('abort', cancel)
    }
    writer.write(operation).then(resume, retry)
  }

  #nextStep(): Operation | undefined {
    const { replica, rules } = this.#team.copy
    const statedIn = rules.polls.table.unsealed.first?.statedIn
    if (!statedIn) return undefined
    const [run] = replica.runsFrom(statedIn.position) ?? []
    if (!run || hashOf(firstOf(run)) !== statedIn.hash) return { op: 'restateSeal', hash: statedIn.hash }
    const header = firstOf(run)
    const kept = rules.polls.committees.lineTo(header).length
    const missing = replica.committees.proofsUpTo(header.committee).slice(kept, kept + PROOFS_PER_OPERATION)
    return missing.length > 0
      ? { op: 'keepCommittees', proofs: missing.map(withoutFalseSignatures) }
      : { op: 'sealPoll', proof: withoutFalseSignatures(proofOf(run)) }
  }
}
