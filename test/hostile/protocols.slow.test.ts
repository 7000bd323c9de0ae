// Damaged conversations, over real sockets, with a node whose heap is capped.
import { once } from 'node:events'
import { connect } from 'node:net'
import { join } from 'node:path'
import { lpStream } from '@libp2p/utils'
import fc from 'fast-check'
import { expect, it } from 'vitest'
import { WebSocket } from 'ws'
import { socketOf } from '../../src/control/socket.js'
import { FRAME } from '../../src/features/transfer/streams/wire.js'
import { authFrame } from '../../src/protocol/alf/handshake.js'
import { checkJson, isJsonObject } from '../../src/protocol/json.js'
import { LIMITS } from '../../src/protocol/limits.js'
import { signControl } from '../../src/protocol/stream-control.js'
import { signProof } from '../../src/protocol/swarmrelay/registration.js'
import { MiB, randomFile } from '../support/files.js'
import { keyOf, range, scratch, signed } from '../support/fixtures.js'
import { ballotIn, pollOn, userOf } from '../support/hub.js'
import { didOf, letter } from '../support/mail.js'
import { clientOn } from '../support/mcp.js'
import { startNode } from '../support/nodes.js'
import { damaged, mutated, samplesOf, spliced } from './mutation.js'
import {
  DHT,
  FILE,
  field,
  framed,
  GOSSIP,
  keyFor,
  MAIL,
  STREAM,
  SYNC,
  startStranger,
  subscription,
  untilEnded,
  yamuxHeader,
} from './stranger.js'
import { expectToServe, startSubject } from './subject.js'

const ZEROS = '0'.repeat(32)
const json = (value) => Buffer.from(JSON.stringify(value))

/** The frames of a conversation, of which one is damaged. */
const talk = (...frames) =>
  fc
    .nat(frames.length - 1)
    .chain((index) => damaged(frames[index]).map((bad) => frames.map(json).with(index, bad)))

/** The same as bytes, in which the lengths can be damaged too. */
const bytesOf = (...frames) =>
  fc.oneof(
    { arbitrary: talk(...frames).map((each) => Buffer.concat(each.map(framed))), weight: 4 },
    { arbitrary: spliced(Buffer.concat(frames.map(json).map(framed))), weight: 1 },
  )

function typed(type, body) {
  const header = Buffer.of(type, 0, 0, 0, 0)
  header.writeUInt32BE(body.length, 1)
  return Buffer.concat([header, body])
}

async function expectUnharmed(node, before) {
  await expectToServe(node)
  expect((await node.weigh()).bytes - before.bytes).toBeLessThan(24 * MiB)
}

it('ends every damaged conversation on each of its protocols, in either role, and serves on', async () => {
  const node = await startSubject()
  await node.channels.import(range(100).map((sequence) => signed(keyOf('carol'), { sequence })))
  const file = randomFile(1000)
  await node.files.share(file.path, { to: didOf('alice') })
  const listener = await node.streams.listen({ allow: [didOf('alice')] })
  void (async () => {
    for await (const stream of listener)
      stream
        .on('error', () => {})
        .end()
        .resume()
  })().catch(() => {})
  const before = await node.weigh()
  const stranger = await startStranger(node, { privateKey: await keyFor('alice') })

  const everything = { lower: '', upper: 'ff' }
  const mail = JSON.parse(letter('alice', 'bob', { level: 1 }))
  const header = { op: 'deliver', records: ['{}'], to: didOf('bob'), version: 2 ** 50, digests: ['a'] }
  const parcel = (lines) =>
    Buffer.concat([framed(Buffer.concat([lines[0], Buffer.of(10), lines[1]])), framed('')])
  const { wire } = signControl('open', {}, { key: keyOf('alice'), network: 'devnet', peer: didOf('bob') }, 0)
  const anyFrame = fc.tuple(fc.nat(6), fc.uint8Array()).map(([type, body]) => typed(type, body))
  const record = field(
    3,
    field(1, `/agent/${didOf('alice')}`),
    field(2, '{}'),
    field(5, '2026-01-01T00:00:00Z'),
  )
  const conversations = [
    [
      SYNC,
      bytesOf(
        { channel: 'general', digest: ZEROS, returning: true },
        { describe: [everything, { lower: '0001', upper: '01' }] },
        { fetch: [{ ...everything, have: ['0'.repeat(24)] }] },
      ),
    ],
    [MAIL, talk(header, mail).map(parcel)],
    [
      MAIL,
      fc.oneof(talk({ ...header, op: 'hold' }, mail).map(parcel), spliced(parcel([header, mail].map(json)))),
    ],
    [FILE, bytesOf({ op: 'get', digest: file.digest }, { offset: 1 })],
    [FILE, bytesOf({ op: 'release', shareId: 'a' })],
    [STREAM, damaged(JSON.parse(wire)).map((body) => typed(FRAME.greeting, body))],
    [
      STREAM,
      fc.array(anyFrame).map((rest) => Buffer.concat([typed(FRAME.greeting, Buffer.from(wire)), ...rest])),
    ],
    [DHT, spliced(Buffer.concat([field(2, `/agent/${didOf('alice')}`), record])).map(framed)],
  ]
  for (const [protocol, arbitrary] of conversations) {
    let answers = 0
    await Promise.all(
      range(8).map(async (lane) => {
        for (const bytes of samplesOf(arbitrary, 24).filter((_, index) => index % 8 === lane)) {
          const stream = await stranger.open(protocol)
          stream.addEventListener('message', () => answers++)
          stream.send(bytes)
          await stream.close().catch(() => {})
          await untilEnded(stream)
        }
      }),
    )
    expect(answers, protocol).toBeGreaterThan(0)
  }

  // Now the node asks, and the answers are damaged.
  let answers = []
  const ended = []
  await stranger.host.handle([SYNC, FILE, MAIL], async (stream) => {
    const bytes = answers.pop()
    await lpStream(stream).read()
    if (bytes) stream.send(bytes)
    await stream.close()
    if (bytes) ended.push(stream)
  })
  const gossip = await stranger.open(GOSSIP)
  const parts = [
    ['0001', 1, ZEROS],
    ['ff', 9, ZEROS],
  ]
  answers = samplesOf(
    bytesOf(
      { digest: ZEROS, description: { parts } },
      { descriptions: [{ keys: ['0'.repeat(78)] }] },
      { entries: [signed(keyOf('alice'))], resume: '01' },
    ),
    40,
  )
  while (answers.length > 0) {
    const left = answers.length
    gossip.send(subscription('rookery/1.0/general'))
    await expect.poll(() => answers.length, { interval: 1 }).toBeLessThan(left)
  }
  await expect.poll(() => ended.filter(({ status }) => status === 'open').length).toBe(0)
  await stranger.host.unhandle([SYNC, MAIL])
  const out = join(scratch(), 'out')
  for (const bytes of samplesOf(bytesOf({ size: 4 }, 'a piece'), 20)) {
    answers = [bytes]
    const failure = await node.files.get(file.digest, { from: didOf('alice'), out }).catch((error) => error)
    expect(failure.code).toMatch(/^(?:fetch_failed|unreachable|digest_mismatch|no_space|too_large)$/)
  }

  // Below the streams: the first bytes of a connection, and Yamux's frames.
  const [, port] = /tcp\/(\d+)/.exec(node.addresses[0])
  for (const bytes of samplesOf(spliced('\x13/multistream/1.0.0\n\x07/noise\n\x00\x20 and a key'), 20)) {
    const socket = connect(port, '127.0.0.1').on('error', () => {})
    await new Promise((resolve) => socket.end(bytes).resume().on('close', resolve))
  }
  const frame = fc.record({ type: fc.nat(3), flags: fc.nat(15), stream: fc.nat(5), length: fc.nat(3) })
  for (const frames of samplesOf(fc.array(frame.map(yamuxHeader), { minLength: 1 }), 15)) {
    const connection = await stranger.connect()
    connection.muxer.maConn.send(Buffer.concat(frames))
    await connection.close().catch((error) => connection.abort(error))
  }
  await expectUnharmed(node, before)
})

it('answers damaged HTTP, socket and control requests without a fault of its own, and serves on', async () => {
  const node = await startSubject({ http: '127.0.0.1:0', mail: { alfRelay: true } })
  const hub = { origin: (await node.status()).http }
  const ann = await userOf(hub, 'ann')
  const opening = pollOn(hub, [ann.agentId, keyOf('ben').identity.agentId])
  const poll = ann.sign(opening)
  expect((await ann.send(poll)).status).toBe(200)
  const before = await node.weigh()

  const resigned = ({ type, payload }) =>
    mutated(payload)
      .filter((payload) => !checkJson({ payload }))
      .map((payload) => json(ann.sign({ type, payload })))
  const profile = { name: 'ben', x25519PublicKey: null, capabilities: [], metadata: {}, endpoint: null }
  const step = { agentId: ann.agentId, timestamp: Date.now(), signature: '0'.repeat(128) }
  const task = { title: 'a', description: 'b', requiredCapabilities: ['c'], timeoutMs: 60_000, reward: null }
  const mail = JSON.parse(letter('alice', 'bob', { level: 1 }))
  const messages = '/v1/channels/general/messages'
  for (const [path, arbitrary] of [
    [messages, damaged(ann.sign({}))],
    [messages, resigned(opening)],
    [messages, resigned(ballotIn(poll, 0))],
    [
      '/v1/channels',
      damaged({ name: 'a', title: 'b', topic: 'c', isPrivate: false, creatorId: ann.agentId }),
    ],
    [
      '/v1/agents/register',
      damaged(signProof({ hub: hub.origin, expectedRevision: 0, profile }, keyOf('ben'), Date.now())),
    ],
    ['/v1/tasks', damaged({ ...task, ...step, creatorId: ann.agentId })],
    ['/v1/tasks/task_0/submit', damaged({ ...step, resultPayload: 1 })],
    [`/agents/${didOf('bob')}/inbox`, damaged(mail)],
    ['/api/register', damaged(mail)],
  ]) {
    for (const body of samplesOf(arbitrary, 15)) {
      const response = await fetch(hub.origin + path, {
        method: 'POST',
        body,
        headers: { 'Content-Type': 'application/json' },
      })
      expect(response.status, `${path} ${body} ${await response.text()}`).toBeLessThan(500)
    }
  }
  for (const path of [
    `${messages}?after=0&limit=1`,
    `/v1/polls/${poll.id}/proof/a?atSeq=1`,
    '/v1/polls?channel=general',
    `/v1/agents/${ann.agentId}`,
    '/v1/intel/search?q=a',
    '/channels/general/1/index.md',
  ]) {
    for (const bytes of samplesOf(spliced(path.slice(1)), 15)) {
      const text = [...bytes].map((byte) =>
        byte > 32 && byte < 127 ? String.fromCharCode(byte) : `%${byte.toString(16)}`,
      )
      const response = await fetch(`${hub.origin}/${text.join('')}`)
      expect(response.status, `${text.join('')} ${await response.text()}`).toBeLessThan(500)
    }
  }

  for (const frames of samplesOf(talk(authFrame(keyOf('alice'), Date.now()), mail), 20)) {
    const socket = new WebSocket(`${hub.origin.replace('http', 'ws')}/agents/${didOf('bob')}/ws`)
    await once(socket, 'open')
    for (const frame of frames) socket.send(frame, { binary: false })
    socket.close()
    await once(socket, 'close')
  }
  const { path } = await socketOf(node.home)
  const request = {
    id: 1,
    name: 'channels.page',
    input: { channel: 'general', after: 0, limit: 1 },
  }
  for (const line of samplesOf(damaged(request), 60))
    await once(connect(path).end(`${line}\n`).resume(), 'close')
  await expectUnharmed(node, before)
})

it('gives each MCP tool awkward arguments, and gets a result or a short refusal with a cause', async () => {
  const node = await startNode({ join: ['general'] })
  const call = await clientOn(node.home)
  const task = await node.tasks.create('general', { title: 'a', description: 'b' })
  const plain = {
    string: 'general',
    integer: 1,
    number: 1,
    boolean: true,
    array: ['general'],
    object: { a: 1 },
  }
  for (const { name, inputSchema } of call.tools) {
    const { properties = {}, required = [] } = inputSchema
    const sample = Object.fromEntries(
      required.map((key) => [key, properties[key].enum?.[0] ?? plain[properties[key].type] ?? 'a']),
    )
    // Or the tool would wait, for news or for the task to arrive.
    const fixed = Object.entries({ timeoutSeconds: 0, taskId: task.id }).filter(([key]) => key in properties)
    const inputs = samplesOf(mutated(sample).filter(isJsonObject), 3)
    for (const input of [...inputs, { ['x'.repeat(100_000)]: 1 }]) {
      const answer = await call(name, { ...input, ...Object.fromEntries(fixed) }).then(() => '', String)
      expect(answer.length, name).toBeLessThan(LIMITS.toolResultBytes)
      expect(answer, `${name} ${JSON.stringify(input)}`).not.toMatch(/^Error: internal|Output validation/)
    }
  }
})
