// Brings the spellings of a text that a search treats as equal to one form. The word index stores that
// form, so it must be the same on every version of Node. Classes of characters therefore come from fixed
// tables and never from `\p{…}`. Only characters of Unicode 15.0 are passed to `normalize` and
// `toLowerCase`, and Unicode's stability policy keeps the results for those from changing.
import * as TABLES from './unicode-tables.js'

/** A table as the inside of a character class, for a pattern with the `u` flag. */
export function classOf(table: string): string {
  return table.replace(/\w+/g, '\\u{$&}').replace(/\s/g, '')
}

/** Sorting marks takes quadratic time, so those that follow this many in a row are dropped. */
const MOST_MARKS = 30

const MARK = `[${classOf(TABLES.MARKS)}\\uff9e\\uff9f]`
const EXCESS_MARKS = new RegExp(`(${MARK}{${MOST_MARKS}})${MARK}+`, 'gu')
const NORMALIZABLE = new RegExp(`[${classOf(TABLES.NORMALIZABLE)}]+`, 'gu')
const CAPITALS = new RegExp(`[${classOf(TABLES.CAPITALS)}]+`, 'gu')
/** With the skin tones of emoji. */
const INVISIBLE = new RegExp(`[${classOf(`${TABLES.INVISIBLE} 1f3fb-1f3ff`)}]`, 'gu')
/** These and keycaps get spaces around them, so that `1½` does not become `11⁄2`. */
const ABBREVIATIONS = new RegExp(`[${classOf(TABLES.ABBREVIATIONS)}]|[#*0-9]\\u20e3`, 'gu')
/** A zero-width space or non-joiner matters only before a letter, and a joiner only before an emoji. */
const IDLE_JOINERS = new RegExp(
  `[\\u200b\\u200c](?![${classOf(TABLES.SPACED)}])|\\u200d(?![${classOf(TABLES.PICTOGRAPHS)}])`,
  'gu',
)

/** Marks that writers may leave out. In all other scripts, a mark makes a different word. */
const OPTIONAL_MARKS = [
  '300-36f 483-489 1ab0-1aff 1dc0-1dff 20d0-20e2 20e4-20f0 fe20-fe2f', // Latin, Greek and Cyrillic accents
  '55b 55c 55e', // Armenian signs of emphasis and question, which stand inside a word
  '591-5bd 5bf 5c1 5c2 5c4 5c5 5c7', // Hebrew points
  '610-61a 640 64b-65f 670 6d6-6dc 6df-6e8 6ea-6ed 898-89f 8ca-8ff', // Arabic vowels, hamza and tatweel
  '711 730-74a', // Syriac points
  '951-954', // Vedic accents
].join(' ')
/** Letters such as й, ї, ў and ќ are not accented forms of others. Only ё is commonly written without its mark. */
const CYRILLIC_LETTER = '(?!е\\u0308)[\\u0400-\\u052f][\\u0304\\u0306\\u0308\\u030b]|[гк]\\u0301'
const ACCENTS = new RegExp(`(${CYRILLIC_LETTER})|[${classOf(OPTIONAL_MARKS)}]`, 'gu')

/** Equal spellings that normalization leaves apart. Each is decomposed and in lower case. */
const SPELLINGS = new Map<string, string>([
  ...pairsOf('ß=ss ı=i ø=o ł=l đ=d ħ=h æ=ae œ=oe ς=σ'),
  // Apostrophes that Unicode counts as letters.
  ...pairsOf("\u02bb=' \u02bc='"),
  // Hebrew final letters.
  ...pairsOf('\u05da=\u05db \u05dd=\u05de \u05df=\u05e0 \u05e3=\u05e4 \u05e5=\u05e6'),
  // The Arabic and Persian forms of alef, yeh, kaf and heh.
  ...pairsOf('\u0671=\u0627 \u0649=\u064a \u06cc=\u064a \u06a9=\u0643 \u0629=\u0647 \u06d5\u0654=\u0647'),
  // The older encodings, with a joiner, of Malayalam's chillu letters and Bengali's khanda ta.
  ...pairsOf('ണ്\u200d=ൺ ന്\u200d=ൻ ര്\u200d=ർ ല്\u200d=ൽ ള്\u200d=ൾ ക്\u200d=ൿ ত্\u200d=ৎ'),
  // Thai and Lao that look the same, whichever way they were typed.
  ...pairsOf('เเ=แ ເເ=ແ'),
  ...[...'\u0e48\u0e49\u0e4a\u0e4b'].flatMap((tone) => pairsOf(`\u0e4d${tone}=${tone}\u0e4d`)),
  ...[...'\u0ec8\u0ec9\u0eca\u0ecb'].flatMap((tone) => pairsOf(`\u0ecd${tone}=${tone}\u0ecd`)),
  // The spacing forms of the kana's voicing marks.
  [' \u3099', '\u3099'],
  [' \u309a', '\u309a'],
  ...TABLES.ZEROS.trim().split(/\s/).slice(1).flatMap(digitsFrom),
])
const SPELLING = patternFor([...SPELLINGS.keys()])

/** The text without letter case, optional marks or invisible characters, and with one spelling of each letter. */
export function fold(text: string): string {
  const plain = normalize(text.replace(INVISIBLE, '').replace(ABBREVIATIONS, ' $& '), 'NFKD')
    .replace(CAPITALS, (capitals) => capitals.toLowerCase())
    .replace(SPELLING, (spelling) => SPELLINGS.get(spelling) as string)
    .replace(ACCENTS, '$1')
    .replace(IDLE_JOINERS, '')
  return normalize(plain, 'NFC')
}

function normalize(text: string, form: 'NFKD' | 'NFC'): string {
  return text.replace(EXCESS_MARKS, '$1').replace(NORMALIZABLE, (run) => run.normalize(form))
}

function pairsOf(list: string): [string, string][] {
  return list.split(' ').map((pair) => pair.split('=') as [string, string])
}

/** Pairs a script's ten digits with those of ASCII. */
function digitsFrom(zero: string): [string, string][] {
  return [...'0123456789'].map((digit) => [
    String.fromCodePoint(Number.parseInt(zero, 16) + Number(digit)),
    digit,
  ])
}

/** Single characters go into one class, which is much faster than as many alternatives. */
function patternFor(spellings: string[]): RegExp {
  const isSingle = (spelling: string): boolean => [...spelling].length === 1
  const sequences = spellings.filter((spelling) => !isSingle(spelling))
  return new RegExp(`${sequences.join('|')}|[${spellings.filter(isSingle).join('')}]`, 'gu')
}
