import { once } from 'node:events'
import { text } from 'node:stream/consumers'
import { expect, it } from 'vitest'
import { cliOn, jsonLines } from '../support/cli.js'
import { altered, keyOf, nested, payloadsOf, range, signed } from '../support/fixtures.js'
import { startNode } from '../support/nodes.js'

const alice = keyOf('alice')
const linesOf = (values) => values.map((value) => JSON.stringify(value)).join('\n')

async function start() {
  const node = await startNode({ join: ['general'] })
  return { node, cli: cliOn(node.home) }
}

it('posts the good lines of a file, and reports the bad ones by number', async () => {
  const { cli } = await start()
  const file = Buffer.concat([
    Buffer.from(
      `\ufeff"one"\r\n\r\n{oops\r\n${JSON.stringify(nested(20))}\r\n"${'x'.repeat(3_000_000)}"\r\n`,
    ),
    Buffer.from('"caf\xe9"\r\n"two"', 'latin1'),
  ])
  const { status, out, err } = await cli.feed(file, 'post', 'general', '--from', '-')
  expect({ status, payloads: payloadsOf(out) }).toEqual({ status: 1, payloads: ['one', 'two'] })
  expect(err.map(({ error }) => [error.line, error.code])).toEqual([
    [3, 'malformed'],
    [4, 'too_deep'],
    [5, 'too_large'],
    [6, 'malformed'],
  ])
})

it('posts each line as it arrives, and a follower prints it', async () => {
  const { cli } = await start()
  const follower = cli.launch('read', 'general', '--after', '0', '--limit', '2', '--follow', '--json')
  const writer = cli.launch('post', 'general', '--from', '-', '--json')
  for (const line of ['1\n', '2\n']) {
    writer.stdin.write(line)
    await once(writer.stdout, 'data')
  }
  expect(payloadsOf(jsonLines(await text(follower.stdout)))).toEqual([1, 2])
})

it('carries a channel to another node by export and import', async () => {
  const [from, to] = [await start(), await start()]
  await Promise.all(range(1100).map((index) => from.node.channels.post('general', index)))
  const { stdout } = await from.cli('export', 'general')
  expect(await to.cli.feed(stdout, 'import', '-')).toMatchObject({
    status: 0,
    value: { stored: 1100, duplicates: 0, refused: 0 },
  })
  expect((await to.cli.json('channels')).value.digest).toBe((await from.cli.json('channels')).value.digest)
})

const mixed = `${linesOf([signed(alice), altered(signed(alice), { sequence: 5 })])}\n\nnot json\n${linesOf([signed(alice, { sequence: 4_000_000_000 })])}`

it('imports around bad lines, and audits what it kept', async () => {
  const { cli } = await start()
  const { status, value, err } = await cli.feed(mixed, 'import', '-')
  expect({ status, value }).toEqual({ status: 2, value: { stored: 2, duplicates: 0, refused: 2 } })
  expect(err.map(({ error }) => [error.line, error.code])).toEqual([
    [2, 'bad_signature'],
    [4, 'malformed'],
  ])
  expect(await cli.json('audit', 'general')).toMatchObject({
    status: 1,
    value: { verified: 2, gaps: [{ missingCount: 3_999_999_999 }] },
  })
})

it('verifies a file with no node', async () => {
  expect(await cliOn().feed(mixed, 'verify', '-')).toMatchObject({
    status: 2,
    out: [
      { line: 1, valid: true },
      { line: 2, reason: 'bad_signature' },
      { line: 4, reason: 'malformed' },
      { line: 5, valid: true },
    ],
  })
  expect((await cliOn().feed(linesOf([signed(alice)]), 'verify', '-')).status).toBe(0)
  expect((await cliOn().feed('\n', 'verify', '-')).status).toBe(1)
})

it("does not let a peer's text drive the terminal, or pass for another post", async () => {
  const { node, cli } = await start()
  const hostile = 'x\x1b[2J\x9b1m\x07\r\u202e'
  const payload = { message: `${hostile}\n#general 9  agent_0000000000000000`, inReplyTo: hostile }
  const fields = { id: hostile, type: hostile, payload, timestamp: Number.MAX_SAFE_INTEGER }
  await node.channels.import([
    signed(alice, fields),
    signed(alice, fields),
    signed(alice, { channel: hostile.toLowerCase() }),
    signed(alice, { ...fields, payload: 1 }),
  ])
  for (const args of [
    ['read', 'general'],
    ['search', 'x'],
    ['audit', 'general'],
    ['status'],
    ['doctor'],
    ['export', 'general'],
  ]) {
    const { stdout } = await cli(...args)
    expect(stdout).toContain('\\u001b')
    expect(stdout.replaceAll('\n', '')).not.toMatch(/[\p{Cc}\u202e]/u)
    expect(stdout).not.toMatch(/^#general 9/m)
  }
  expect((await cli.json('read', 'general')).value.envelope.payload).toEqual(payload)
})

it.each([[[]], [['--follow']]])('ends quietly when its reader has had enough (%j)', async (flags) => {
  const { node, cli } = await start()
  await Promise.all(range(2500).map(() => node.channels.post('general', 'x'.repeat(500))))
  const reader = cli.launch('read', 'general', '--after', '0', ...flags)
  await once(reader.stdout, 'data')
  reader.stdout.destroy()
  expect(await Promise.all([text(reader.stderr), reader.closed])).toEqual(['', [0, null]])
})

it('signs nothing but what was meant: no rounded number, flag or fragment', async () => {
  const cli = cliOn()
  await cli.up()
  const from = (input) => cli.feed(input, 'post', 'general', '--from', '-')
  const plan = { message: '9007199254740993 "', tags: ['a', 'b'], n: 9007199254740992 }
  expect((await cli.json('post', 'general', '-Very cold')).error.message).toContain('put --')
  expect((await cli.json('post', 'general', '--payload', '{"id":9007199254740993}')).error.message).toContain(
    'rounded',
  )
  expect((await from(JSON.stringify([plan], null, 2))).error.message).toContain('one JSON value a line')
  expect(await from(JSON.stringify(plan, null, 2).slice(0, -1))).toMatchObject({ status: 1, out: [] })
  expect((await from(`\ufeff\r\n${JSON.stringify(plan, null, 2)}`)).out).toMatchObject([
    { envelope: { payload: plan }, storedSeq: 1 },
  ])
  expect(await from('{\n{"good":1}\n')).toMatchObject({
    status: 1,
    error: { line: 1 },
    out: [{ storedSeq: 2 }],
  })
})
