import { expect, it } from 'vitest'
import { Auditor } from '../../../src/protocol/swarmrelay/audit.js'
import { altered, keyOf, signed } from '../../support/fixtures.js'

const alice = keyOf('alice')
const sender = alice.identity.agentId

function auditOf(entries) {
  const auditor = new Auditor('general')
  for (const [index, entry] of entries.entries()) auditor.add({ ...entry, storedSeq: index + 1 })
  return auditor.report()
}

const numbered = (...sequences) =>
  sequences.map((sequence, index) => signed(alice, { sequence, id: `m${index}` }))

it('finds a record complete in any order, and only notes a missing start', () => {
  expect(auditOf(numbered(2, 0, 1))).toMatchObject({ total: 3, verified: 3, complete: true, notes: [] })
  expect(auditOf(numbered(5, 6))).toMatchObject({
    complete: true,
    notes: [expect.stringContaining('starts at sequence 5')],
  })
})

it('reports gaps and reused counters', () => {
  expect(auditOf(numbered(0, 3, 3, 5))).toMatchObject({
    complete: false,
    gaps: [{ sender, observedMin: 0, observedMax: 5, missing: [1, 2, 4], missingCount: 3 }],
    reuse: [{ sender, sequence: 3, ids: ['m1', 'm2'] }],
  })
})

it.each([4_000_000_000, Number.MAX_SAFE_INTEGER])('is not troubled by a sequence of %d', (huge) => {
  const [gap] = auditOf(numbered(0, huge)).gaps
  expect(gap).toMatchObject({ missingCount: huge - 1, missingTruncated: true })
  expect(gap.missing).toHaveLength(1000)
})

it('reports entries that no longer verify', () => {
  const { failed, verified, complete } = auditOf([altered(signed(alice), { payload: 'changed' }), {}])
  expect({ verified, complete }).toEqual({ verified: 0, complete: false })
  expect(failed).toMatchObject([
    { sender, storedSeq: 1, error: expect.stringContaining('checksum_mismatch') },
    { storedSeq: 2 },
  ])
})
