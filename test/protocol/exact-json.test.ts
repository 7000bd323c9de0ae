import fc from 'fast-check'
import { expect, it } from 'vitest'
import { parseExactJson } from '../../src/protocol/json.js'

const parse = (text, path?) => parseExactJson(Buffer.from(text), { path })

it.each([
  ['{"id":9007199254740993}', '9007199254740993 would be rounded'],
  ['[-12345678901234567890]', '-12345678901234567890 would be rounded'],
  ['["\\\\",1e999]', '1e999 would be rounded'],
  ['1e-999', '1e-999 would be rounded'],
  ['{"a":1,"a":2}', 'the name "a" twice'],
  ['[{"a":{"b":[]},"\\u0061" :2}]', 'the name "a" twice'],
])('refuses %s', (text, cause) => {
  expect(parse(text)).toEqual({ reason: 'malformed', message: expect.stringContaining(cause) })
})

it.each([
  '[9007199254740992,-0,0.0,0e5,1.10,0.10000000000000001,1e21,-7]',
  '{"a":{"a":1},"b":[{"a":1},{"a":2}],"c":"a"}',
  '{"a":"\\"a\\":9007199254740993,\\"a\\":1"}',
])('takes %s', (text) => {
  expect(parse(text)).toEqual({ value: JSON.parse(text) })
})

it('takes whatever JavaScript writes', () => {
  fc.assert(
    fc.property(fc.json(), (text) => {
      expect(parse(text)).toEqual({ value: JSON.parse(text) })
    }),
  )
})

it('checks only the member at a path', () => {
  const path = ['params', 'arguments']
  expect(parse('{"params":{"arguments":{},"_meta":{"at":9007199254740993}}}', path)).toHaveProperty('value')
  expect(parse('{"params":{"_meta":{},"arguments":{"at":[9007199254740993]}}}', path).reason).toBe(
    'malformed',
  )
  expect(parse('{"params":{"arguments":{},"arguments":{}}}', path).reason).toBe('malformed')
})
