import type { Json } from './json.js'
import { LIMITS } from './limits.js'

/** Scripts written without spaces. Each of their characters counts as a word. */
const UNSPACED = /[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Thai}\p{sc=Lao}\p{sc=Khmer}\p{sc=Myanmar}]/gu
const ACCENTS = /[\u0300-\u036f]/g
const WORD = /[\p{L}\p{N}\p{M}]+|\p{Extended_Pictographic}/gu
/** Most text is ASCII, for which this finds the same words several times faster. */
const ASCII_WORD = /[a-z0-9]+/g
const NOT_ASCII = /[\u0080-\uffff]/

/** The distinct words in a value's strings and numbers, without letter case or accents. */
export function wordsOf(value: Json): Set<string> {
  const text = textOf(value)
  const words = NOT_ASCII.test(text)
    ? text.normalize('NFKD').toLowerCase().replace(ACCENTS, '').replace(UNSPACED, ' $& ').match(WORD)
    : text.toLowerCase().match(ASCII_WORD)
  return new Set(words?.map((word) => word.slice(0, LIMITS.wordLength)))
}

function textOf(value: Json): string {
  if (value === null || typeof value === 'boolean') return ''
  return typeof value === 'object' ? Object.values(value).map(textOf).join(' ') : String(value)
}
