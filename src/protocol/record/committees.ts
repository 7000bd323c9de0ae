// Who holds the seats, as somebody who knows only the team's id can check it: the first block names one seat, and
// each committee certifies the next. A recovery starts the line again.
import { follows, type Header, hashOf, invalidRecord, isSameOrNextCommittee, type Seat } from './block.js'
import { type Certificate, isQuorum, isSignedBy, type Proof } from './certificate.js'

/** The recovery key signs as if it were this seat. */
export function recoverySeat(recoveryKey: string): Seat {
  return `${recoveryKey}.${'0'.repeat(16)}`
}

export class CommitteeHistory {
  readonly team: string
  /** Of the first block, of the newest recovery if there was one, and of each change of seats since. */
  readonly proofs: Proof[] = []

  constructor(team: string) {
    this.team = team
  }

  /** The first block's statement. */
  get recoveryKey(): string {
    return this.#headerAt(0).statement ?? ''
  }

  /** A certified header that names the newest committee. */
  get current(): Header {
    return this.#headerAt(-1)
  }

  /** The block with which this epoch began. */
  get origin(): Header {
    return this.#headerAt(-1 - this.current.committee)
  }

  /** The seats of this epoch's committee with this number. */
  seatsOf(committee: number): Seat[] | undefined {
    const back = this.current.committee - committee
    return back < 0 ? undefined : this.#headerAt(-1 - back).seats
  }

  /** The proofs that lead to a committee of this epoch. */
  proofsUpTo(committee: number): Proof[] {
    return this.proofs.slice(0, this.proofs.length - (this.current.committee - committee))
  }

  /**
   * Takes the next proof of the line.
   * @throws {RookeryError} `invalid_record`.
   */
  add(proof: Proof): void {
    const [header] = proof.headers
    if (this.proofs.length === 0) {
      if (hashOf(header) !== this.team) throw invalidRecord("The first block is not this team's.")
    } else if (header.epoch > this.current.epoch) {
      this.#checkRecovery(header, proof.certificate)
      this.proofs.length = 1
    } else {
      this.check(proof)
      if (header.committee !== this.current.committee + 1)
        throw invalidRecord(`Block ${header.position} is given as a change of seats, and is none.`)
    }
    this.proofs.push(proof)
  }

  /** For a certificate that has been checked. It keeps the proof if the seats have changed. */
  note(header: Header, certificate: Certificate): Proof | undefined {
    if (header.committee === this.current.committee) return undefined
    this.proofs.push({ headers: [header], certificate })
    return this.proofs.at(-1)
  }

  /**
   * Checks that the newest committee has certified these headers, together with the next if they name that one.
   * @throws {RookeryError} `invalid_record`.
   */
  check({ headers, certificate }: Proof): void {
    const { current } = this
    const last = headers.at(-1) as Header
    for (const [index, header] of headers.slice(1).entries()) {
      if (!follows(header, headers[index] as Header))
        throw invalidRecord(`Block ${header.position} does not follow the one before it.`)
    }
    if (headers.length === 1 && hashOf(last) === hashOf(this.origin)) return
    if (last.team !== this.team || last.epoch !== current.epoch || !isSameOrNextCommittee(last, current))
      throw invalidRecord(`Block ${last.position} names seats that are not the committee's.`)
    const signers = Object.keys(certificate).filter((seat) => isSignedBy(last, seat, certificate[seat]))
    if (!isQuorum(current, last, (seat) => signers.includes(seat)))
      throw invalidRecord(`The certificate of block ${last.position} is short of a majority.`)
  }

  #checkRecovery(header: Header, certificate: Certificate): void {
    const signer = recoverySeat(this.recoveryKey)
    const isWellFormed = header.team === this.team && header.committee === 0 && header.seats.length === 1
    if (!isWellFormed || !isSignedBy(header, signer, certificate[signer]))
      throw invalidRecord(`The recovery key has not signed epoch ${header.epoch}.`)
  }

  #headerAt(index: number): Header {
    const proof = this.proofs.at(index)
    if (!proof) throw invalidRecord("The team's first block is missing.")
    return proof.headers[0]
  }
}
