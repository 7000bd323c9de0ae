import { randomBytes } from 'node:crypto'
import fc from 'fast-check'
import { expect, it } from 'vitest'
import { encryptText } from '../../../src/protocol/alf/cipher.js'
import { newMessage, parseMessage } from '../../../src/protocol/alf/message.js'
import { isSigned, openPayload, seal } from '../../../src/protocol/alf/sealing.js'
import { SealingBuffer } from '../../../src/protocol/alf/sealing-buffer.js'
import { LIMITS } from '../../../src/protocol/limits.js'
import { keyOf } from '../../support/fixtures.js'

const [alice, bob] = [keyOf('alice'), keyOf('bob')]

it('expands and encrypts to the same bytes as strings do, however the files are cut and moved', async () => {
  const size = fc.oneof(fc.nat(7), fc.nat(120_000))
  const files = fc.array(fc.array(size, { maxLength: 3 }), { maxLength: 3 })
  const between = fc.array(fc.string({ unit: 'grapheme', maxLength: 40 }), { minLength: 4, maxLength: 4 })
  const property = fc.asyncProperty(files, between, between, async (sizes, first, second) => {
    const [buffer, key, iv] = [new SealingBuffer(), randomBytes(32), randomBytes(12)]
    const [placeholders, base64] = [[], []]
    for (const pieces of sizes.map((each) => each.map((bytes) => randomBytes(bytes)))) {
      placeholders.push((await buffer.add(pieces)).data)
      base64.push(Buffer.concat(pieces).toString('base64'))
    }
    const textOf = (texts, data) => texts.map((text, index) => text + (data[index] ?? '')).join('')
    for (const texts of [first, second])
      expect(buffer.expand(textOf(texts, placeholders)).toString()).toBe(textOf(texts, base64))
    const sealed = buffer.encrypt(textOf(first, placeholders), key, iv)
    expect(buffer.expand(sealed).toString()).toBe(encryptText(textOf(first, base64), key, '', iv))
    buffer.release()
  })
  await fc.assert(property, { numRuns: 30 })
})

it.each([0, 1, 2])('seals a message with files at level %i, and its recipient reads them', async (level) => {
  const [buffer, bytes] = [new SealingBuffer(), randomBytes(100_000)]
  const header = { network: 'devnet', id: 'msg_1', from: alice.identity.did, to: bob.identity.did }
  const messageWith = (data) => {
    const attachments = [{ filename: 'é.bin', content_type: 'text/plain', transfer: 'inline', data }]
    return newMessage(header, { content: 'Here.', attachments }, 0)
  }
  const plain = messageWith(bytes.toString('base64'))
  const { wire, digest } = seal(messageWith((await buffer.add([bytes])).data), level, alice, { buffer })
  const received = parseMessage(buffer.expand(wire).toString())
  expect([received.digest, isSigned(received)]).toEqual([digest, level > 0])
  expect(openPayload(received.message, bob)).toMatchObject({ message: plain, isPayloadSigned: level > 0 })
  if (level < 2) expect(received.wire).toBe(seal(plain, level, alice).wire)
})

it('refuses to grow far past the limit of a message', async () => {
  const expand = () => new SealingBuffer().expand('x'.repeat(2 * LIMITS.mailSendBytes + 1))
  expect(expand).toThrow(expect.objectContaining({ code: 'too_large' }))
})
