// Writes src/protocol/unicode-tables.ts from a folder that holds the Unicode Character Database 15.0.0,
// such as /usr/share/unicode from Debian 12's package unicode-data.
import { readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'

const UNSPACED_SCRIPTS =
  /^(?:Han|Hiragana|Katakana|Bopomofo|Hangul|Yi|Tangut|Nushu|Thai|Lao|Khmer|Myanmar|Tibetan|Tai_Le|New_Tai_Lue|Tai_Tham|Tai_Viet|Javanese|Balinese|Buginese)$/

const folder = process.argv[2]
if (!folder) throw new Error('Usage: tsx scripts/unicode-tables.ts FOLDER')
if (!readFileSync(join(folder, 'Scripts.txt'), 'utf8').startsWith('# Scripts-15.0.0'))
  throw new Error(`${folder} holds another version of Unicode than 15.0.0.`)

/** The code points whose field in a file's column matches `value`. */
const select = (file: string, value: RegExp, column = 1): Set<number> => {
  const points = new Set<number>()
  for (const line of readFileSync(join(folder, file), 'utf8').split('\n')) {
    const fields = line.replace(/#.*/, '').split(';')
    if (!value.test(fields[column]?.trim() ?? '')) continue
    const [first = 0, last = first] = (fields[0] ?? '').split('..').map((hex) => Number.parseInt(hex, 16))
    for (let point = first; point <= last; point++) points.add(point)
  }
  return points
}

const category = (value: RegExp): Set<number> => select('extracted/DerivedGeneralCategory.txt', value)
const unassigned = category(/^Cn$/)
const letters = category(/^[LN]/)
const marks = category(/^M/)
const symbols = category(/^(?:So|Sc|No)$/)
const pictographs = select('emoji/emoji-data.txt', /^Extended_Pictographic$/)
const ignorable = select('DerivedCoreProperties.txt', /^Default_Ignorable_Code_Point$/)
const scripts = select('Scripts.txt', UNSPACED_SCRIPTS)
const abbreviations = select('UnicodeData.txt', /^<\w+> \w+ |^<circle> 003\d$/, 5)
const capitals = select('UnicodeData.txt', /./, 13)
const decomposing = select('UnicodeData.txt', /./, 5)
const zeros = select('UnicodeData.txt', /^0$/, 6)

/** The kana's signs of length and repetition belong to no script, and planes 2 and 3 are kept for ideographs. */
const isUnspaced = (point: number): boolean =>
  (letters.has(point) && (scripts.has(point) || (point >= 0x3000 && point <= 0x30ff))) ||
  (point >= 0x20000 && point <= 0x3ffff)

const TABLES = [
  table(
    'SPACED',
    'Digits, letters of scripts that put spaces between words, and code points that are not assigned.',
    (point) => (letters.has(point) || unassigned.has(point)) && !isUnspaced(point) && !pictographs.has(point),
  ),
  table('UNSPACED', 'Letters of scripts in which spaces do not show where a word ends.', isUnspaced),
  table('MARKS', 'Combining marks.', (point) => marks.has(point)),
  table('PICTOGRAPHS', 'Emoji, with the code points that are kept for later ones.', (point) =>
    pictographs.has(point),
  ),
  table(
    'INVISIBLE',
    'Characters that are not shown, except the zero-width space, the joiners, and the tags that spell flags.',
    (point) =>
      ignorable.has(point) &&
      !(point >= 0x200b && point <= 0x200d) &&
      !(point >= 0xe0020 && point <= 0xe007f),
  ),
  table(
    'NORMALIZABLE',
    'Assigned characters, except emoji and lone Hangul letters, which would merge with their neighbours.',
    (point) => !unassigned.has(point) && !pictographs.has(point) && !(point >= 0x3131 && point <= 0x318e),
  ),
  table(
    'ABBREVIATIONS',
    'Symbols that stand for a word or a number, such as ℃, ½ and ①.',
    (point) => symbols.has(point) && abbreviations.has(point) && !pictographs.has(point) && !isCjk(point),
  ),
  table(
    'CAPITALS',
    'Letters that have a lower case and do not decompose.',
    (point) => capitals.has(point) && !decomposing.has(point),
  ),
  table(
    'ZEROS',
    'The digit zero of each script. The other nine follow it.',
    (point) => zeros.has(point) && !decomposing.has(point),
  ),
]

/** Such as ㌔ and ㍿, which are written as part of the text around them. */
function isCjk(point: number): boolean {
  return point >= 0x3300 && point <= 0x337f
}

/** The source text of one table. */
function table(name: string, comment: string, has: (point: number) => boolean): string {
  const ranges: string[] = []
  for (let point = 0; point <= 0x10ffff; point++) {
    if (!has(point)) continue
    const first = point
    while (point < 0x10ffff && has(point + 1)) point++
    ranges.push(first === point ? first.toString(16) : `${first.toString(16)}-${point.toString(16)}`)
  }
  const lines = ranges.join(' ').replace(/(.{1,110})(?: |$)/g, '$1\n')
  return `\n/** ${comment} */\nexport const ${name}: string = \`\n${lines}\`\n`
}

writeFileSync(
  join(import.meta.dirname, '../src/protocol/unicode-tables.ts'),
  `// Written by scripts/unicode-tables.ts from the Unicode Character Database 15.0.0, © Unicode, Inc.
// Each table lists code points and ranges of them, in hex. They are part of the store's format.
${TABLES.join('')}`,
)
