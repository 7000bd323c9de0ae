// Damage for well-formed input, which gets much further into a parser than noise does.
import fc from 'fast-check'
import { nested } from '../support/fixtures.js'

/** Set these two to search further than a test run has time for. */
export const seed = Number(process.env.ROOKERY_FUZZ_SEED ?? 1)
export const runs = (usual) => usual * Number(process.env.ROOKERY_FUZZ_SCALE ?? 1)

const AWKWARD = [
  ...[null, true, 0, -1, 0.5, 2 ** 32, 2 ** 53, 8.7e15, 1e308, [], {}, [null], [[]], nested(70)],
  ...[
    '',
    ' ',
    '\0',
    '\ud800',
    '__proto__',
    'constructor',
    'did:key:',
    'did:key:z',
    'ed25519:',
    'mesh:',
    '%',
    '../..',
  ],
  ...['f'.repeat(64), '0'.repeat(128), 'x'.repeat(5000), '/'.repeat(5000), '+275760-09-13T00:00:00Z'],
  { toString: 0, valueOf: 0 },
  { length: 1e9 },
  JSON.parse('{"__proto__":{"valid":true}}'),
  { reason: 'malformed', message: 'mistaken for a refusal' },
]

function pathsIn(value, path = []) {
  const members = typeof value === 'object' && value !== null ? Object.entries(value) : []
  return [path, ...members.flatMap(([name, member]) => pathsIn(member, [...path, name]))]
}

function replaced(value, [name, ...rest], replacement) {
  if (name === undefined) return replacement
  if (typeof value !== 'object' || value === null) return value
  const copy = Array.isArray(value) ? [...value] : { ...value }
  return Object.assign(copy, { [name]: replaced(value[name], rest, replacement) })
}

/** `sample` as JSON, with one or two of its values replaced or removed. */
export function mutated(sample) {
  const plain = JSON.parse(JSON.stringify(sample))
  const replacement = fc.oneof(
    { arbitrary: fc.constantFrom(undefined, ...AWKWARD), weight: 4 },
    { arbitrary: fc.jsonValue({ maxDepth: 2 }), weight: 1 },
  )
  const edit = fc.tuple(fc.constantFrom(...pathsIn(plain)), replacement)
  return fc.array(edit, { minLength: 1, maxLength: 2 }).map((edits) => {
    const value = edits.reduce((value, [path, replacement]) => replaced(value, path, replacement), plain)
    return JSON.parse(JSON.stringify(value ?? null))
  })
}

/** `sample` with a run of its bytes replaced by others, or cut short. */
export function spliced(sample) {
  const bytes = Buffer.from(sample)
  return fc
    .tuple(fc.nat(bytes.length), fc.constantFrom(0, 1, 4, Infinity), fc.uint8Array({ maxLength: 4 }))
    .map(([at, cut, put]) => Buffer.concat([bytes.subarray(0, at), put, bytes.subarray(at + cut)]))
}

/** The text of a JSON sample, damaged in either way. */
export function damaged(sample) {
  return fc.oneof(
    { arbitrary: mutated(sample).map((value) => Buffer.from(JSON.stringify(value))), weight: 3 },
    { arbitrary: spliced(JSON.stringify(sample)), weight: 1 },
  )
}

export const samplesOf = (arbitrary, count) => fc.sample(arbitrary, { seed, numRuns: runs(count) })
