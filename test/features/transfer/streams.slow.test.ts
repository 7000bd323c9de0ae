// Byte streams between two agents.
import { randomBytes } from 'node:crypto'
import { once } from 'node:events'
import { buffer, text } from 'node:stream/consumers'
import { finished } from 'node:stream/promises'
import { multiaddr } from '@multiformats/multiaddr'
import { describe, expect, it, onTestFinished, vi } from 'vitest'
import { Rookery } from '../../../dist/index.js'
import { STREAM_PROTOCOL } from '../../../src/features/transfer/streams/service.js'
import { FRAME, frame, Wire } from '../../../src/features/transfer/streams/wire.js'
import { duplexOf } from '../../../src/mesh/duplex.js'
import { verifyMessage } from '../../../src/protocol/alf/verify-message.js'
import { LIMITS } from '../../../src/protocol/limits.js'
import { signControl } from '../../../src/protocol/stream-control.js'
import { digestOf, MiB } from '../../support/files.js'
import { keyOf } from '../../support/fixtures.js'
import { didOf, startAgent, startCaller } from '../../support/mail.js'

const [ALICE, BOB] = ['alice', 'bob'].map(didOf)

async function connected({ home }) {
  const node = await Rookery.connect({ home })
  onTestFinished(() => node.close())
  return node
}

async function streamBetween(alice, bob) {
  const listener = await bob.streams.listen({ allow: [ALICE] })
  const ends = await Promise.all([alice.streams.open(BOB), listener.accept()])
  await listener.close()
  return ends
}

describe.each([
  ['start', async (node) => node],
  ['connect', connected],
])('after Rookery.%s', (_, reach) => {
  async function pair() {
    const first = await startAgent('alice')
    const second = await startAgent('bob', first)
    return { alice: await reach(first), bob: await reach(second), second }
  }

  it('closes each direction by itself', async () => {
    const { alice, bob } = await pair()
    const [near, far] = await streamBetween(alice, bob)
    expect([near.peer, far.peer]).toEqual([BOB, ALICE])
    const closed = Promise.all([once(near, 'close'), once(far, 'close')])
    near.end('question')
    far.end(`${await text(far)} answered`)
    expect(await text(near)).toBe('question answered')
    await closed
  })

  it('holds a writer back for a reader that stalls past the silence limit, and loses nothing', async () => {
    const { alice, bob } = await pair()
    vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout'], shouldAdvanceTime: true })
    onTestFinished(() => vi.useRealTimers())
    const [near, far] = await streamBetween(alice, bob)
    const data = randomBytes(20 * MiB)
    for (let at = 0; at < data.length; at += 65_536) near.write(data.subarray(at, at + 65_536))
    near.end()
    await expect.poll(() => data.length - near.writableLength).toBeGreaterThan(LIMITS.streamWindowBytes * 0.9)
    vi.advanceTimersByTime(LIMITS.streamSilenceMs + 1)
    vi.useRealTimers()
    far.end('the other way is clear')
    expect(await text(near)).toBe('the other way is clear')
    expect(data.length - near.writableLength).toBeLessThanOrEqual(LIMITS.streamWindowBytes)
    expect(digestOf(await buffer(far))).toBe(digestOf(data))
    await Promise.all([finished(near), finished(far)])
  })

  it('gives what arrived and then an error for an abort, a lost link and a stopped node', async () => {
    const { alice, bob, second } = await pair()
    const [near, far] = await streamBetween(alice, bob)
    await new Promise((resolve) => near.write('last words', resolve))
    near.destroy()
    const heard = []
    const hearing = (async () => {
      for await (const chunk of far) heard.push(chunk)
    })()
    await expect(hearing).rejects.toMatchObject({
      code: 'stream_aborted',
      message: `${ALICE} aborted the stream.`,
    })
    expect(heard.join('')).toBe('last words')

    const cut = (await streamBetween(alice, bob)).map((end) => text(end).catch(({ code }) => code))
    await bob.peers.forget(ALICE)
    expect(await Promise.all(cut)).toEqual(['stream_aborted', 'stream_aborted'])

    await bob.peers.connect(alice.addresses[0])
    const stopped = (await streamBetween(alice, bob)).map((end) => text(end).catch(({ code }) => code))
    await (await connected(second)).stop()
    expect(await Promise.all(stopped)).toEqual(['stream_aborted', 'not_running'])
  })

  it('keeps what a writer finished, though the writer has left', async () => {
    const { alice, bob } = await pair()
    const [near, far] = await streamBetween(alice, bob)
    const data = randomBytes(MiB)
    await once(near.end(data), 'finish')
    await alice.stop()
    expect(digestOf(await buffer(far))).toBe(digestOf(data))
    await expect(finished(far.end('too late'))).rejects.toMatchObject({ code: 'stream_aborted' })
  })

  it('accepts only allowed agents, and only while it listens', async () => {
    const { alice, bob } = await pair()
    const refusal = () => alice.streams.open(BOB).catch(({ code, message }) => ({ code, message }))
    const unheard = await refusal()
    expect(unheard.code).toBe('not_allowed')
    await bob.streams.listen({ allow: [didOf('carol')] })
    expect(await refusal()).toEqual(unheard)

    const opening = alice.streams.open(BOB, { waitMs: 90_000 })
    const listener = await bob.streams.listen({ allow: [ALICE] })
    for await (const stream of listener) {
      stream.end('one')
      break
    }
    expect(await text(await opening)).toBe('one')
    expect(await refusal()).toEqual(unheard)
    await expect(listener.accept()).rejects.toMatchObject({ code: 'cancelled' })
    await expect(bob.streams.listen({ allow: [] })).rejects.toMatchObject({ code: 'invalid_input' })
  })
})

it('turns away what a listener has no room for, and aborts its backlog when it closes', async () => {
  const alice = await startAgent('alice')
  const bob = await startAgent('bob', alice)
  const listener = await bob.streams.listen({ allow: [ALICE] })
  const waiting = await Promise.all(
    Array.from({ length: LIMITS.streamBacklog }, () => alice.streams.open(BOB)),
  )
  await expect(alice.streams.open(BOB)).rejects.toMatchObject({ code: 'busy' })
  const endings = waiting.map((stream) => text(stream).catch(({ code }) => code))
  await listener.close()
  expect(new Set(await Promise.all(endings))).toEqual(new Set(['stream_aborted']))
})

describe('on the wire', () => {
  /** Alice's connection to Bob, on which she presents an opening that `author` signed. */
  async function greet(author) {
    const bob = await startAgent('bob')
    const listener = await bob.streams.listen({ allow: [ALICE, didOf('carol')] })
    const { host } = await startCaller('alice')
    const stream = await host.dialProtocol(multiaddr(bob.addresses[0]), STREAM_PROTOCOL.id)
    const wire = new Wire(duplexOf(stream, MiB))
    const open = signControl('open', {}, { key: keyOf(author), network: 'devnet', peer: BOB }, Date.now())
    await wire.send(frame(FRAME.greeting, open.wire))
    const nextMessage = async () => {
      let next = await wire.read()
      while (next.type === FRAME.credit) next = await wire.read()
      expect(verifyMessage(String(next.body), keyOf('alice'), 'devnet')).toMatchObject({
        valid: true,
        from: BOB,
      })
      const { content_type, content, thread_id } = JSON.parse(String(next.body)).payload
      return { content_type, content, isInThread: thread_id === open.id }
    }
    return { wire, listener, nextMessage }
  }

  it('accepts and closes with signed ALF messages, and takes no unsigned end', async () => {
    const { wire, listener, nextMessage } = await greet('alice')
    expect(await nextMessage()).toEqual({
      content_type: 'application/alf-stream-accept+json',
      content: { endpoint: STREAM_PROTOCOL.id },
      isInThread: true,
    })
    const stream = (await listener.accept()).end()
    expect(await nextMessage()).toEqual({
      content_type: 'application/alf-stream-close+json',
      content: { reason: 'end' },
      isInThread: true,
    })
    await wire.send(frame(FRAME.end))
    await expect(text(stream)).rejects.toThrow('no valid close message')
  })

  it("rejects an allowed agent's opening that comes on another's connection", async () => {
    const { nextMessage } = await greet('carol')
    expect(await nextMessage()).toMatchObject({
      content_type: 'application/alf-stream-reject+json',
      content: { reason: 'bad_signature' },
    })
  })

  it('cuts off a peer that sends more than its credit', async () => {
    const { wire, listener, nextMessage } = await greet('alice')
    await nextMessage()
    const stream = await listener.accept()
    const body = Buffer.alloc(LIMITS.streamFrameBytes)
    for (let sent = 0; sent <= LIMITS.streamWindowBytes; sent += body.length)
      await wire.send({ type: FRAME.data, body })
    expect((await nextMessage()).content).toEqual({ reason: 'abort' })
    await expect(buffer(stream)).rejects.toThrow('broke the stream protocol')
  })
})
