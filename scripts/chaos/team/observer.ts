// Watches a team's links and disks from outside, and checks Raft's invariants at the moment at which one would break.
// Most breaches do harm only if a crash follows at once, so this finds them long before an agent could.
import { LINK_PROTOCOL } from '../../../dist/features/team/links.js'
import type { Message, RaftEnvelope } from '../../../dist/features/team/messages.js'
import type { Facts } from '../../../dist/features/team/record/storage.js'
import { type Block, type Header, hashOf, keyOfSeat, type Seat } from '../../../dist/protocol/record/block.js'
import { type Certificate, isSignedBy, type Proof } from '../../../dist/protocol/record/certificate.js'
import type { MessageOf } from '../../../dist/protocol/record/raft-messages.js'
import { unsealed } from '../../../dist/store/database.js'
import { numberKey } from '../../../dist/store/records.js'
import { TABLE, textKey } from '../../../dist/store/tables.js'
import type { Changes, Disk } from '../../simulator/disk.js'
import type { SentFrame } from '../../simulator/internet.js'
import type { Machine } from '../../simulator/machine.js'
import type { Simulation } from '../../simulator/simulation.js'
import type { Counts } from '../report.js'

function durable<Value>(disk: Disk, table: keyof typeof TABLE, name: string): Value | undefined {
  const key = TABLE[table] + textKey(name)
  const stored = disk.durable(key)
  return stored && JSON.parse(unsealed(key, stored) as string)
}

function factOn<Name extends keyof Facts>({ disk }: Machine, name: Name): Facts[Name] | undefined {
  return durable(disk, 'teamFacts', name)
}

function headerOn({ disk }: Machine, position: number): Header | undefined {
  return durable<Block>(disk, 'teamBlocks', numberKey(position))?.header
}

/** The seat that its present store would hold. */
export function seatOf(machine: Machine): Seat {
  return `${machine.key?.identity.publicKey}.${factOn(machine, 'store')?.id}`
}

export class Observer {
  /** The hashes of the certified blocks, by position. */
  readonly #certified: string[] = []
  /** Every block that has been sent to a seat or written, by its hash. */
  readonly #blocks = new Map<string, Block>()
  /** By term. */
  readonly #leaders = new Map<number, Seat>()
  readonly #checked = new Set<string>()
  readonly #machines: Machine[]
  readonly #fail: (check: string, message: string) => void

  constructor({ machines, internet }: Simulation, fail: (check: string, message: string) => void) {
    this.#machines = machines
    this.#fail = fail
    internet.onFrame = (frame): void => this.#onFrame(frame)
    for (const { disk } of machines) this.watch(disk)
  }

  /** The certified blocks, from the first on. */
  get record(): Block[] {
    return this.#certified.map((hash) => this.#blocks.get(hash) as Block)
  }

  get counts(): Counts {
    const headers = this.record.map(({ header }) => header)
    return {
      blocks: headers.length,
      snapshots: headers.filter(({ state }) => state).length,
      leaders: this.#leaders.size,
      'changes of seats': headers.at(-1)?.committee ?? 0,
    }
  }

  /** For a disk that takes the place of another. */
  watch(disk: Disk): void {
    disk.onWrite = (changes): void => this.#onWrite(changes, disk)
  }

  #onWrite(changes: Changes, disk: Disk): void {
    const written = <Value>(table: string): [name: string, value: Value][] =>
      changes
        .filter(([key, stored]) => stored && key.startsWith(table))
        .map(([key, stored]) => [
          key.slice(table.length),
          JSON.parse(unsealed(key, stored as string) as string),
        ])
    const blocks = new Map(written<Block>(TABLE.teamBlocks))
    for (const block of blocks.values()) this.#blocks.set(hashOf(block.header), block)
    for (const [name, certificate] of written<Certificate>(TABLE.teamCertificates)) {
      const position = Buffer.from(name, 'hex').toString()
      const block = blocks.get(name) ?? durable<Block>(disk, 'teamBlocks', position)
      if (block) this.#onCertificate(block.header, certificate)
      else
        this.#fail(
          'certifiedIsKept',
          `A disk has the certificate of block ${Number(position)} without the block.`,
        )
    }
    for (const [, proof] of written<Proof>(TABLE.teamCommittees)) this.#onNewCommittee(proof)
  }

  #onFrame({ from, to, protocol, data }: SentFrame): void {
    if (protocol !== LINK_PROTOCOL.id || !data.includes('"raft"')) return
    const machineOf = (peerId: string): Machine =>
      this.#machines.find(({ key }) => key?.identity.peerId === peerId) as Machine
    for (const message of JSON.parse(data.toString()) as Message[])
      if (message.type === 'raft') this.#onRaft(machineOf(from), machineOf(to), message)
  }

  #onRaft(sender: Machine, receiver: Machine, { store, message }: RaftEnvelope): void {
    const seat = `${sender.key?.identity.publicKey}.${store}`
    if (message.type === 'append') this.#onAppend(seat, message)
    else if (message.type === 'appended' && message.signature) this.#onSignature(sender, seat, message)
    else if (message.type === 'requestVote' && message.kind !== 'preVote')
      this.#onVote(sender, sender, message.term)
    else if (message.type === 'vote' && message.isGranted && !message.isPreVote)
      this.#onVote(sender, receiver, message.term)
  }

  #onVote(voter: Machine, candidate: Machine, term: number): void {
    const saved = factOn(voter, 'hardState') ?? { term: 0, vote: null }
    const isForCandidate = keyOfSeat(saved.vote ?? '') === candidate.key?.identity.publicKey
    if (saved.term < term || (saved.term === term && !isForCandidate))
      this.#fail(
        'voteIsDurable',
        `${voter.name} voted for ${candidate.name} in term ${term}, and could forget that.`,
      )
  }

  #onAppend(leader: Seat, { term, head, block }: MessageOf<'append'>): void {
    if ((this.#leaders.get(term) ?? leader) !== leader)
      this.#fail('oneLeader', `Term ${term} has two leaders.`)
    this.#leaders.set(term, leader)
    const certified = this.#blocks.get(head.hash)?.header
    if (certified) this.#onCertificate(certified, head.certificate)
    if (!block) return
    this.#blocks.set(hashOf(block.header), block)
    if (!certified) return
    const [before, after] = [certified.seats, block.header.seats]
    const changed = [...before, ...after].filter((seat) => before.includes(seat) !== after.includes(seat))
    if (changed.length > 1 || block.header.committee > certified.committee + 1)
      this.#fail(
        'oneChangeAtATime',
        `Block ${block.header.position} is two changes of seats from the certified one.`,
      )
  }

  #onSignature(signer: Machine, seat: Seat, { position, term, signature }: MessageOf<'appended'>): void {
    const header = headerOn(signer, position)
    const ownTerm = Math.max(term, factOn(signer, 'hardState')?.term ?? 0)
    if (!header || !this.#isSigned(header, seat, signature))
      this.#fail('signedIsDurable', `${signer.name} signed block ${position}, which is not on its disk.`)
    else if (header.term !== ownTerm)
      this.#fail(
        'signedInOwnTerm',
        `In term ${ownTerm}, ${signer.name} signed block ${position} of term ${header.term}.`,
      )
  }

  #onCertificate(header: Header, certificate: Certificate): void {
    const name = `${hashOf(header)} ${Object.keys(certificate)}`
    if (this.#checked.has(name)) return
    this.#checked.add(name)
    this.#demandMajority(header, certificate, header.seats)
    // A leader's own signature is first seen here.
    for (const signer of this.#machines.filter((machine) => seatOf(machine) in certificate)) {
      const held = headerOn(signer, header.position)
      const isKept = held
        ? hashOf(held) === hashOf(header)
        : (factOn(signer, 'snapshot')?.position ?? Infinity) > header.position
      if (!isKept)
        this.#fail(
          'signedIsDurable',
          `${signer.name} signed block ${header.position}, which is not on its disk.`,
        )
    }
    for (const each of this.#ancestry(header)) {
      const known = this.#certified[each.position]
      if (known && known !== hashOf(each))
        this.#fail('noConflict', `Two different blocks are certified at position ${each.position}.`)
      if (known) break
      this.#certified[each.position] = hashOf(each)
    }
  }

  #onNewCommittee({ headers: [header], certificate }: Proof): void {
    for (const earlier of this.#ancestry(header))
      if (earlier.committee < header.committee)
        return void this.#demandMajority(header, certificate, earlier.seats)
  }

  #demandMajority(header: Header, certificate: Certificate, seats: Seat[]): void {
    const signers = seats.filter((seat) => this.#isSigned(header, seat, certificate[seat]))
    if (2 * signers.length <= seats.length)
      this.#fail(
        'majoritySigned',
        `Block ${header.position} is certified by ${signers.length} of ${seats.length} seats.`,
      )
  }

  /** Each signature is seen many times, and checked once. */
  #isSigned(header: Header, seat: Seat, signature: string | undefined): boolean {
    const name = `${hashOf(header)} ${seat} ${signature}`
    if (!this.#checked.has(name) && isSignedBy(header, seat, signature)) this.#checked.add(name)
    return this.#checked.has(name)
  }

  /** This header, and then those before it. */
  *#ancestry(header: Header): Generator<Header> {
    for (let each: Header | undefined = header; each; each = this.#blocks.get(each.previous)?.header)
      yield each
  }
}
