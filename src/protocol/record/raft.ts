// Raft, as Ongaro's thesis gives it, with no I/O and no clock. Messages and the time go in, and `ready` gives the
// writes and messages that follow. Section numbers are those of the thesis.
//
// It differs in two ways. A seat answers an append with its signature, and a majority of those is a certificate, which
// stands in for the commit index. And it holds only the blocks that have no certificate yet, called the tail. Certified
// blocks can be checked by anyone, so a seat that lags fetches them, or a snapshot, from any member, and calls `advance`.
import type { SigningKey } from '../ed25519.js'
import { type Block, blockAfter, type Content, type Header, hashOf, needsState, type Seat } from './block.js'
import { type Certificate, isQuorum, isSignedBy, signHeader } from './certificate.js'
import type { MessageOf, RaftMessage } from './raft-messages.js'

export const HEARTBEAT_MS = 500
/** A seat that hears no leader stands for election after this long, and up to half as long again. */
export const ELECTION_MS = 2000
/** The same when the link to the leader has closed, or an election has had no winner. */
const RETRY_MS = 400

/** What a seat must not forget. */
export interface HardState {
  term: number
  vote: Seat | null
}

export interface Certified {
  header: Header
  certificate: Certificate
}

export interface RaftOptions {
  key: SigningKey
  seat: Seat
  hardState: HardState
  head: Certified
  tail: Block[]
  /** Steady milliseconds. */
  now(): number
  /** The time for a new block. */
  time(): number
  /** From 0 up to 1. */
  random(): number
}

export interface Ready {
  /** To be flushed, after which the caller calls `flushed`. A block replaces the one at its position. */
  write?: HardState & { blocks: Block[] }
  /** They can be sent at once: one that must wait for a flush is held back until then. */
  messages: { to: Seat; message: RaftMessage }[]
}

/** What a leader knows of another seat. */
interface Progress {
  sent: number
  held: number
  /** The position of the last certificate, and the last round, that it was sent. */
  toldHead: number
  toldRound: number
  answeredRound: number
  heardAt: number
}

export class Raft {
  readonly seat: Seat
  role: 'follower' | 'preCandidate' | 'candidate' | 'leader' = 'follower'
  term: number
  tail: Block[]
  /** When `tick` next has something to do. */
  dueAt = 0
  readonly #options: RaftOptions
  #vote: Seat | null
  #head: Certified
  #messages: Ready['messages'] = []
  #write: Ready['write']
  /** For each write that is not yet flushed, oldest first, what must wait for it. */
  readonly #unflushed: (() => void)[][] = []

  // As a follower or a candidate.
  #leader: { seat: Seat; heardAt: number; round: number; isAhead: boolean } | undefined
  #votes = new Set<Seat>()

  // As a leader.
  #progress = new Map<Seat, Progress>()
  /** By position. */
  #signatures = new Map<number, Certificate>()
  #round = 0
  #reads: { round: number; answer(): void }[] = []
  #handOver: { to: Seat; until: number } | undefined

  constructor(options: RaftOptions) {
    this.#options = options
    this.seat = options.seat
    this.term = options.hardState.term
    this.#vote = options.hardState.vote
    this.#head = options.head
    this.tail = options.tail
    this.#follow(this.last.term)
    // Pre-votes disturb no leader, so a seat that has just started need not wait long for one.
    this.#waitAtLeast(this.#hasQuorum((seat) => seat === this.seat) ? 0 : RETRY_MS)
  }

  get last(): Header {
    return this.tail.at(-1)?.header ?? this.#head.header
  }

  /** The newest seats count as soon as they are in the log, and the old ones until that change is certified (4.1). */
  get seats(): Seat[] {
    return [...new Set([...this.#head.header.seats, ...this.last.seats])]
  }

  get canPropose(): boolean {
    return this.role === 'leader' && !this.#handOver
  }

  /** Undefined for a block that is older than the head, or that is not here. */
  headerAt(position: number): Header | undefined {
    const { header } = this.#head
    return position === header.position ? header : this.tail[position - header.position - 1]?.header
  }

  tick(): void {
    const now = this.#options.now()
    if (now < this.dueAt) return
    if (this.role !== 'leader') this.#campaign('preVote')
    // A leader that no majority answers steps down, so that members look for another (6.2).
    else if (!this.#hasQuorum((seat) => this.#isAlive(seat))) this.#follow(this.term)
    else {
      if (now >= (this.#handOver?.until ?? Infinity)) this.#handOver = undefined
      this.#round++
      this.dueAt = now + HEARTBEAT_MS
    }
  }

  /** The link to a seat has closed. If that was the leader, there is no need to wait out the timeout. */
  lose(seat: Seat): void {
    if (this.#leader?.seat !== seat) return
    this.#leader = undefined
    this.dueAt = this.#options.now() + RETRY_MS * this.#options.random()
  }

  /** The caller has checked the block of an append, and has called `advance` with its certificate if it could. */
  step(from: Seat, message: RaftMessage): void {
    // The sender may hold a seat in a block that has not come here yet (4.1). That is no reason to leave a working leader.
    if (!this.seats.includes(from) && this.#leader?.seat !== from && this.#hasLeader()) return
    if (message.type === 'requestVote') return void this.#onRequestVote(from, message)
    const isProspective = message.type === 'vote' && message.isPreVote && message.isGranted
    if (message.term > this.term && !isProspective) this.#follow(message.term)
    if (message.type === 'vote') this.#onVote(from, message)
    else if (message.type === 'append') this.#onAppend(from, message)
    else if (message.term < this.term) return
    else if (message.type === 'appended') this.#onAppended(from, message)
    else if (this.#leader?.seat === from) this.#campaign('handOver')
  }

  /**
   * For a leader. Content other than a body needs an empty tail. Then the leader has committed in its term, and no
   * other change of seats is under way, which is what makes a change of one seat safe (4.1, and the erratum of 2015).
   */
  propose(content: Content): Block {
    const block = blockAfter(this.last, this.term, this.#options.time(), content)
    this.tail.push(block)
    this.#save(block)
    this.#afterFlush(() => this.#collect(this.seat, block.header, this.#signatureOn(block.header)))
    return block
  }

  /** For a leader. Calls back with a position that no acknowledged write is past, unless it has stopped leading (6.4). */
  read(answer: (position: number) => void): void {
    const firstOfTerm = this.tail.find(({ header }) => header.term === this.term)
    const { position } = (this.#head.header.term < this.term && firstOfTerm?.header) || this.#head.header
    this.#reads.push({ round: ++this.#round, answer: () => answer(position) })
    this.#answerReads()
  }

  /** For a leader. Stops proposing, and lets the most advanced of these seats take over (3.10). False if none is alive. */
  handOver(candidates: Seat[]): boolean {
    const [to] = candidates
      .filter((seat) => seat !== this.seat && this.last.seats.includes(seat) && this.#isAlive(seat))
      .sort((a, b) => this.#progressOf(b).held - this.#progressOf(a).held)
    if (!to) return false
    this.#handOver = { to, until: this.#options.now() + ELECTION_MS }
    this.#round++
    return true
  }

  /** For a leader. The newest block that a majority has signed, which the caller applies and passes to `advance`. */
  certifiable(): Certified | undefined {
    for (const { header } of this.tail.toReversed()) {
      const certificate = this.#signatures.get(header.position)
      if (certificate && this.#hasQuorum((seat) => seat in certificate)) return { header, certificate }
    }
    return undefined
  }

  /** A later block is certified. A tail that does not hold it has lost, and is dropped. */
  advance(head: Certified): void {
    const { header } = head
    const isHeld = this.#holds(header.position, hashOf(header))
    this.tail = isHeld ? this.tail.slice(header.position - this.#head.header.position) : []
    this.#head = head
    for (const position of this.#signatures.keys())
      if (position <= header.position) this.#signatures.delete(position)
    const isUnseated = this.role !== 'follower' && !this.seats.includes(this.seat)
    if (header.term > this.term || isUnseated) this.#follow(header.term)
    if (this.#leader?.isAhead) this.#refuseAppend(this.#leader.seat, this.#leader.round)
  }

  ready(): Ready {
    if (this.role === 'leader') for (const seat of this.seats) if (seat !== this.seat) this.#replicate(seat)
    const ready = { write: this.#write, messages: this.#messages }
    this.#write = undefined
    this.#messages = []
    return ready
  }

  /** The oldest write that `ready` gave is on disk. */
  flushed(): void {
    for (const action of this.#unflushed.shift() ?? []) action()
  }

  // Elections (3.4), with pre-votes (9.6).

  #follow(term: number): void {
    if (term > this.term) this.#enterTerm(term, null)
    this.role = 'follower'
    this.#leader = this.#handOver = undefined
    this.#progress.clear()
    this.#signatures.clear()
    this.#reads = []
    this.#waitAtLeast(ELECTION_MS)
  }

  #campaign(kind: MessageOf<'requestVote'>['kind']): void {
    this.#follow(this.term)
    if (!this.seats.includes(this.seat)) return
    const isPreVote = kind === 'preVote'
    const term = this.term + 1
    this.role = isPreVote ? 'preCandidate' : 'candidate'
    this.#votes = new Set()
    if (isPreVote) this.#waitAtLeast(RETRY_MS)
    else this.#enterTerm(term, this.seat)
    this.#afterFlush(() => {
      const { term: lastTerm, position: lastPosition } = this.last
      for (const seat of this.seats)
        if (seat !== this.seat) this.#send(seat, { type: 'requestVote', term, kind, lastTerm, lastPosition })
      this.#onVote(this.seat, { type: 'vote', term, isPreVote, isGranted: true })
    })
  }

  #onRequestVote(from: Seat, { term, kind, lastTerm, lastPosition }: MessageOf<'requestVote'>): void {
    // A seat that is cut off from a working leader must not depose it (4.2.3).
    if (this.#hasLeader() && kind !== 'handOver') return
    const isPreVote = kind === 'preVote'
    if (!isPreVote && term > this.term) this.#follow(term)
    const isUpToDate = (lastTerm - this.last.term || lastPosition - this.last.position) >= 0
    const isFree = isPreVote ? term > this.term : term === this.term && (this.#vote ?? from) === from
    const isGranted = isUpToDate && isFree
    if (isGranted && !isPreVote) {
      this.#enterTerm(term, from)
      this.#waitAtLeast(ELECTION_MS)
    }
    const answer = { type: 'vote', term: isGranted ? term : this.term, isPreVote, isGranted } as const
    this.#afterFlush(() => this.#send(from, answer))
  }

  #onVote(from: Seat, { term, isPreVote, isGranted }: MessageOf<'vote'>): void {
    const isAwaited = isPreVote
      ? this.role === 'preCandidate' && term === this.term + 1
      : this.role === 'candidate' && term === this.term
    if (!isAwaited) return
    // Two candidates have split the vote, or this one's log is behind.
    if (!isGranted) return void this.#waitAtLeast(RETRY_MS)
    this.#votes.add(from)
    if (!this.#hasQuorum((seat) => this.#votes.has(seat))) return
    if (isPreVote) return void this.#campaign('vote')
    this.role = 'leader'
    this.dueAt = this.#options.now() + HEARTBEAT_MS
    // Blocks of older terms get no signatures, so only a block of this term can commit them (3.6.2).
    this.propose({})
  }

  // Replication (3.5).

  #replicate(to: Seat): void {
    const progress = this.#progressOf(to)
    const { header, certificate } = this.#head
    const head = { position: header.position, hash: hashOf(header), certificate }
    const send = (last: Header, block?: Block): void => {
      const place = { position: last.position, hash: hashOf(last) }
      this.#send(to, { type: 'append', term: this.term, round: this.#round, head, last: place, block })
      Object.assign(progress, { sent: last.position, toldHead: head.position, toldRound: this.#round })
    }
    for (const block of this.tail) if (block.header.position > progress.sent) send(block.header, block)
    if (progress.toldHead < head.position || progress.toldRound < this.#round) send(this.last)
  }

  #onAppend(from: Seat, { term, round, last, block }: MessageOf<'append'>): void {
    // The answer bears the newer term, in which the sender may lead again, and count its rounds afresh.
    if (term < this.term) return void this.#refuseAppend(from, 0)
    const isNews = block || this.#leader?.round !== round || this.#leader.isAhead
    this.#follow(term)
    if (block) this.#take(block)
    const isAhead = !this.#holds(last.position, last.hash)
    this.#leader = { seat: from, heardAt: this.#options.now(), round, isAhead }
    if (isAhead) return void this.#refuseAppend(from, round)
    if (!isNews) return
    const header = this.headerAt(last.position)
    this.#afterFlush(() => {
      const signature = header && this.#signatureOn(header)
      this.#send(from, { type: 'appended', term, round, isHeld: true, position: last.position, signature })
    })
  }

  #take(block: Block): void {
    const { header } = block
    const previous = this.headerAt(header.position - 1)
    if (!previous || hashOf(previous) !== header.previous || this.#holds(header.position, hashOf(header)))
      return
    if (needsState(header, previous) && previous !== this.#head.header) return
    this.tail = [...this.tail.filter((held) => held.header.position < header.position), block]
    this.#save(block)
  }

  #refuseAppend(to: Seat, round: number): void {
    const { position } = this.#head.header
    this.#send(to, { type: 'appended', term: this.term, round, isHeld: false, position })
  }

  #onAppended(from: Seat, { round, isHeld, position, signature }: MessageOf<'appended'>): void {
    if (this.role !== 'leader' || !this.seats.includes(from)) return
    const progress = this.#progressOf(from)
    progress.heardAt = this.#options.now()
    progress.answeredRound = Math.max(progress.answeredRound, round)
    this.#answerReads()
    // Once it has every certified block, the tail is sent again.
    if (!isHeld && position >= this.#head.header.position) progress.sent = Math.min(progress.sent, position)
    if (!isHeld) return
    progress.held = Math.max(progress.held, position)
    const header = position > this.#head.header.position && this.headerAt(position)
    if (header && isSignedBy(header, from, signature)) this.#collect(from, header, signature)
    if (this.#handOver?.to === from && position === this.last.position)
      this.#send(from, { type: 'timeoutNow', term: this.term })
  }

  /** Call it only once the block is on disk. A seat that has moved on to another term may already have voted against it. */
  #signatureOn(header: Header): string | undefined {
    const isCurrent = header.term === this.term && header.position > this.#head.header.position
    return isCurrent ? signHeader(this.#options.key, header, this.seat) : undefined
  }

  #collect(seat: Seat, { position }: Header, signature: string | undefined): void {
    if (signature && this.role === 'leader')
      this.#signatures.set(position, { ...this.#signatures.get(position), [seat]: signature })
  }

  #answerReads(): void {
    const isConfirmed = (round: number): boolean =>
      this.#hasQuorum((seat) => seat === this.seat || this.#progressOf(seat).answeredRound >= round)
    while (this.#reads[0] && isConfirmed(this.#reads[0].round)) this.#reads.shift()?.answer()
  }

  // Bookkeeping.

  /** Every leader's log holds the certified blocks, so one that is older than the head need not be compared. */
  #holds(position: number, hash: string): boolean {
    const header = this.headerAt(position)
    return header ? hashOf(header) === hash : position < this.#head.header.position
  }

  #hasQuorum(agrees: (seat: Seat) => boolean): boolean {
    return isQuorum(this.#head.header, this.last, agrees)
  }

  #hasLeader(): boolean {
    return this.role === 'leader' || this.#options.now() - (this.#leader?.heardAt ?? -Infinity) < ELECTION_MS
  }

  #isAlive(seat: Seat): boolean {
    return seat === this.seat || this.#options.now() - this.#progressOf(seat).heardAt < ELECTION_MS
  }

  #progressOf(seat: Seat): Progress {
    const progress = this.#progress.get(seat) ?? {
      sent: 0,
      held: 0,
      toldHead: -1,
      toldRound: -1,
      answeredRound: -1,
      heardAt: this.#options.now(),
    }
    this.#progress.set(seat, progress)
    return progress
  }

  #waitAtLeast(ms: number): void {
    this.dueAt = this.#options.now() + ms * (1 + this.#options.random() / 2)
  }

  #enterTerm(term: number, vote: Seat | null): void {
    this.term = term
    this.#vote = vote
    this.#save()
  }

  #save(...blocks: Block[]): void {
    if (!this.#write) this.#unflushed.push([])
    this.#write = { term: this.term, vote: this.#vote, blocks: [...(this.#write?.blocks ?? []), ...blocks] }
  }

  /** Runs once all that has been saved so far is on disk. */
  #afterFlush(action: () => void): void {
    const waiting = this.#unflushed.at(-1)
    if (waiting) waiting.push(action)
    else action()
  }

  #send(to: Seat, message: RaftMessage): void {
    this.#messages.push({ to, message })
  }
}
