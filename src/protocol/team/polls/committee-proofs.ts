// The proofs of the committees, as part of the state. A member forgets its own at a recovery, and a poll that was sealed
// before it still needs them. The seats of each committee are noted as they change, and its proof when a seal first needs it.
import { faultOfProofs } from '../../polls/team-seal.js'
import { type Header, teamOf } from '../../record/block.js'
import type { Proof } from '../../record/certificate.js'
import type { Archive, State, Table } from '../../record/state.js'

type Committee = Pick<Header, 'epoch' | 'committee'>

const NEWEST = 'newest'

function nameOf({ epoch, committee }: Committee): string {
  return `${epoch}/${committee}`
}

export class CommitteeProofs {
  readonly #newest: Table<string>
  readonly #seats: Archive<string>
  readonly #proofs: Archive<Proof>

  constructor(state: State) {
    this.#newest = state.table('committee')
    this.#seats = state.archive('committeeSeats')
    this.#proofs = state.archive('committeeProofs')
  }

  /** For every block. */
  note(header: Header): void {
    const name = nameOf(header)
    if (this.#newest.get(NEWEST) === name) return
    this.#newest.set(NEWEST, name)
    this.#seats.add(name, header.seats.join())
  }

  /** The proofs that lead from the first block to this committee, as far as they are kept. */
  lineTo({ epoch, committee }: Committee): Proof[] {
    const names = Array.from({ length: committee + 1 }, (_, index) => nameOf({ epoch, committee: index }))
    if (epoch > 0) names.unshift(nameOf({ epoch: 0, committee: 0 }))
    return names.flatMap((name) => this.#proofs.get(name) ?? [])
  }

  /** Takes the next proofs of the line that leads to `header`, and says whether they hold. If not, it keeps none. */
  keep(committees: Proof[], header: Header): boolean {
    const checked = this.lineTo(header)
    const isNext = ({ headers: [first] }: Proof, index: number): boolean => {
      const committee = checked.length + index - (header.epoch > 0 ? 1 : 0)
      const name = nameOf(committee < 0 ? { epoch: 0, committee: 0 } : { epoch: header.epoch, committee })
      // The keys of a past committee can sign another line, which would not lead to the present one.
      return nameOf(first) === name && this.#seats.get(name) === first.seats.join()
    }
    if (!committees.every(isNext) || faultOfProofs(teamOf(header), { checked, committees })) return false
    for (const proof of committees) this.#proofs.add(nameOf(proof.headers[0]), proof)
    return true
  }

  /** Whether the kept line reaches the committee of this proof, and that committee has certified it. */
  certifies(proof: Proof): boolean {
    const [header] = proof.headers
    const checked = this.lineTo(header)
    return (
      this.#proofs.get(nameOf(header)) !== undefined && !faultOfProofs(teamOf(header), { checked, proof })
    )
  }
}
