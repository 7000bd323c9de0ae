import { expect, it } from 'vitest'
import { canonicalAlf } from '../../../src/protocol/alf/canonical.js'

it.each(['', '"', '\\', '\n', '\ud800', 'é'])('writes long base64 that ends in %j as JSON does', (end) => {
  const value = { attachments: [{ data: 'aB3+/='.repeat(1000) + end }, {}, []] }
  expect(canonicalAlf(value)).toBe(JSON.stringify(value))
})
