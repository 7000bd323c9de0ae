import { expect, it } from 'vitest'
import { checkStamp, mintStamp } from '../../../src/protocol/alf/hashcash.js'
import { keyOf } from '../../support/fixtures.js'

const to = keyOf('bob').identity.did
const postage = { to, timestamp: '2026-03-01T12:00:00.000Z', bits: 12 }
const stamp = mintStamp(postage, 'AAAAAAAAAAAAAAAA')

it('takes a stamp from two days before the message to one day after', () => {
  const takenOn = ['02-27', '02-28', '03-01', '03-03', '03-04'].filter(
    (day) => checkStamp(stamp, { ...postage, timestamp: `2026-${day}T23:59:00Z` }) === undefined,
  )
  expect(takenOn).toEqual(['02-28', '03-01', '03-03'])
})

it.each(['260301', '2603011200', '260301120000'])('reads the classic date %s', (date) => {
  expect(checkStamp(`1:0:${date}:${to}::salt:0`, { ...postage, bits: 0 })).toBeUndefined()
})

it.each([
  [undefined, {}, 'no stamp'],
  ['2:12:x', {}, 'not Hashcash v1'],
  [stamp, { to: keyOf('carol').identity.did }, 'another recipient'],
  [stamp, { bits: 13 }, 'only 12 bits'],
  [stamp.replace(':12:', ':40:'), {}, 'bits that it claims'],
  [stamp.replace('2026-03-01', 'soon'), {}, 'date'],
])('says what is wrong with %s', (given, asked, problem) => {
  expect(checkStamp(given, { ...postage, ...asked })).toContain(problem)
})
