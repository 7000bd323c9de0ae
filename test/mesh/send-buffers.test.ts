import { expect, it } from 'vitest'
import { releaseAfter, sendBuffer } from '../../src/mesh/send-buffers.js'

const LARGE = 65_000

it('lends a buffer again only once the end of its message has been sent', () => {
  const message = sendBuffer(LARGE)
  expect(releaseAfter(message.subarray(0, 100))).toBeUndefined()
  const onSent = releaseAfter(message.subarray(100))
  expect(sendBuffer(LARGE).buffer).not.toBe(message.buffer)
  onSent()
  const next = sendBuffer(LARGE + 1)
  expect(next).toHaveLength(LARGE + 1)
  expect(next.buffer).toBe(message.buffer)
  expect(sendBuffer(LARGE).buffer).not.toBe(message.buffer)
})

it('keeps no buffer whose write failed, and none that it did not lend', () => {
  const message = sendBuffer(LARGE)
  releaseAfter(message)(new Error('reset'))
  expect(sendBuffer(LARGE).buffer).not.toBe(message.buffer)
  expect(releaseAfter(Buffer.alloc(LARGE))).toBeUndefined()
  expect(releaseAfter(sendBuffer(100))).toBeUndefined()
})
