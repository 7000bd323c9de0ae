import { expect, it } from 'vitest'
import { hashOf } from '../../../src/protocol/record/block.js'
import { CommitteeHistory } from '../../../src/protocol/record/committees.js'
import { proofOf } from '../../../src/protocol/record/replica.js'
import { recoveryRun } from '../../../src/protocol/team/origins.js'
import { after, certify, FIRST, FOUNDING, keyFor, seatOf, seatsOf } from '../../support/record.js'

function change(history, names, signers, fields = {}) {
  const header = { ...after(history.current, { seats: seatsOf(names) }).header, ...fields }
  return { headers: [header], certificate: certify(header, signers) }
}

function historyOf(...committees) {
  const history = new CommitteeHistory(hashOf(FIRST))
  history.add(proofOf(FOUNDING))
  for (const names of committees) history.add(change(history, names, 'abcd'))
  return history
}

function recovery(history, signer) {
  const terms = { base: history.current, state: FIRST.state, epoch: 1, seat: seatOf('c'), time: 0 }
  return proofOf(recoveryRun(keyFor(signer), terms))
}

it('leads from the team’s id to its present seats', () => {
  const history = historyOf('ab', 'abc', 'bc')
  expect([0, 2, 3, 4].map((number) => history.seatsOf(number))).toEqual([
    ...['a', 'abc', 'bc'].map(seatsOf),
    undefined,
  ])
  expect(history.proofsUpTo(1)).toHaveLength(2)
  expect(history.origin).toBe(FIRST)
})

it('refuses the first block of another team', () => {
  expect(() => new CommitteeHistory('0'.repeat(64)).add(proofOf(FOUNDING))).toThrow("not this team's")
})

it.each([
  ['that only a majority of the old seats signed', 'abcd', 'ab', {}, 'short of a majority'],
  ['that outsiders signed', 'ab', 'aef', {}, 'short of a majority'],
  ['of two seats at once', 'a', 'abc', {}, "not the committee's"],
  ['that swaps a seat', 'abd', 'abcd', {}, "not the committee's"],
  ['that skips a committee', 'abcd', 'abcd', { committee: 4 }, "not the committee's"],
  [
    'that seats one key twice',
    '',
    'abc',
    { seats: [...seatsOf('abc'), seatOf('a').replace(/1$/, '2')] },
    "not the committee's",
  ],
  ['that changes nothing', 'abc', 'abc', { committee: 2 }, 'is none'],
])('refuses a change %s', (_, names, signers, fields, message) => {
  const history = historyOf('ab', 'abc')
  expect(() => history.add(change(history, names, signers, fields))).toThrow(message)
  expect(history.current.seats).toEqual(seatsOf('abc'))
})

it('does not let one of two seats drop the other', () => {
  const history = historyOf('ab')
  expect(() => history.add(change(history, 'a', 'a'))).toThrow('short of a majority')
})

it('counts no signature that is of another block, or stands under another seat', () => {
  const history = historyOf('ab', 'abc')
  const { header } = after(history.current)
  const own = certify(header, 'a')
  for (const other of [certify(history.current, 'b'), { [seatOf('b')]: own[seatOf('a')] }])
    expect(() => history.check({ headers: [header], certificate: { ...own, ...other } })).toThrow(
      'short of a majority',
    )
})

it('proves a header by a later one only if they are chained', () => {
  const history = historyOf()
  const { header } = after(FIRST)
  const next = after(header).header
  const certificate = certify(next, 'a')
  expect(() => history.check({ headers: [header, next], certificate })).not.toThrow()
  expect(() => history.check({ headers: [{ ...header, statement: 'x' }, next], certificate })).toThrow(
    'does not follow',
  )
})

it('starts again at a recovery, which only the recovery key can sign', () => {
  const history = historyOf('ab', 'abc')
  const stale = change(history, 'ab', 'abc')
  expect(() => history.add(recovery(history, 'a'))).toThrow('has not signed epoch 1')
  history.add(recovery(history, 'recovery'))
  expect(history.proofs).toHaveLength(2)
  expect(history.origin).toMatchObject({ epoch: 1, seats: seatsOf('c') })
  expect(() => history.add(stale)).toThrow("not the committee's")
})
