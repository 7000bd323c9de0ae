import { renameSync, statSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { describe, expect, it, onTestFinished } from 'vitest'
import { Rookery, RookeryError } from '../../dist/index.js'
import { altered, keyOf, nested, payloadsOf, range, scratch, signed } from '../support/fixtures.js'
import { startNode } from '../support/nodes.js'

async function connected(options) {
  const node = await Rookery.connect({ home: (await startNode(options)).home })
  onTestFinished(() => node.close())
  return node
}

describe.each([
  ['start', startNode],
  ['connect', connected],
])('after Rookery.%s', (_, open) => {
  it('numbers concurrent posts in the order of the calls, in a channel of tidied name', async () => {
    const { channels } = await open()
    const posted = await Promise.all(
      range(200).map((index) => channels.post(index % 2 ? ' #General' : 'general', index)),
    )
    expect(posted.map(({ envelope, storedSeq }) => [envelope.payload, envelope.sequence, storedSeq])).toEqual(
      range(200).map((index) => [index, index, index + 1]),
    )
    expect(await channels.read('GENERAL', { after: 0 })).toEqual(posted)
  })

  it('refuses a number that JSON would change, in whatever it signs', async () => {
    const { channels, dms, vaults, groups, mail, tasks, identity } = await open()
    const { key } = await vaults.create()
    for (const value of [{ id: 9007199254740993n }, { n: Infinity }, { n: Number.NaN }]) {
      for (const sign of [
        () => channels.post('general', value),
        () => dms.send(identity.did, value),
        () => vaults.post(key, value),
        () => groups.post('plans', value),
        () => mail.send(identity.did, { content: value }),
        () => mail.send(identity.did, { content: 'text', meta: value }),
        () => tasks.submit('task', value),
      ])
        await expect(sign()).rejects.toMatchObject({ code: 'malformed' })
    }
  })

  it('reads the newest, or from a cursor, across pages', async () => {
    const { channels } = await open()
    await Promise.all(range(1200).map((index) => channels.post('general', index)))
    const read = async (options) => payloadsOf(await channels.read('general', options))
    expect(await read()).toEqual(range(1200).slice(-50))
    expect(await read({ limit: 1100 })).toEqual(range(1200).slice(100))
    expect(await read({ after: 5, limit: 2 })).toEqual([5, 6])
    expect(await read({ after: 1200 })).toEqual([])
    await expect(read({ after: 1201 })).rejects.toMatchObject({ code: 'stale_cursor' })
    await expect(read({ after: -1 })).rejects.toMatchObject({ code: 'invalid_input' })
    await expect(channels.read('typo')).rejects.toMatchObject({ code: 'unknown_channel' })
  })

  it('follows history and then live posts, until it is aborted or closed', async () => {
    const node = await open()
    await node.channels.post('general', 'old')
    const abort = new AbortController()
    const all = node.channels.follow('general', { after: 0, signal: abort.signal })
    const live = node.channels.follow('general')
    await node.channels.post('general', 'new')
    const next = async (entries) => (await entries.next()).value?.envelope.payload
    expect([await next(all), await next(all), await next(live)]).toEqual(['old', 'new', 'new'])

    const [aborted, closed] = [all.next(), live.next()]
    abort.abort()
    expect((await aborted).done).toBe(true)
    await node.close()
    expect((await closed).done).toBe(true)
    await expect(node.status()).rejects.toMatchObject({ code: 'not_running' })
  })

  it('refuses a bad post by name, and spends no sequence and joins nothing for it', async () => {
    const { channels } = await open()
    const codeOf = (...args) =>
      channels.post(...args).catch((error) => error instanceof RookeryError && error.code)
    expect(await codeOf('general', nested(16))).toBe('too_deep')
    expect(await codeOf('general', 'x'.repeat(300_000))).toBe('too_large')
    expect(await codeOf('general', { value: Number.NaN })).toBe('malformed')
    expect(await codeOf('general', 1, { type: 'a|b' })).toBe('malformed')
    expect(await codeOf('a|b', 1)).toBe('invalid_input')
    expect(await channels.list({ all: true })).toEqual([])
    expect((await channels.post('general', { absent: undefined })).envelope).toMatchObject({
      sequence: 0,
      payload: {},
    })
  })

  it('signs the link to a parent that is named by a prefix', async () => {
    const { channels } = await open()
    const id = 'c373c8bd-c57d-486c-a1ce-32abc88dbb9d'
    await channels.import(
      [`urn:uuid:${id.toUpperCase()}`, 'c3-other'].map((id) => signed(keyOf('alice'), { id })),
    )
    const reply = (replyTo) => channels.post('general', { message: 'yes' }, { replyTo })
    expect((await reply('C373')).envelope).toMatchObject({ payload: { inReplyTo: id }, replyToId: id })
    await expect(reply('c3')).rejects.toMatchObject({ code: 'ambiguous_id' })
    await expect(reply('no-such-post')).rejects.toMatchObject({ code: 'not_found' })
  })

  it('imports the good entries among bad ones, and joins no channel for a forgery', async () => {
    const { channels } = await open()
    const good = signed(keyOf('alice'))
    const entries = [
      null,
      good,
      altered(good, { channel: 'forged' }),
      good,
      altered(good, { payload: nested(50_000) }),
    ]
    expect(await channels.import(entries)).toMatchObject({
      stored: 1,
      duplicates: 1,
      refused: [
        { index: 0, reason: 'malformed' },
        { index: 2, reason: 'bad_signature' },
        { index: 4, reason: 'too_deep' },
      ],
    })
    expect(await channels.list({ all: true })).toMatchObject([{ name: 'general', count: 1 }])
  })

  it('searches every channel, newest first', async () => {
    const { channels } = await open()
    const posts = [
      ['a', 'The café opens'],
      ['b', 'CAFE closed'],
      ['a', 'opens at nine'],
    ]
    await channels.import(
      posts.map(([channel, payload], timestamp) => signed(keyOf('alice'), { channel, payload, timestamp })),
    )
    expect(payloadsOf(await channels.search('cafe'))).toEqual(['CAFE closed', 'The café opens'])
    expect(payloadsOf(await channels.search('opens cafe'))).toEqual(['The café opens'])
    expect(payloadsOf(await channels.search('cafe', { channel: 'a' }))).toEqual(['The café opens'])
  })
})

it('keeps its key, channels, sequence and address across a restart', async () => {
  const first = await startNode({ join: ['left'] })
  await first.channels.post('general', 'one')
  await first.channels.leave('left')
  await first.close()
  const again = await startNode({ home: first.home })
  expect(again.addresses).toEqual(first.addresses)
  expect(await again.channels.post('general', 'two')).toMatchObject({
    storedSeq: 2,
    envelope: { sequence: 1 },
  })
  expect(await again.channels.list({ all: true })).toMatchObject([
    { name: 'general', joined: true },
    { name: 'left', joined: false },
  ])
})

it('tells a follower when the node stops under it', async () => {
  const node = await connected({ join: ['general'] })
  const waiting = expect(node.channels.follow('general').next()).rejects.toMatchObject({
    code: 'not_running',
  })
  await (await Rookery.connect({ home: node.home })).stop()
  await waiting
})

it('opens its socket to the owner alone', async () => {
  const { home } = await startNode()
  expect(statSync(join(home, 'run')).mode & 0o777).toBe(0o700)
  expect(statSync(join(home, 'run/control.sock')).mode & 0o777).toBe(0o600)
})

it('is reachable in a home whose path is too long for a socket', async () => {
  const home = join(scratch(), 'long'.repeat(40))
  expect((await connected({ home })).home).toBe(home)
})

it('keeps the order of the calls among replies and other posts', async () => {
  const { channels } = await startNode()
  const replyTo = (await channels.post('general', {})).envelope.id.slice(0, 13)
  const posts = range(40).map((index) => channels.post('general', { index }, index % 3 ? {} : { replyTo }))
  expect((await Promise.all(posts)).map(({ storedSeq }) => storedSeq - 2)).toEqual(range(40))
})

it('tells the reads that a stop cuts short that the node has stopped', async () => {
  const node = await startNode()
  await Promise.all(range(300).map((index) => node.channels.post('general', `word ${index}`)))
  const repeat = async (read) => {
    for (const _ of range(100_000)) await read()
  }
  const reads = [
    () => node.channels.audit('general'),
    () => node.tasks.list(),
    () => node.channels.search('word'),
    () => node.inbox.read(),
  ]
  const codes = Promise.all(reads.map((read) => repeat(read).catch(({ code }) => code)))
  await node.close()
  expect(await codes).toEqual(reads.map(() => 'not_running'))
})

it('refuses a store that has lost its CURRENT file, and deletes nothing', async () => {
  const node = await startNode()
  await node.channels.post('general', 'kept')
  await node.close()
  const [current, away] = ['store/CURRENT', 'CURRENT'].map((path) => `${node.home}/${path}`)
  renameSync(current, away)
  await expect(startNode({ home: node.home })).rejects.toMatchObject({ code: 'store_damaged' })
  renameSync(away, current)
  expect(await (await startNode({ home: node.home })).channels.read('general')).toHaveLength(1)
})

it('rejects with a RookeryError when the home to connect to is a file', async () => {
  const home = join(scratch(), 'file')
  writeFileSync(home, '')
  await expect(Rookery.connect({ home })).rejects.toMatchObject({ name: 'RookeryError', code: 'file_error' })
})
