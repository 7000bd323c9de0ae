import { expect, it } from 'vitest'
import { isOlder } from '../../src/node/version.js'

it('orders versions by their numbers, with a prerelease before its release', () => {
  const ascending = [undefined, '0.1.0', '0.9.0', '0.10.0-beta.2', '0.10.0-beta.10', '0.10.0', '1.0.0']
  for (const [i, version] of ascending.entries())
    for (const [j, than] of ascending.entries()) if (than) expect(isOlder(version, than)).toBe(i < j)
  expect(isOlder('1.0.0+a', '1.0.0+b')).toBe(false)
})
