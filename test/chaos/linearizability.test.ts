import { expect, it } from 'vitest'
import {
  acknowledgedIsKept,
  appliedOnce,
  linearizable,
  refusedIsNotApplied,
} from '../../scripts/chaos/team/linearizability.js'

const changesOf = (...values) => values.map((value, index) => ({ key: 'x', value, version: index + 1 }))
const call = (kind, [start, end], fields) => ({
  node: 0,
  key: 'x',
  kind,
  start,
  end,
  outcome: 'ok',
  ...fields,
})
const put = (value, version, span, fields) => call('put', span, { value, version, ...fields })
const get = (value, version, span) => call('get', span, { value, version })
const UNKNOWN = { outcome: 'unknown' }

it('accepts calls that overlap, and unknown outcomes that were applied late or never', () => {
  const calls = [
    put('late', undefined, [1, Infinity], UNKNOWN),
    put('never', undefined, [2, Infinity], UNKNOWN),
    put('a', 1, [3, 8], { ifVersion: 0 }),
    get('a', 1, [4, 7]),
    get(undefined, 0, [5, 6]),
    put('b', undefined, [9, 10], { ifVersion: 1, outcome: 'version_mismatch' }),
    call('delete', [11, Infinity], UNKNOWN),
    call('delete', [12, 13], { outcome: 'not_found' }),
  ]
  expect([...linearizable(calls, changesOf('a', 'late', undefined))]).toEqual([])
})

it.each([
  ['a stale read', [put('a', 1, [1, 2]), put('b', 2, [3, 4]), get('a', 1, [5, 6])]],
  [
    'a read that goes back',
    [put('a', 1, [1, 2]), put('b', 2, [3, 9]), get('b', 2, [4, 5]), get('a', 1, [6, 7])],
  ],
  [
    'a read of the future',
    [put('a', 1, [1, 2]), get('b', 2, [3, 4]), put('b', undefined, [5, Infinity], UNKNOWN)],
  ],
  ['writes out of order', [put('b', 2, [1, 2]), put('a', 1, [3, 4])]],
  ['a condition that did not hold', [put('a', 1, [1, 4]), put('b', 2, [2, 3], { ifVersion: 0 })]],
  [
    'a false mismatch',
    [
      put('a', 1, [1, 2]),
      put('b', 2, [3, 4]),
      put('c', undefined, [5, 6], { ifVersion: 2, outcome: 'version_mismatch' }),
    ],
  ],
  ['a change that nobody asked for', [put('a', 1, [1, 2])]],
])('finds %s', (_, calls) => {
  expect([...linearizable(calls, changesOf('a', 'b'))]).not.toEqual([])
})

it('finds a write that is lost, repeated, or applied after no_quorum', () => {
  expect([...acknowledgedIsKept([put('a', 1, [1, 2])], changesOf('b'))]).toHaveLength(1)
  expect([...appliedOnce(changesOf('a', undefined, 'a', undefined))]).toHaveLength(1)
  expect([
    ...refusedIsNotApplied([put('a', undefined, [1, 2], { outcome: 'no_quorum' })], changesOf('a')),
  ]).toHaveLength(1)
})
