import { expect, it } from 'vitest'
import { Hold } from '../../../src/features/team/holding.js'

it('has lost a lease from the start if the grant took longer than the lease to arrive', () => {
  const hold = new Hold({}, { leaseMs: 1000, leftMs: -1, lease: { kind: 'lock', name: 'src', token: 1 } })
  expect(hold.signal.reason).toMatchObject({ code: 'lease_expired' })
  expect(hold.isEnded).toBe(true)
})
