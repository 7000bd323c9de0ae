import { expect, it } from 'vitest'
import { hashOf } from '../../../src/protocol/record/block.js'
import { openRequest, requestsIn, signRequest } from '../../../src/protocol/record/request.js'
import { TeamRules } from '../../../src/protocol/team/rules.js'
import { FIRST, FOUNDING, keyFor } from '../../support/record.js'

const HEADER = { ...FIRST, team: hashOf(FIRST), position: 5, time: 100, statement: undefined }
const PUT = { op: 'put', key: 'k', text: '1' }

const request = (fields = {}, signer = 'a') =>
  signRequest(keyFor(signer), {
    team: HEADER.team,
    epoch: 0,
    sequence: 1,
    deadline: 100,
    operations: [PUT],
    ...fields,
  })

function rulesAfter(...requests) {
  const rules = new TeamRules()
  rules.apply(FIRST, requestsIn(FOUNDING.blocks[0]))
  rules.apply(HEADER, requests)
  return rules
}

it('applies one request with each sequence', () => {
  expect(rulesAfter(request(), request(), request({ deadline: 200 })).values.version).toBe(1)
  expect(rulesAfter(request(), request({ sequence: 2 })).values.version).toBe(2)
})

it.each([
  ['is past its deadline', request({ deadline: 99 })],
  ['skips a sequence', request({ sequence: 2 })],
  ['is for another team', request({ team: '0'.repeat(64) })],
  ['is of another epoch', request({ epoch: 1 })],
  ['is a stranger’s', request({}, 'b')],
])('changes nothing for a request that %s', (_, passedOver) => {
  expect(rulesAfter(passedOver).state.digest).toBe(rulesAfter().state.digest)
})

it('lets operations fail one by one', () => {
  const operations = [null, { op: 'constructor' }, { ...PUT, text: '{' }, PUT, { ...PUT, ifVersion: 0 }]
  const { results } = rulesAfter(request({ operations })).accountOf(keyFor('a').identity.publicKey)
  expect(results.map((result) => result.refused)).toEqual([
    ...Array(3).fill('invalid_input'),
    undefined,
    'version_mismatch',
  ])
})

it('opens a request only as it was signed', () => {
  const { line } = request()
  expect(openRequest(line)).toEqual(request())
  for (const altered of [line.replace('"k"', '"j"'), `${line} `, line.slice(1), ''])
    expect(openRequest(altered)).toBeUndefined()
})
