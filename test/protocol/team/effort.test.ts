import { expect, it, vi } from 'vitest'
import { hashOf } from '../../../src/protocol/record/block.js'
import { requestsIn, signRequest } from '../../../src/protocol/record/request.js'
import { TeamRules } from '../../../src/protocol/team/rules.js'
import { lower } from '../../support/limits.js'
import { FIRST, FOUNDING, keyFor } from '../../support/record.js'

const times = (length, make) => Array.from({ length }, (_, index) => make(index))
const task = (fields) => ({ op: 'create', queue: 'q', title: 't', ...fields })
const lock = (owner, ...names) => ({ op: 'acquire', names, owner, ms: 1000 })
const refusalsIn = (results) => results.map((result) => result?.refused)

/** `apply` puts the founder's operations in a block of their own, and gives their results. */
function founded() {
  const rules = new TeamRules()
  const [key, team] = [keyFor('a'), hashOf(FIRST)]
  let sequence = 0
  rules.apply(FIRST, requestsIn(FOUNDING.blocks[0]))
  const apply = (...operations) => {
    const request = signRequest(key, { team, epoch: 0, sequence: ++sequence, deadline: 100, operations })
    rules.apply({ ...FIRST, team, position: sequence, time: 100, statement: undefined }, [request])
    return rules.accountOf(key.identity.publicKey).results
  }
  return { table: rules.tasks.table, apply }
}

it.each([
  [
    'a task with many dependents',
    (apply) => {
      const [id] = apply(task())
      apply(...times(60, () => task({ after: [id] })))
      return [
        { op: 'cancel', id },
        { op: 'retry', id },
      ]
    },
  ],
  [
    'a large task',
    (apply) => {
      apply(task({ key: 'k', input: JSON.stringify('x'.repeat(60_000)) }))
      return times(2, () => task({ key: 'k' }))
    },
  ],
  [
    'many sets of capabilities',
    (apply) => {
      apply(...times(60, (index) => task({ requiredCapabilities: ['a', `b${index}`] })))
      return times(2, () => ({ op: 'next', queue: 'q', capabilities: ['a'] }))
    },
  ],
  [
    'many locks',
    (apply) => {
      apply(lock('one', ...times(60, (index) => `src/${index}`)))
      return times(2, () => lock('one', 'src'))
    },
  ],
])('puts off a member’s next operation once one has read %s', (_, prepare) => {
  const { apply } = founded()
  const [first, second] = prepare(apply)
  lower({ memberBlockSteps: 50 })
  expect(refusalsIn(apply(first, second)).map((code) => code === 'busy')).toEqual([false, true])
  expect(refusalsIn(apply(second))).not.toEqual(['busy'])
})

it('reads a task’s dependencies a few times in all, as a chain of them comes back', () => {
  const { table, apply } = founded()
  const chain = apply(task())
  while (chain.length < 100) chain.push(...apply(task({ after: chain.slice(-1) })))
  const [last] = apply(task({ after: chain }))
  apply({ op: 'cancel', id: chain[0] })
  const reads = vi.spyOn(table, 'get')
  apply({ op: 'retry', id: chain[0] })
  expect(reads.mock.calls.length).toBeLessThan(10 * chain.length)
  expect(table.get(last)).toMatchObject({ status: 'waiting', blockers: 100, failedBy: null })
})

it('revives only as many dependents as their creator’s share has room for', () => {
  const { table, apply } = founded()
  const [id] = apply(task())
  apply({ op: 'cancel', id })
  const dependents = apply(...times(3, () => task({ after: [id], description: 'x'.repeat(5000) })))
  lower({ memberStateBytes: 13_000 })
  apply({ op: 'retry', id })
  expect(dependents.map((each) => table.get(each).status)).toEqual(['waiting', 'waiting', 'failed'])
})

it('finds the locks below a path among names that sort around them', () => {
  const { apply } = founded()
  apply(lock('one', 'a!', 'a.b', 'a0', 'b/c/d', 'b0', 'c/z'))
  const asked = ['a', 'b', 'b/c', 'c', '.', 'd'].map((name) => lock('two', name))
  expect(apply(...asked).map(({ held }) => held)).toEqual([
    undefined,
    'b/c/d',
    'b/c/d',
    'c/z',
    'a!',
    undefined,
  ])
})
