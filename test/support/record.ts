// Blocks, certificates and Raft's seats with no node around them. A seat is named by a letter, which gives its key.
import { blockAfter, hashOf } from '../../src/protocol/record/block.js'
import { signHeader } from '../../src/protocol/record/certificate.js'
import { ELECTION_MS, HEARTBEAT_MS, Raft } from '../../src/protocol/record/raft.js'
import { firstRun } from '../../src/protocol/team/origins.js'
import { keyOf } from './fixtures.js'

const KEYS = Object.fromEntries([...'abcdefg', 'recovery'].map((name) => [name, keyOf(name)]))

export const keyFor = (name) => KEYS[name]
export const seatOf = (name) => `${KEYS[name].identity.publicKey}.${'1'.repeat(16)}`
export const seatsOf = (names) => [...names].map(seatOf)
export const nameOf = (seat) =>
  Object.keys(KEYS).find((name) => seat.startsWith(KEYS[name].identity.publicKey))

/** The first run of a team that `a` has founded. */
export const FOUNDING = firstRun(KEYS.a, {
  name: 'acme',
  handle: 'a',
  capabilities: [],
  seat: seatOf('a'),
  recoveryKey: KEYS.recovery.identity.publicKey,
  time: 0,
})
export const FIRST = FOUNDING.blocks[0].header

export const after = (header, content = {}) => blockAfter(header, header.term, header.time, content)

export function certify(header, names) {
  return Object.fromEntries(
    [...names].map((name) => [seatOf(name), signHeader(KEYS[name], header, seatOf(name))]),
  )
}

/** Seats that pass messages only when they are told to. `names` are those that hold seats at first. */
export class Committee {
  now = 0
  /** Every message that has been sent, whether or not it arrived. */
  sent = []
  /** The names of those whose writes are not flushed until they are taken out again. */
  slowDisks = new Set()
  #seats = new Map()

  constructor(names, standbys = '') {
    const head = { header: { ...FIRST, seats: seatsOf(names) }, certificate: {} }
    for (const name of names + standbys) {
      this.#seats.set(name, { head, hardState: { term: 0, vote: null }, tail: [], certified: [] })
      this.restart(name)
    }
  }

  raft(name) {
    return this.#seats.get(name).raft
  }

  /** The bodies of the blocks that have one: those that are certified here, and those of the tail. */
  certified(name) {
    return this.#seats.get(name).certified.flatMap(({ body }) => body || [])
  }

  tail(name) {
    return this.raft(name).tail.flatMap(({ body }) => body || [])
  }

  seatsAt(name) {
    return this.#seats.get(name).head.header.seats.map(nameOf).join('')
  }

  /** It keeps only what it has flushed, and what is certified. */
  restart(name) {
    const seat = this.#seats.get(name)
    const { head, hardState } = seat
    const tail = seat.tail.filter(({ header }) => header.position > head.header.position)
    const clocks = { now: () => this.now, time: () => this.now, random: () => 0 }
    seat.raft = new Raft({ key: KEYS[name], seat: seatOf(name), hardState, head, tail, ...clocks })
    seat.unflushed = []
  }

  /** Passes messages among these seats until none is left. The others' are lost, and so are those that `passes` refuses. */
  run(names, passes = () => true) {
    for (let isBusy = true; isBusy; ) {
      isBusy = false
      for (const from of names) {
        const messages = this.#work(from)
        isBusy ||= messages !== undefined
        for (const { to, message } of messages ?? []) {
          this.sent.push({ from, to: nameOf(to), ...message })
          if (names.includes(nameOf(to)) && passes(message)) this.deliver(from, nameOf(to), message)
        }
      }
    }
  }

  deliver(from, to, message) {
    const header = message.type === 'append' && this.raft(to).headerAt(message.head.position)
    if (header && hashOf(header) === message.head.hash)
      this.#advance(to, { header, certificate: message.head.certificate })
    this.raft(to).step(seatOf(from), message)
  }

  /** Lets the first of these time out, and ask the rest for their votes. It sends no block yet. Gives whether it leads. */
  elect(names) {
    const raft = this.raft(names[0])
    // The first try may only teach it the term.
    for (let tries = 0; tries < 2 && raft.role !== 'leader'; tries++) {
      this.now += 2 * ELECTION_MS
      raft.tick()
      this.run(names, ({ type }) => type !== 'append')
    }
    return raft.role === 'leader'
  }

  /** One heartbeat of the first of these, and all that follows from it among them. */
  beat(names, passes) {
    this.now += HEARTBEAT_MS
    this.raft(names[0]).tick()
    this.run(names, passes)
  }

  /** Undefined if it had nothing to do. */
  #work(name) {
    const seat = this.#seats.get(name)
    const certified = seat.raft.certifiable()
    if (certified) this.#advance(name, certified)
    const { write, messages } = seat.raft.ready()
    if (write) seat.unflushed.push(write)
    const flushed = this.slowDisks.has(name) ? [] : seat.unflushed.splice(0)
    for (const { blocks, ...hardState } of flushed) {
      seat.hardState = hardState
      for (const block of blocks)
        seat.tail = [...seat.tail.filter(({ header }) => header.position < block.header.position), block]
      seat.raft.flushed()
    }
    return flushed.length + messages.length > 0 ? messages : undefined
  }

  #advance(name, head) {
    const seat = this.#seats.get(name)
    if (head.header.position <= seat.head.header.position) return
    seat.certified.push(...seat.raft.tail.filter(({ header }) => header.position <= head.header.position))
    seat.head = head
    seat.raft.advance(head)
  }
}
