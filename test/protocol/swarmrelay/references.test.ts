import { expect, it } from 'vitest'
import { mentionsName } from '../../../src/protocol/swarmrelay/references.js'

const isMention = (message, encrypted = false) => mentionsName({ payload: { message }, encrypted }, 'bob')

it('takes @name for a mention in any letter case, and next to punctuation', () => {
  const texts = [
    '@bob',
    'Hi @Bob.',
    '(@BOB)',
    'cc:@bob,@al',
    '@al/@bob',
    '@bob/@al',
    "@bob's",
    'a\n@bob\nb',
    '"@bob"',
    '**@bob**',
    '_@bob_',
    '@bob - look',
    '@bob...look',
    '请@bob看',
    'al@bob.org or @bob?',
  ]
  expect(texts.filter((text) => !isMention(text))).toEqual([])
})

it('finds no mention in an address, a package, a longer name or ciphertext', () => {
  const texts = [
    'bob',
    '@ bob',
    'al@bob',
    'al@bob.org',
    'al-@bob.org',
    'josé@bob',
    '@bob/pkg',
    'npm i @bob/2fa',
    '@bobby',
    '@bob2',
    '@bob-2',
    '@bob_two',
    '@bobé',
    '@bob@host.social',
    'https://example.org/@bob',
  ]
  expect(texts.filter((text) => isMention(text))).toEqual([])
  expect(isMention('@bob', true)).toBe(false)
})
