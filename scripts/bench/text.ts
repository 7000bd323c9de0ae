// Text that neither compresses nor indexes better than prose: made-up words, used by Zipf's law.
import { randomInt } from 'node:crypto'

export const CHANNEL = 'bench'

const VOCABULARY = 30_000
/** With it, an envelope has about 800 bytes. */
const TEXT_LENGTH = 350
const LETTERS = 'etaoinshrdlcumwfgypbvk'

/** The common ones are short. */
function wordAt(rank: number): string {
  const digits = (rank * rank * 7 + rank).toString(LETTERS.length)
  return [...digits].map((digit) => LETTERS[Number.parseInt(digit, LETTERS.length)]).join('')
}

const WORDS = Array.from({ length: VOCABULARY }, (_, rank) => wordAt(rank + 1))

export function someText(): string {
  const words: string[] = []
  for (let length = 0; length < TEXT_LENGTH; length += (words.at(-1) as string).length + 1)
    words.push(WORDS[Math.floor(VOCABULARY ** Math.random()) - 1] as string)
  return words.join(' ')
}

/** Made beforehand, so that no measure includes the making. */
export function textSource(count = 20_000): () => string {
  const texts = Array.from({ length: count }, someText)
  let next = randomInt(count)
  return (): string => texts[next++ % count] as string
}
