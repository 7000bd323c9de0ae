import fc from 'fast-check'
import { describe, expect, it } from 'vitest'
import { SigningKey } from '../../../src/protocol/ed25519.js'
import { LIMITS } from '../../../src/protocol/limits.js'
import { checkEntry, signEntry } from '../../../src/protocol/swarmrelay/entry.js'
import { packBatches, topicOf, unpackGossip } from '../../../src/protocol/swarmrelay/gossip.js'
import { verifyEntry } from '../../../src/protocol/swarmrelay/verify.js'
import { altered, keyOf, nested, range, signed, verified } from '../../support/fixtures.js'
import { describeVectors } from '../../support/vectors.js'

const alice = keyOf('alice')
const judge = ({ envelope, publicKey }) => verifyEntry({ envelope, senderPublicKey: publicKey })

describeVectors('swarmrelay/envelopes.json', ({ agents, valid, invalid, lenient, upstream }) => {
  it.each(valid)('signs and accepts $name', ({ signer, envelope, wire, topic }) => {
    const key = new SigningKey(Buffer.from(agents.find(({ name }) => name === signer).seed, 'hex'))
    const { id, channel, type, sequence, timestamp, payload, checksum, signature } = envelope
    expect(signEntry({ id, channel, type, sequence, timestamp, payload }, key).envelope).toMatchObject({
      checksum,
      signature,
    })
    expect(verifyEntry(JSON.parse(wire))).toEqual({ valid: true })
    expect(topicOf('stock', channel)).toBe(topic)
  })

  it.each(invalid)('refuses $name', (vector) => {
    const isIllFormed = ['signature-short', 'checksum-recased-after-signing'].includes(vector.name)
    expect(judge(vector)).toMatchObject({ valid: false, reason: isIllFormed ? 'malformed' : vector.reason })
  })

  it.each(lenient)('refuses $name, which the reference lets through', (vector) => {
    expect(judge(vector).valid).toBe(false)
  })

  it('accepts envelopes that the reference itself signed', () => {
    expect(judge({ envelope: upstream.offer, publicKey: upstream.offererPublicKey }).valid).toBe(true)
    expect(judge({ envelope: upstream.acceptance, publicKey: upstream.acceptorPublicKey }).valid).toBe(true)
  })
})

describe('limits', () => {
  const room = LIMITS.envelopeBytes - JSON.stringify(signed(alice, { payload: '' }).envelope).length
  const values = (count) => [...range(7).map(() => range(1023)), range(count - 7 * 1024 - 11)]

  it.each([
    ['bytes', 'x'.repeat(room), 'x'.repeat(room + 1), 'too_large'],
    ['depth', nested(15), nested(16), 'too_deep'],
    ['entries in a container', range(1024), range(1025), 'too_large'],
    ['values', values(8192), values(8193), 'too_large'],
    ['member name', { ['k'.repeat(256)]: 1 }, { ['k'.repeat(257)]: 1 }, 'too_large'],
  ])('takes the most %s, and refuses one more', (_, most, tooMuch, reason) => {
    expect(verifyEntry(signed(alice, { payload: most }))).toEqual({ valid: true })
    expect(verifyEntry(altered(signed(alice), { payload: tooMuch }))).toMatchObject({ reason })
    expect(() => signed(alice, { payload: tooMuch })).toThrow(expect.objectContaining({ code: reason }))
  })

  it('refuses nesting that would overflow the stack', () => {
    expect(verifyEntry(altered(signed(alice), { extra: nested(100_000) }))).toMatchObject({
      reason: 'too_deep',
    })
  })

  it.each([Number.NaN, Infinity, new Date(0), 1n, new Map(), [undefined]])('will not sign %o', (value) => {
    expect(() => signed(alice, { payload: { value } })).toThrow('is not a JSON value')
  })
})

describe('unsigned fields', () => {
  const nonce = '0'.repeat(24)
  const sealed = altered(signed(alice, { payload: { ciphertext: 'ab'.repeat(16) } }), {
    encrypted: true,
    nonce,
  })

  it('do not change the identity of a plain entry, and unknown ones are dropped', () => {
    const entry = signed(alice)
    const copy = checkEntry(altered(entry, { replyToId: 'x', storedSeq: 7, extra: 1 }))
    expect(copy.identity).toBe(checkEntry(entry).identity)
    expect(JSON.parse(copy.wire)).toEqual(altered(entry, { replyToId: 'x' }))
  })

  it('give a spoiled copy of an encrypted entry its own identity', () => {
    const copies = [
      {},
      { nonce: '1'.repeat(24) },
      { ephemeralPublicKey: '2'.repeat(64) },
      { encrypted: false },
    ]
    const identities = copies.map((fields) => checkEntry(altered(sealed, fields)).identity)
    expect(new Set(identities.filter(Boolean)).size).toBe(4)
  })

  it('must mark what is in a dm- channel as encrypted', () => {
    expect(() => signed(alice, { channel: 'dm-a-b' })).toThrow(
      expect.objectContaining({ code: 'encryption_required' }),
    )
  })
})

it('refuses any change to a signed member, and never throws', () => {
  const entry = signed(alice)
  const property = fc.property(
    fc.constantFrom(...Object.keys(entry.envelope)),
    fc.anything(),
    (name, value) => {
      fc.pre(value !== entry.envelope[name])
      expect(verifyEntry(altered(entry, { [name]: value })).valid).toBe(false)
      expect(verifyEntry(value).valid).toBe(false)
    },
  )
  fc.assert(property, { seed: 2, numRuns: 1000 })
})

it('packs batches that a receiver takes whole and in order', () => {
  const entries = range(600).map((sequence) =>
    verified(alice, { sequence, payload: 'é'.repeat(sequence % 100 ? 10 : 100_000) }),
  )
  const batches = [...packBatches(entries.map(({ wire }) => wire))]
  const received = batches.flatMap((batch) => unpackGossip('batch', Buffer.from(batch)))
  expect(received.map(({ identity }) => identity)).toEqual(entries.map(({ identity }) => identity))
})
