import { basename, win32 } from 'node:path'
import fc from 'fast-check'
import { expect, it } from 'vitest'
import { safeNames } from '../../../src/protocol/alf/filenames.js'

it.each([
  ['résumé 2.pdf', 'résumé 2.pdf'],
  ['../../x', 'x'],
  ['C:\\Windows\\evil.dll', 'evil.dll'],
  ['..', 'attachment'],
  ['.bashrc', 'bashrc'],
  ['-rf', 'rf'],
  ['NUL.txt', '_NUL.txt'],
  ['a\0b\u202e.txt', 'a_b_.txt'],
])('stores %j as %j', (filename, stored) => {
  expect(safeNames([filename])).toEqual([stored])
})

it('gives any files distinct names of one segment', () => {
  const piece = fc.oneof(
    fc.constantFrom('/', '\\', '..', '.', 'A', 'a', ' (1)', '界'.repeat(200)),
    fc.string({ unit: 'binary' }),
  )
  const filename = fc.array(piece, { maxLength: 5 }).map((pieces) => pieces.join(''))
  const property = fc.property(fc.array(filename), (filenames) => {
    const names = safeNames(filenames)
    expect(new Set(names.map((name) => name.toLowerCase())).size).toBe(filenames.length)
    for (const name of names) {
      expect([basename(name), win32.basename(name)]).toEqual([name, name])
      expect(name).toMatch(/^[^.-]/)
      expect(Buffer.byteLength(name)).toBeLessThanOrEqual(255)
    }
  })
  fc.assert(property, { seed: 1, numRuns: 500 })
})
