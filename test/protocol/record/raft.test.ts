// Section and figure numbers are those of Ongaro's thesis.
import { describe, expect, it } from 'vitest'
import { ELECTION_MS, HEARTBEAT_MS } from '../../../src/protocol/record/raft.js'
import { Committee, seatsOf } from '../../support/record.js'

/** The first leads, and all have its first block. */
function led(names, standbys) {
  const seats = new Committee(names, standbys)
  seats.elect(names)
  seats.beat(names)
  return seats
}

const signaturesOf = (seats, name) => seats.sent.filter(({ from, signature }) => from === name && signature)

describe('elections (3.4)', () => {
  it('need a majority', () => {
    const seats = new Committee('abcde')
    expect(seats.elect('ab')).toBe(false)
    expect(seats.elect('abc')).toBe(true)
  })

  it('give one vote in a term, even across a restart', () => {
    const seats = new Committee('abc')
    seats.elect('ab')
    seats.restart('b')
    seats.deliver('c', 'b', { type: 'requestVote', kind: 'vote', term: 1, lastTerm: 0, lastPosition: 0 })
    seats.run('b')
    expect(seats.sent.at(-1)).toMatchObject({ from: 'b', to: 'c', type: 'vote', isGranted: false })
  })

  it('hold a vote back until it is flushed', () => {
    const seats = new Committee('abc')
    seats.slowDisks.add('b')
    expect(seats.elect('ab')).toBe(false)
    expect(seats.sent.filter(({ type, isPreVote }) => type === 'vote' && !isPreVote)).toEqual([])
  })

  it('are lost by a seat that lacks a committed block (3.6.1)', () => {
    const seats = led('abc')
    seats.raft('a').propose({ body: 'x' })
    seats.run('ab')
    expect(seats.elect('cb')).toBe(false)
    expect(seats.elect('bc')).toBe(true)
  })
})

describe('replication (3.5)', () => {
  it('certifies a block once a majority has flushed it, with or without the leader (10.2.1)', () => {
    const seats = led('abc')
    seats.slowDisks = new Set('ab')
    seats.raft('a').propose({ body: 'x' })
    seats.run('abc')
    expect(seats.certified('a')).toEqual([])
    seats.slowDisks.delete('b')
    seats.run('abc')
    expect([...'abc'].map((name) => seats.certified(name))).toEqual([['x'], ['x'], ['x']])
  })

  it('replaces a tail that has lost', () => {
    const seats = led('abc')
    seats.raft('a').propose({ body: 'lost' })
    seats.run('a')
    seats.elect('bc')
    seats.raft('b').propose({ body: 'kept' })
    seats.beat('ba')
    expect([seats.certified('a'), seats.tail('a')]).toEqual([['kept'], []])
  })

  it('gives no signature if the term has moved on during the flush', () => {
    const seats = led('abc')
    const before = signaturesOf(seats, 'b').length
    seats.slowDisks.add('b')
    seats.raft('a').propose({ body: 'x' })
    seats.run('ab')
    seats.deliver('c', 'b', { type: 'requestVote', kind: 'handOver', term: 2, lastTerm: 1, lastPosition: 2 })
    seats.slowDisks.clear()
    seats.run('ab')
    expect(signaturesOf(seats, 'b')).toHaveLength(before)
  })
})

describe('figure 3.7', () => {
  /** Up to (c), where a majority holds the block `old`, but its leader has put nothing of its own term there. */
  function upToC() {
    const seats = led('abcde')
    seats.raft('a').propose({ body: 'old' })
    seats.run('ab')
    expect(seats.elect('ecd')).toBe(true)
    seats.raft('e').propose({ body: 'rival' })
    seats.run('e')
    for (const name of 'ae') seats.restart(name)
    expect(seats.elect('abc')).toBe(true)
    let appends = 0
    seats.beat(
      'abc',
      ({ type, block }) => type !== 'append' || (block ? block.body === 'old' : ++appends <= 2),
    )
    expect([...'abc'].map((name) => seats.tail(name))).toEqual([['old'], ['old'], ['old']])
    return seats
  }

  it('(d) does not commit a block of an older term by counting its copies', () => {
    const seats = upToC()
    expect(seats.certified('a')).toEqual([])
    expect(seats.elect('ebcd')).toBe(true)
    seats.beat('ebcd')
    expect(seats.certified('b')).toEqual(['rival'])
  })

  it('(e) commits it beneath a block of the leader’s own term', () => {
    const seats = upToC()
    seats.beat('abc')
    expect(seats.certified('a')).toEqual(['old'])
    expect(seats.elect('ebcd')).toBe(false)
  })
})

describe('a working leader', () => {
  it('is not disturbed by a seat that comes back from a partition (9.6)', () => {
    const seats = led('abc')
    for (let beats = 0; beats < 20; beats++) {
      seats.beat('ab')
      seats.raft('c').tick()
      seats.run('c')
    }
    expect(seats.raft('c')).toMatchObject({ role: 'preCandidate', term: 1 })
    seats.now += HEARTBEAT_MS
    seats.raft('c').tick()
    seats.run('cab')
    seats.beat('abc')
    expect([...'ac'].map((name) => seats.raft(name))).toMatchObject([
      { role: 'leader', term: 1 },
      { role: 'follower' },
    ])
  })

  it('is not deposed by a request for votes (4.2.3)', () => {
    const seats = led('abc')
    for (const name of 'ab')
      seats.deliver('c', name, { type: 'requestVote', kind: 'vote', term: 9, lastTerm: 8, lastPosition: 99 })
    expect([seats.raft('a').term, seats.raft('b').term]).toEqual([1, 1])
  })

  it('is not deposed by anything that comes from a standby', () => {
    const seats = led('abc', 'd')
    const { head, last } = seats.sent.findLast(({ type }) => type === 'append')
    for (const name of 'ab') {
      seats.deliver('d', name, {
        type: 'requestVote',
        kind: 'handOver',
        term: 9,
        lastTerm: 8,
        lastPosition: 99,
      })
      seats.deliver('d', name, { type: 'append', term: 9, round: 1, head, last })
    }
    expect([seats.raft('a').term, seats.raft('b').term]).toEqual([1, 1])
  })

  it('steps down once no majority answers (6.2)', () => {
    const seats = led('abc')
    for (let ms = 0; ms < 2 * ELECTION_MS; ms += HEARTBEAT_MS) seats.beat('ab')
    expect(seats.raft('a').role).toBe('leader')
    for (let ms = 0; ms < ELECTION_MS; ms += HEARTBEAT_MS) seats.beat('a')
    expect(seats.raft('a').role).toBe('follower')
  })
})

describe('a hand-over (3.10)', () => {
  it('brings the successor up to date, and needs no timeout', () => {
    const seats = led('abc')
    seats.raft('a').propose({ body: 'x' })
    seats.run('a')
    const { now } = seats
    expect(seats.raft('a').handOver(seatsOf('b'))).toBe(true)
    expect(seats.raft('a').canPropose).toBe(false)
    seats.run('abc')
    expect(seats.raft('b')).toMatchObject({ role: 'leader', term: 2 })
    expect([seats.certified('b'), seats.now]).toEqual([['x'], now])
  })

  it('is given up if the successor does not answer', () => {
    const seats = led('abc')
    seats.raft('a').handOver(seatsOf('b'))
    for (let ms = 0; ms < ELECTION_MS; ms += HEARTBEAT_MS) seats.beat('ac')
    expect(seats.raft('a').canPropose).toBe(true)
    expect(seats.raft('a').handOver(seatsOf('b'))).toBe(false)
  })
})

describe('a read (6.4)', () => {
  it('is answered once a majority has confirmed the leader after it was asked', () => {
    const [seats, answers] = [led('abc'), []]
    seats.raft('a').read((position) => answers.push(position))
    seats.run('a')
    expect(answers).toEqual([])
    seats.beat('ab')
    expect(answers).toEqual([1])
  })

  it('names a new leader’s first block, since older ones may have been acknowledged', () => {
    const [seats, answers] = [led('abc'), []]
    seats.raft('a').propose({ body: 'x' })
    seats.run('ab', ({ head }) => head?.position !== 2)
    expect([seats.certified('a'), seats.certified('b')]).toEqual([['x'], []])
    seats.elect('bc')
    seats.raft('b').read((position) => answers.push(position))
    seats.run('bc')
    expect(answers).toEqual([3])
  })

  it('is not confirmed by the answer to a heartbeat from before a restart', () => {
    const [seats, answers] = [led('abc'), []]
    for (let beats = 0; beats < 5; beats++) seats.beat('abc')
    const delayed = seats.sent.findLast(({ type }) => type === 'append')
    seats.restart('a')
    seats.elect('ab')
    seats.deliver('a', 'b', delayed)
    seats.run('ba')
    seats.raft('a').read((position) => answers.push(position))
    expect(answers).toEqual([])
  })
})

describe('a change of seats (4.1)', () => {
  it('needs a majority of the new seats', () => {
    const seats = led('abc')
    seats.raft('a').propose({ seats: seatsOf('abcd') })
    seats.run('ab')
    expect(seats.seatsAt('a')).toBe('abc')
    seats.beat('abc')
    expect(seats.seatsAt('a')).toBe('abcd')
  })

  it('needs one of the old seats too, so that one of two cannot drop the other', () => {
    const seats = led('ab')
    seats.raft('a').propose({ seats: seatsOf('a') })
    seats.run('a')
    expect(seats.seatsAt('a')).toBe('ab')
    seats.beat('ab')
    expect(seats.seatsAt('a')).toBe('a')
  })

  it('lets the newcomer win the vote of a seat that has not heard of it', () => {
    const seats = new Committee('abc', 'd')
    seats.elect('abc')
    seats.beat('abc')
    const first = seats.sent.find(({ block }) => block)
    seats.deliver('a', 'd', first)
    seats.raft('a').propose({ seats: seatsOf('abcd') })
    seats.run('abd', ({ signature }) => !signature)
    seats.raft('a').propose({ body: 'x' })
    seats.run('ad', ({ signature }) => !signature)
    expect(seats.elect('bcd')).toBe(false)
    expect(seats.elect('dbc')).toBe(true)
    seats.beat('dbc')
    expect([seats.seatsAt('c'), seats.certified('c')]).toEqual(['abcd', ['x']])
  })

  // In the erratum of 2015, two leaders each change four seats by one, and their new majorities do not overlap.
  describe('beside one that a deposed leader began', () => {
    function withTwoLeaders() {
      const seats = led('abcd')
      seats.raft('a').propose({ seats: seatsOf('abcde') })
      seats.run('a')
      seats.restart('a')
      expect(seats.elect('bcd')).toBe(true)
      return seats
    }

    it('is not taken before the new leader has committed in its term', () => {
      const seats = withTwoLeaders()
      seats.raft('b').propose({ seats: seatsOf('bcd') })
      let appends = 0
      seats.beat('bc', ({ type }) => type !== 'append' || ++appends < 10)
      expect(seats.raft('c').tail.map(({ header }) => header.committee)).toEqual([0])
      expect(seats.seatsAt('b')).toBe('abcd')
    })

    it('is safe after that, since the deposed leader can no longer win', () => {
      const seats = withTwoLeaders()
      seats.beat('bcd')
      seats.raft('b').propose({ seats: seatsOf('bcd') })
      seats.run('bcd')
      expect(seats.seatsAt('b')).toBe('bcd')
      expect(seats.elect('acd')).toBe(false)
    })
  })
})
