// Keys from an owner's BIP-39 phrase, by SLIP-0010. Whoever has the phrase can be every agent under it.
import { createHmac } from 'node:crypto'
import { generateMnemonic, mnemonicToSeedSync, validateMnemonic } from '@scure/bip39'
import { wordlist } from '@scure/bip39/wordlists/english.js'
import { SigningKey } from '../ed25519.js'
import { RookeryError } from '../errors.js'
import { signerOf } from './signature.js'
import type { Signer } from './types.js'

const HARDENED = 2 ** 31
const OWNER_PATH = "m/44'/0'/0'"
const PHRASE_LENGTHS = [12, 15, 18, 21, 24]

export function newPhrase(): string {
  return generateMnemonic(wordlist)
}

/**
 * Words may be in any letter case, on any lines, and numbered.
 * @throws {RookeryError} `invalid_key`. The message quotes no word, as the phrase is a secret.
 */
export function seedOfPhrase(phrase: string): Uint8Array {
  const words =
    phrase
      .normalize('NFKD')
      .toLowerCase()
      .replace(/\b\d+[.):]?/g, ' ')
      .match(/[^\s,;"]+/g) ?? []
  const unknown = words.findIndex((word) => !wordlist.includes(word))
  const problem = [
    unknown !== -1 && `word ${unknown + 1} is not on BIP-39's English list`,
    !PHRASE_LENGTHS.includes(words.length) && `it has ${words.length} words, and not 12, 15, 18, 21 or 24`,
    !validateMnemonic(words.join(' '), wordlist) && 'its checksum fails, so a word is wrong or out of place',
  ].find(Boolean)
  if (problem) throw new RookeryError('invalid_key', `This is not a valid phrase: ${problem}.`)
  return mnemonicToSeedSync(words.join(' '))
}

/** @throws {RookeryError} `invalid_input` unless every step of `path` is hardened and below 2^31. */
export function derive(seed: Uint8Array, path: string): { key: Uint8Array; chainCode: Uint8Array } {
  const indexes = path
    .split('/')
    .slice(1)
    .map((step) => Number.parseInt(step, 10))
  if (!/^m(?:\/\d+')*$/.test(path) || indexes.some((index) => index >= HARDENED)) {
    throw new RookeryError(
      'invalid_input',
      `An index is a whole number below ${HARDENED}, in a path of hardened steps.`,
    )
  }
  let node = createHmac('sha512', 'ed25519 seed').update(seed).digest()
  for (const index of indexes) {
    const data = Buffer.alloc(37)
    node.copy(data, 1, 0, 32)
    data.writeUInt32BE(HARDENED + index, 33)
    node = createHmac('sha512', node.subarray(32)).update(data).digest()
  }
  return { key: node.subarray(0, 32), chainCode: node.subarray(32) }
}

/** The owner's key, which is the one that ALF's reference runtime derives from the same phrase. */
export function ownerFromPhrase(phrase: string): Signer {
  return signerOf(new SigningKey(derive(seedOfPhrase(phrase), OWNER_PATH).key))
}

/** The seed of an owner's agent number `index`, in hex. */
export function agentSeedOf(phrase: string, index: number): string {
  return Buffer.from(derive(seedOfPhrase(phrase), `m/44'/0'/2'/${index}'`).key).toString('hex')
}
