import fc from 'fast-check'
import { expect, it } from 'vitest'
import { State } from '../../../src/protocol/record/state.js'

/** A row without a value is deleted. */
const steps = fc.array(
  fc.record({
    name: fc.constantFrom('a', 'b', 'a/b', 'é'),
    value: fc.option(fc.oneof(fc.nat(3), fc.string()), { nil: undefined }),
    afterwards: fc.constantFrom('nothing', 'digest', 'snapshot'),
  }),
)

function digestOf(rows) {
  const state = new State()
  for (const row of rows) state.add(row)
  return state.digest
}

it('has a hash that follows from its rows alone, and snapshots that add up to those rows', () => {
  fc.assert(
    fc.property(steps, (changes) => {
      const state = new State()
      const table = state.table('t')
      const [expected, saved] = [new Map(), new Map()]
      const put = (rows, key, text) => (text === undefined ? rows.delete(key) : rows.set(key, text))
      const save = () => {
        for (const [key, text] of state.takeSnapshot().rows) put(saved, key, text)
      }
      for (const { name, value, afterwards } of changes) {
        table.set(name, value)
        put(expected, `t/${name}`, JSON.stringify(value))
        if (afterwards === 'digest') void state.digest
        if (afterwards === 'snapshot') save()
      }
      save()
      expect(saved).toEqual(expected)
      expect(state.digest).toBe(digestOf([...expected].reverse()))
    }),
  )
})

it('has another hash if a row is altered, moved, repeated, missing or split elsewhere', () => {
  const variants = [
    [['t/a', '12']],
    [['t/a', '13']],
    [['u/a', '12']],
    [['t/a1', '2']],
    [
      ['t/a', '12'],
      ['t/a', '12'],
    ],
    [],
  ]
  expect(new Set(variants.map(digestOf)).size).toBe(variants.length)
})

it('goes on from a saved hash without hashing its rows again', () => {
  const [first, second] = [new State(), new State()]
  first.table('t').set('a', 1)
  const table = second.table('t')
  second.loadHash(first.takeSnapshot().hash)
  second.load(['t/a', '1'])
  table.set('a', 2)
  expect(second.digest).toBe(digestOf([['t/a', '2']]))
})
