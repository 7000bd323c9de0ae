import { createHash } from 'node:crypto'
import { expect, it } from 'vitest'
import { holdsTerms, termsOf, wordsOf } from '../../src/protocol/words.js'
import { range } from '../support/fixtures.js'
import { SEARCHES } from '../support/search.js'

it.each([
  ['letter case and accents', 'Café CAFE cafe\u0301', ['cafe']],
  ['punctuation', 'deploy-v2, now!', ['deploy', 'v2', 'now']],
  ['scripts without spaces', '東京 tower', ['東', '京', 'tower', '東京']],
  ['values at any depth, but not member names', { a: [{ b: 'deep' }, 42, true] }, ['deep', '42']],
])('finds words across %s', (_, value, words) => {
  expect([...new Set(wordsOf(value))]).toEqual(words)
})

it.each(SEARCHES)('matches %s', (_, text, hits, misses) => {
  expect([...hits, ...misses].filter((query) => holdsTerms(text, termsOf(query)))).toEqual(hits)
})

it.each([
  ['ab* cd ab*', ['ab*', 'cd']],
  ['**bold** 2*3', ['bold*', '2', '3']],
  ['agent_* ａｂ＊', ['agent', 'ab*']],
  ['Rookery서버 上海*', ['rookery 서 버', '上 海*']],
  ['* \ufe0f \u0301 ?', []],
])('reads the query %s', (query, terms) => {
  expect(termsOf(query)).toEqual(terms)
})

it('finds the same words whether or not it takes the fast path for ASCII', () => {
  for (const code of [...range(0x100), ...range(0x200).map((low) => 0x2000 + low)]) {
    const text = `A${String.fromCharCode(code)}9`
    expect(wordsOf([text, '§']), text).toEqual(wordsOf(text))
  }
})

it('keeps 30 marks on a letter, and so need not sort thousands', () => {
  const [word] = wordsOf(`क${'\u094d\u093c'.repeat(40_000)}`)
  expect(word).toHaveLength(31)
})

// If this fails after a change to the rules, raise the version of the word index with the digest.
it('gives every code point the words that stored indexes hold, on every version of Node', () => {
  const digest = createHash('sha256')
  for (const plane of [0, 1, 2, 3, 14]) {
    const texts = range(0x10000).map((low) => `a${String.fromCodePoint(plane * 0x10000 + low)}\u094d`)
    digest.update([...new Set(wordsOf(texts))].join(' '))
  }
  expect(digest.digest('hex')).toBe('5cd83ec545a6b5ace957bd688706c877642b6b2e8760952be3991fa6a45a5a5b')
})
