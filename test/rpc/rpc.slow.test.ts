import { randomBytes } from 'node:crypto'
import { readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { Ajv } from 'ajv'
import { expect, it } from 'vitest'
import { LIMITS } from '../../src/protocol/limits.js'
import { COMMAND, cliOn, jsonLines, run } from '../support/cli.js'
import { scratch } from '../support/fixtures.js'
import { startNode } from '../support/nodes.js'
import { startTeam } from '../support/real-teams.js'
import { rpcOn } from '../support/rpc.js'

const request = (id, method, params) => JSON.stringify({ jsonrpc: '2.0', id, method, params })
const piped = (home, input) => run(process.execPath, [COMMAND, '--home', home, 'rpc'], { input })
const documentOf = async () => JSON.parse((await cliOn()('rpc', '--schema')).stdout)

const namesIn = (api, prefix = '') =>
  Object.entries(api).flatMap(([name, member]) => {
    if (typeof member === 'function') return prefix + name
    return member?.constructor === Object ? namesIn(member, `${prefix}${name}.`) : []
  })

it('describes every method of the library, with valid schemas, and needs no node for that', async () => {
  const { openrpc, methods } = await documentOf()
  const names = methods.map(({ name }) => name)
  expect(openrpc).toBe('1.3.2')
  expect(namesIn(await startNode()).filter((name) => !names.includes(name))).toEqual(['close'])
  expect(new Set(names).size).toBe(names.length)

  const ajv = new Ajv({ validateFormats: false, strictTypes: false })
  const accepts = Object.fromEntries(
    methods.map(({ name, params }) => [
      name,
      ajv.compile({
        properties: Object.fromEntries(params.map(({ name, schema }) => [name, schema])),
        required: params.filter(({ required }) => required).map(({ name }) => name),
        additionalProperties: false,
      }),
    ]),
  )
  for (const [name, params, isValid] of [
    ['channels.post', { channel: 'general', payload: null, replyTo: 'ab' }, true],
    ['channels.post', { channel: 'general' }, false],
    ['channels.read', { channel: 'general', limit: 5000 }, true],
    ['kv.list', {}, true],
    ['tasks.next', { channel: 'jobs' }, true],
    ['tasks.create', { channel: 'jobs', title: 5 }, false],
    ['locks.acquire', { names: 'src' }, true],
    ['locks.acquire', { names: ['src'], ttlMs: 1 }, false],
    ['mail.ask', { to: 'bob' }, false],
    ['files.get', { digest: 'ab'.repeat(32), from: 'bob', out: 'here' }, true],
  ])
    expect([name, params, accepts[name](params)]).toEqual([name, params, isValid])
})

it('answers each bad line with an error, and serves the next', async () => {
  const { home } = await startNode()
  const lines = [
    ['{"jsonrpc":', null, -32700],
    ['5', null, -32600],
    ['[]', null, -32600],
    ['{"jsonrpc":"2.0","id":{},"method":"status"}', null, -32600],
    ['{"jsonrpc":"2.0","id":9,"result":1}', null, -32600],
    [`"${'x'.repeat(LIMITS.toolRequestBytes)}"`, null, -32600],
    ['{"id":"old","method":"status"}', 'old', -32600],
    [request('unknown', 'channel.post'), 'unknown', -32601, 'The nearest is channels.post'],
    [request('inner', 'peers.cutOff', { peerIds: [] }), 'inner', -32601],
    [request('inherited', 'constructor'), 'inherited', -32601],
    [request('array', 'channels.join', ['general']), 'array', -32602, 'by name'],
    [request('typo', 'kv.get', { key: 'a', stal: true }), 'typo', -32602, 'It has key, stale'],
    [request('missing', 'channels.read', {}), 'missing', -32602, 'channel: missing'],
    [request('window', 'kv.watch', { window: 0 }), 'window', -32602, 'window'],
    [
      request('big', 'channels.post', { channel: 'a', payload: 7 }).replace('7', '9007199254740993'),
      'big',
      -32602,
      'rounded',
    ],
    [
      request('deep', 'channels.post', { channel: 'a', payload: 7 }).replace(
        '7',
        '['.repeat(1e5) + ']'.repeat(1e5),
      ),
      'deep',
      -32000,
      'deep',
    ],
    [request('failed', 'kv.get', { key: 'a' }), 'failed', -32000, 'team'],
  ]
  const rpc = rpcOn(home)
  for (const [line, id, code, cause = ''] of lines) {
    rpc.write(line)
    expect(await rpc.answerTo(id)).toMatchObject({ error: { code, message: expect.stringContaining(cause) } })
  }
  expect(rpc.messages.at(-1).error.data).toEqual({ code: 'needs_team' })
  expect(await rpc.call('status')).toMatchObject({ home })
})

it('gives no method an internal error for a parameter of the wrong type', async () => {
  const [alice] = await startTeam(['alice'])
  const rpc = rpcOn(alice.home)
  const faults = []
  const harmless = ({ name }) => !/^(?:stop|openConsole|team\.leave|backup|team\.export)$/.test(name)
  for (const { name, params } of (await documentOf()).methods.filter(harmless)) {
    const required = params.filter((each) => each.required).map((each) => [each.name, 'a'])
    for (const param of params) {
      for (const wrong of [null, -1.5, [null], { a: [] }]) {
        const call = rpc.begin(name, { ...Object.fromEntries(required), [param.name]: wrong })
        call.cancel()
        const { error } = await Promise.race([call, answerRuns(rpc, call)])
        if (error?.code === -32603) faults.push([name, param.name, wrong, error.message])
      }
    }
  }
  expect(faults).toEqual([])
})

/** Answers a call's handler, if it has one, until the call ends. */
async function answerRuns(rpc, call) {
  let isOver = false
  void call.then(() => (isOver = true))
  await expect.poll(() => isOver || call.runs().length > 0, { interval: 2 }).toBe(true)
  if (!isOver) rpc.send({ id: call.runs()[0].id, result: null })
  return call
}

it('serves a piped file of more calls than it runs at once, in order, however it was saved', async () => {
  const node = await startNode()
  const count = LIMITS.rpcCalls + 1000
  const posts = Array.from({ length: count }, (_, n) =>
    request(n, 'channels.post', { channel: 'many', payload: n }),
  )
  const { stdout, status } = await piped(node.home, `\ufeff${posts.join('\r\n\r\n')}`)
  expect([status, jsonLines(stdout).filter(({ result }) => result).length]).toEqual([0, count])
  const stored = await node.channels.read('many', { after: 0 })
  expect(stored.map(({ envelope }) => envelope.payload)).toEqual([...posts.keys()])
})

it('serves batches and notifications, and ends with its input even while it follows', async () => {
  const node = await startNode()
  const post = (id, payload) => request(id, 'channels.post', { channel: 'batch', payload })
  const input = [
    `[${post(1, 'a')},${post(undefined, 'b')},5]`,
    `[${post(undefined, 'c')}]`,
    request(2, 'mail.follow'),
    request(3, 'inbox.read', { waitMs: 200 }),
  ]
  const { stdout, stderr, status } = await piped(node.home, input.join('\n'))
  const replies = jsonLines(stdout)
  expect({ stderr, status, count: replies.length }).toEqual({ stderr: '', status: 0, count: 3 })
  expect(replies.find(Array.isArray)).toMatchObject([
    { id: 1, result: {} },
    { id: null, error: { code: -32600 } },
  ])
  expect(replies.find(({ id }) => id === 2).result).toBeNull()
  expect(replies.find(({ id }) => id === 3).result.items).toEqual([])
  expect((await node.channels.read('batch')).map(({ envelope }) => envelope.payload)).toEqual(['a', 'b', 'c'])
})

it('holds items back for a full window, while other calls go on and can be cancelled', async () => {
  const node = await startNode()
  await Promise.all(Array.from({ length: 20 }, (_, n) => node.channels.post('general', n)))
  const rpc = rpcOn(node.home)
  const [narrow, wide] = [{ window: 3 }, {}].map((window) =>
    rpc.begin('channels.follow', { channel: 'general', after: 0, ...window }),
  )
  await expect.poll(wide.items).toHaveLength(20)
  expect(narrow.items()).toHaveLength(3)
  await rpc.call('rpc.ack', { call: narrow.id, count: 4 })
  await expect.poll(() => narrow.items().map(({ storedSeq }) => storedSeq)).toEqual([1, 2, 3, 4, 5, 6, 7])

  rpc.write(request(wide.id, 'status'))
  expect((await wide).error.code).toBe(-32600)
  const waiting = rpc.begin('inbox.read', { waitMs: 3_600_000 })
  for (const call of [narrow, waiting]) call.cancel()
  expect([(await narrow).result, (await waiting).error.data.code]).toEqual([null, 'cancelled'])
})

it('refuses a wait too many, and still hears a cancellation', async () => {
  const rpc = rpcOn((await startNode()).home)
  const wait = () => rpc.begin('inbox.read', { waitMs: 3_600_000 })
  const [first] = Array.from({ length: LIMITS.rpcCalls }, wait)
  expect((await wait()).error.data.code).toBe('limit_exceeded')
  first.cancel()
  await first
  expect(await rpc.call('inbox.read', { waitMs: 1 })).toMatchObject({ items: [] })
})

it('carries attachments, files with their progress, and byte streams', async () => {
  const [alice, bob] = (await startTeam(['alice', 'bob'])).map(({ home }) => rpcOn(home))
  const bytes = randomBytes(300_000)
  const data = bytes.toString('base64')

  const mails = bob.begin('mail.follow')
  await alice.call('mail.send', { to: 'bob', content: 'here', attachments: [{ filename: 'a.bin', data }] })
  await expect.poll(mails.items).toHaveLength(1)
  expect(readFileSync(mails.items()[0].attachments[0].path).equals(bytes)).toBe(true)

  const [path, out] = ['in', 'out'].map((name) => join(scratch(), name))
  writeFileSync(path, bytes)
  const { digest } = await alice.call('files.share', { path, to: 'bob' })
  const getting = bob.begin('files.get', { digest, from: 'alice', out, onProgress: true })
  expect((await getting).error).toBeUndefined()
  expect(getting.notices()[0]).toMatchObject({ size: bytes.length })
  expect(readFileSync(out).equals(bytes)).toBe(true)

  const listening = bob.begin('streams.listen', { allow: ['alice'] })
  const { stream } = await alice.call('streams.open', { agent: 'bob', waitMs: 90_000 })
  await expect.poll(listening.items).toHaveLength(1)
  const accepted = { stream: listening.items()[0].stream }
  const reading = bob.begin('streams.read', accepted)
  await Promise.all([alice.call('streams.write', { stream, data }), alice.call('streams.end', { stream })])
  expect((await reading).result).toBeNull()
  expect(Buffer.concat(reading.items().map((item) => Buffer.from(item, 'base64'))).equals(bytes)).toBe(true)
  await bob.call('streams.destroy', accepted)
  expect((await alice.begin('streams.read', { stream })).error.data.code).toBe('stream_aborted')
  listening.cancel()
  expect((await listening).result).toBeNull()
})

it.each(['SIGTERM', 'the end of its input'])('releases its locks and its task at %s', async (cause) => {
  const [alice] = await startTeam(['alice'])
  const rpc = rpcOn(alice.home)
  const { id } = await alice.tasks.create('jobs', { title: 'long', repeatable: true })
  await rpc.call('locks.acquire', { names: 'a', ttlMs: 3_600_000 })
  const calls = [rpc.begin('locks.run', { names: 'b' }), rpc.begin('tasks.work', { channel: 'jobs' })]
  await expect.poll(() => calls.flatMap(({ runs }) => runs())).toHaveLength(2)
  if (cause === 'SIGTERM') rpc.child.kill(cause)
  else rpc.child.stdin.end()
  expect(await rpc.child.closed).toEqual([0, null])
  expect(await alice.locks.list()).toEqual([])
  expect((await alice.tasks.show(id)).attempts).toMatchObject([{ outcome: 'failed' }])
})

it('answers with the cause if no node can start, and ends with it', async () => {
  const home = scratch()
  writeFileSync(join(home, 'config.json'), '{')
  const { stdout, stderr, status } = await piped(home, request(1, 'status'))
  expect(jsonLines(stdout)).toMatchObject([{ id: 1, error: { data: { code: 'invalid_config' } } }])
  expect({ status, stderr }).toEqual({ status: 1, stderr: expect.stringContaining('config.json') })
})

it('refuses the flags of a team without one', async () => {
  const { status, error } = await cliOn().json('rpc', '--as', 'worker')
  expect([status, error.message]).toEqual([1, '--as needs --team NAME.'])
})
