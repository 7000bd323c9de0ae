import { expect, it } from 'vitest'
import { wordsOf } from '../../src/protocol/words.js'

it.each([
  ['letter case and accents', 'Café CAFE cafe\u0301', ['cafe']],
  ['punctuation', 'deploy-v2, now!', ['deploy', 'v2', 'now']],
  ['scripts without spaces', '東京 tower', ['東', '京', 'tower']],
  ['values at any depth, but not member names', { a: [{ b: 'deep' }, 42, true] }, ['deep', '42']],
])('finds words across %s', (_, value, words) => {
  expect([...wordsOf(value)]).toEqual(words)
})
