// The rules of search, which docs/search.md gives for users. Folded text is cut into tokens. A token is
// a word, an emoji, or one character of a script that has no spaces between its words. Tokens that
// touch form a phrase. A query is a list of terms, each of which is a phrase that a hit must hold.
// What `wordsOf` returns is stored, so a change to it needs a new version of the word index.
import { classOf, fold } from './folding.js'
import type { Json } from './json.js'
import { LIMITS } from './limits.js'
import * as TABLES from './unicode-tables.js'

const SPACED = classOf(TABLES.SPACED)
const UNSPACED = classOf(TABLES.UNSPACED)
const MARKS = classOf(TABLES.MARKS)
const PICTOGRAPH = `[${classOf(TABLES.PICTOGRAPHS)}]`

/** A keycap, a country's flag, or pictographs with their joiners and the tags of a region's flag. */
const EMOJI = `[#*0-9]\\u20e3|[\\u{1f1e6}-\\u{1f1ff}]{1,2}|${PICTOGRAPH}(?:\\u200d${PICTOGRAPH}|[\\u{e0020}-\\u{e007f}])*`
const WORD = `[${SPACED}][${SPACED}${MARKS}\\u200b\\u200c]*`
const TIBETAN = '[\\u0f40-\\u0f84\\u0f8d-\\u0fbc]'
/** Tibetan marks the end of each syllable, except before four particles that begin with འ. */
const SYLLABLE = `${TIBETAN}+?(?=(?:\\u0f60[\\u0f72\\u0f7c\\u0f44\\u0f58])?(?!${TIBETAN}))`
/** A letter with all that no word ends before, or begins after. */
const CHARACTER = `[\\u0e40-\\u0e44\\u0ec0-\\u0ec4]?[${UNSPACED}](?:${[
  `[\\u1039\\u17d2\\u1a60][${UNSPACED}]`, // A stacked consonant in Myanmar, Khmer or Tai Tham
  '[\\u1000-\\u1021]\\u1037?\\u103a', // The final consonant of a Myanmar syllable
  '[\\u0e30\\u0e32\\u0e45\\u0eb0\\u0eb2\\u0ebd]', // A Thai or Lao vowel that follows its consonant
  '[\\u1160-\\u11ff\\ud7b0-\\ud7ff]', // The rest of an old Hangul syllable
  `[${MARKS}]`,
].join('|')})*`
const TOKEN = new RegExp(`(${EMOJI})|(${WORD})|${SYLLABLE}|${CHARACTER}`, 'gu')

const HAS_UNSPACED = new RegExp(`[${UNSPACED}\\u0f40-\\u0fbc]`, 'u')
/** Writers differ on whether a space stands between a word and an unspaced script, as in `3月` and `3 月`. */
const GAP_BETWEEN_SCRIPTS = /^[ \u200b\u200c]*$/
const TIBETAN_SYLLABLE_MARK = '\u0f0b'
const JOINERS = /[\u200b-\u200d]/
/** A word with joiners is also found by this many of its parts in a row, or fewer. */
const MOST_PARTS = 3
/** The Arabic article, after any particle that is written with it, and before at least three letters. */
const ARTICLE = /^(?:[\u0648\u0641]?[\u0628\u0643]?\u0627\u0644|[\u0648\u0641]?\u0644\u0644)(?=...)/
/** A star inside a word, as in `2*3`, is only punctuation. */
const FINAL_STAR = new RegExp(`\\*(?![${SPACED}\\u20e3])`, 'gu')

/** Most text is ASCII but for dashes, quotes and arrows. In such text, this finds the same words several times faster. */
const ASCII_WORD = /[a-z0-9]+/g
const ONE_ASCII_WORD = /^[a-z0-9]+$/
const NEEDS_FOLDING = /[\u0080-\u200f\u2028-\u218f\u2194-\uffff]/

/** What to look up in the index for a term: a word, or all the words that begin with it. */
export interface Lookup {
  word: string
  isPrefix: boolean
}

/** The words under which a value's strings and numbers are indexed. A word may come more than once. */
export function wordsOf(value: Json): string[] {
  const text = textOf(value)
  if (!NEEDS_FOLDING.test(text)) return text.toLowerCase().match(ASCII_WORD)?.map(shortened) ?? []
  const words: string[] = []
  for (const phrase of phrasesHeldBy(text)) {
    for (const token of phrase) words.push(shortened(token))
    if (phrase.length > 1) for (const pair of pairedTokens(phrase)) words.push(shortened(pair))
  }
  return words
}

/** The distinct terms of a query. A term is a phrase's tokens with spaces between, and ends in `*` if it is a prefix. */
export function termsOf(query: string): string[] {
  const terms = fold(query)
    .replace(FINAL_STAR, '* ')
    .split(' ')
    .flatMap((piece) => {
      const phrases = phrasesOf(piece)
      const last = phrases.at(-1)
      const isPrefix = last !== undefined && piece.endsWith(`${last.at(-1)}*`)
      return phrases.map((phrase) => phrase.map(joined).join(' ') + (isPrefix && phrase === last ? '*' : ''))
    })
  return [...new Set(terms)]
}

/** Every value that holds the term is indexed under all of these. Not every such value holds the term. */
export function lookupsOf(term: string): Lookup[] {
  const isPrefix = term.endsWith('*')
  const words = pairedTokens((isPrefix ? term.slice(0, -1) : term).split(' '))
  return words.map((word, index) => ({
    word: shortened(word),
    isPrefix: isPrefix && index === words.length - 1,
  }))
}

/** Whether a value's strings and numbers hold every one of the terms. */
export function holdsTerms(value: Json, terms: string[]): boolean {
  const text = textOf(value)
  if (!NEEDS_FOLDING.test(text)) {
    const lower = text.toLowerCase()
    return terms.every((term) => holdsAsciiTerm(lower, term))
  }
  const phrases = phrasesHeldBy(text).map((phrase) => phrase.join(' '))
  const held = ` ${phrases.join(' \n ')} `
  return terms.every((term) => held.includes(term.endsWith('*') ? ` ${term.slice(0, -1)}` : ` ${term} `))
}

/** Whether any of the text is in a script that has no spaces between its words. */
export function hasUnspacedScript(text: string): boolean {
  return HAS_UNSPACED.test(text)
}

/** It looks for the term itself, which in a long text is much faster than cutting that into words. */
function holdsAsciiTerm(text: string, term: string): boolean {
  const isPrefix = term.endsWith('*')
  const word = isPrefix ? term.slice(0, -1) : term
  if (!ONE_ASCII_WORD.test(word)) return false
  const isInWord = (index: number): boolean => ONE_ASCII_WORD.test(text.charAt(index))
  for (let at = text.indexOf(word); at !== -1; at = text.indexOf(word, at + word.length))
    if (!isInWord(at - 1) && (isPrefix || !isInWord(at + word.length))) return true
  return false
}

function textOf(value: Json): string {
  if (value === null || typeof value === 'boolean') return ''
  return typeof value === 'object' ? Object.values(value).map(textOf).join('\n') : String(value)
}

/** The tokens of folded text, grouped into phrases. They keep their joiners. */
function phrasesOf(text: string): string[][] {
  const phrases: string[][] = []
  let lastKind = 'emoji'
  let end = 0
  // `matchAll` would copy the pattern for each text, and that takes longer than matching it.
  for (let match = TOKEN.exec(text); match; match = TOKEN.exec(text)) {
    const { 0: token, 1: emoji, 2: word, index } = match
    const kind = emoji ? 'emoji' : word ? 'word' : 'unspaced'
    const gap = text.slice(end, index)
    const continues =
      kind === lastKind
        ? kind === 'unspaced' && (gap === '' || gap === TIBETAN_SYLLABLE_MARK)
        : kind !== 'emoji' && lastKind !== 'emoji' && GAP_BETWEEN_SCRIPTS.test(gap)
    if (continues) phrases.at(-1)?.push(token)
    else phrases.push([token])
    lastKind = kind
    end = index + token.length
  }
  return phrases
}

/** A text's phrases without joiners, and then the shorter words by which its words are found too. */
function phrasesHeldBy(text: string): string[][] {
  const phrases = phrasesOf(fold(text))
  const shorter: string[][] = []
  for (const phrase of phrases) {
    for (const [index, token] of phrase.entries()) {
      if (!JOINERS.test(token) && !ARTICLE.test(token)) continue
      phrase[index] = joined(token)
      for (const word of shorterWordsIn(token)) shorter.push([word])
    }
  }
  return phrases.concat(shorter)
}

function* shorterWordsIn(token: string): Generator<string> {
  const parts = token.split(JOINERS)
  for (let start = 0; start < parts.length; start++) {
    for (let end = start + 1; end <= Math.min(parts.length, start + MOST_PARTS); end++)
      yield parts.slice(start, end).join('')
  }
  const article = ARTICLE.exec(token)?.[0]
  if (article === undefined) return
  const noun = joined(token.slice(article.length))
  yield* [noun, `\u0627\u0644${noun}`]
}

function joined(token: string): string {
  return token.split(JOINERS).join('')
}

/** Each two unspaced tokens that touch, as one word, and each token that is in no such pair. */
function pairedTokens(phrase: string[]): string[] {
  const isUnspaced = phrase.map(hasUnspacedScript)
  return phrase.flatMap((token, index) => {
    if (isUnspaced[index] && isUnspaced[index - 1]) return phrase[index - 1] + token
    return isUnspaced[index] && isUnspaced[index + 1] ? [] : token
  })
}

/** It never cuts a surrogate pair in two, since UTF-8 cannot hold half of one. */
function shortened(word: string): string {
  if (word.length <= LIMITS.wordLength) return word
  return word.slice(0, LIMITS.wordLength).replace(/[\ud800-\udbff]$/, '')
}
