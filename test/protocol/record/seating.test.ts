import { expect, it } from 'vitest'
import { keyOfSeat } from '../../../src/protocol/record/block.js'
import { nextSeating } from '../../../src/protocol/record/seating.js'
import { nameOf, seatOf, seatsOf } from '../../support/record.js'

const AWAY = { isOnline: false, seat: undefined }
const LOST = { ...AWAY, isLost: true }
const DEMOTED = { isEligible: false }
const LAGGING = { isCaughtUp: false }
const WIPED = { seat: `${keyOfSeat(seatOf('c'))}.${'2'.repeat(16)}` }

/** The committees through which the leader `a` goes. Members are online, eligible and caught up unless `conditions` differ. */
function stepsFrom(seated, members, conditions) {
  const candidates = [...members].map((name) => ({
    key: keyOfSeat(seatOf(name)),
    seat: seatOf(name),
    ...{ isEligible: true, isOnline: true, isLost: false, isCaughtUp: true },
    ...conditions[name],
  }))
  const steps = []
  for (let seats = seatsOf(seated); steps.length < 10; ) {
    const step = nextSeating(seats, seatOf('a'), candidates)
    if (!step) break
    if (step.handOverTo) return [...steps, `to ${step.handOverTo.map(nameOf).join('')}`]
    seats = step.seats
    steps.push(seats.map(nameOf).join(''))
  }
  return steps
}

it.each([
  ['keeps one seat for two members', 'a', 'ab', {}, []],
  ['grows to three, one at a time', 'a', 'abcd', {}, ['ab', 'abc']],
  ['grows to no more than five', 'abc', 'abcdefg', {}, ['abcd', 'abcde']],
  ['does not grow for a member that is away', 'a', 'abc', { c: AWAY }, []],
  ['seats nobody who lags', 'abc', 'abcde', { d: LAGGING, e: LAGGING }, []],
  ['leaves a silent seat alone at first', 'abc', 'abcd', { c: AWAY }, []],
  ['adds a standby before it drops a lost seat', 'abc', 'abcd', { c: LOST }, ['abcd', 'abd']],
  ['passes through six to replace one of five', 'abcde', 'abcdef', { e: LOST }, ['abcdef', 'abcdf']],
  ['never shrinks for silence', 'abcde', 'abcde', { d: LOST, e: LOST }, []],
  ['shrinks to an odd number when a seat is demoted', 'abc', 'abc', { c: DEMOTED }, ['ab', 'a']],
  [
    'drops a silent seat first, where the rest could not certify otherwise',
    'abc',
    'abc',
    { b: AWAY, c: DEMOTED },
    ['ac', 'a'],
  ],
  ['drops an old store before it seats the new one', 'abc', 'abc', { c: WIPED }, ['ab', 'abc']],
  ['hands over before the leader goes', 'a', 'ab', { a: DEMOTED }, ['ab', 'to b']],
  ['hands over before it drops a seat that may stay', 'abc', 'abc', { a: DEMOTED }, ['to b']],
  [
    'moves to a standby when every seat is demoted',
    'abc',
    'abcd',
    { a: DEMOTED, b: DEMOTED, c: DEMOTED },
    ['ac', 'a', 'ad', 'to d'],
  ],
  ['keeps a demoted seat while no successor is there', 'a', 'ab', { a: DEMOTED, b: AWAY }, []],
])('%s', (_, seated, members, conditions, steps) => {
  expect(stepsFrom(seated, members, conditions)).toEqual(steps)
})
