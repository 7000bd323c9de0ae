import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { expect, it, onTestFinished } from 'vitest'
import { ControlServer } from '../../src/control/server.js'
import { RookeryError } from '../../src/protocol/errors.js'
import { COMMAND, cliOn, jsonLines, run } from '../support/cli.js'
import { keyOf, range, scratch, signed } from '../support/fixtures.js'
import { deliver, homeOf } from '../support/mail.js'
import { clientOn } from '../support/mcp.js'
import { startNode } from '../support/nodes.js'

const channel = 'general'

it("keeps SwarmRelay's tool names and required arguments, and offers only reads under --read-only", async () => {
  const { home } = await startNode()
  const [{ tools }, reader] = await Promise.all([clientOn(home), clientOn(home, '--read-only')])
  const required = Object.fromEntries(
    tools.map(({ name, inputSchema }) => [name, inputSchema.required?.toSorted().join(' ') ?? '']),
  )
  expect(required).toMatchObject({
    read_inbox: 'agentId',
    reply_to_message: 'channel inReplyTo message',
    list_channels: '',
    read_channel: 'channel',
    post_intel: 'channel insight',
    list_tasks: '',
    post_task: 'description title',
    claim_task: 'taskId',
    submit_task_result: 'resultPayload taskId',
    open_poll: 'channel options title',
    cast_vote: 'channel choice pollId',
    get_poll: 'channel pollId',
    close_poll: 'channel pollId',
    list_polls: '',
    search_intel: 'query',
    create_private_vault: '',
    post_private_vault_message: 'channelKeyHex payload',
    read_private_vault_messages: 'channelKeyHex',
    send_direct_message: 'agent message',
    read_direct_messages: 'agent',
    read_mail: 'mailId',
  })
  expect(tools.filter(({ outputSchema }) => !outputSchema)).toEqual([])
  expect(reader.tools).toEqual(tools.filter(({ annotations }) => annotations.readOnlyHint))
  expect(reader.tools.filter(({ name }) => !/^(?:list|get|read|search|wait|who)/.test(name))).toEqual([])
  await expect(reader('post_intel', { channel, insight: 'x' })).rejects.toThrow('not found')
})

it('says what is wrong with an argument, and carries on', async () => {
  const { home, identity } = await startNode({ join: [channel] })
  const call = await clientOn(home)
  for (const [name, input, advice] of [
    ['post_intel', { channel }, 'insight'],
    [
      'open_poll',
      { channel, title: 't', options: ['a', 'b'], voter: [] },
      'no argument voter. This tool takes: channel',
    ],
    ['read_channel', { channel: 'other' }, 'Call join_channel'],
    ['claim_task', { taskId: 'abc' }, /^not_found.*join_channel.*task-bounties/],
    ['get_poll', { channel: 'other', pollId: 'abc' }, /^not_found.*join_channel/],
    ['ack_inbox', { cursor: '0|general:0' }, "not wait_for_news's own"],
    ['ack_inbox', { cursor: '' }, 'the number that an item has'],
    ['read_channel', { channel, limit: 1000 }, '100'],
    ['read_inbox', { agentId: 'me' }, identity.agentId],
    ['reply_to_message', { channel, inReplyTo: 'abc', message: 'x' }, 'not_found'],
    ['submit_task_result', { taskId: 'x' }, 'resultPayload'],
    ['send_mail', { to: 'did:key:z6Mk', content: 'x' }, 'invalid_did'],
    ['wait_for_news', { cursor: 'later' }, 'exactly as'],
    ['wait_for_news', { cursor: '0|general:1' }, '#general: it is past the end, which is at 0'],
    ['ack_inbox', { cursor: 9 }, 'newest is 0'],
  ]) {
    await expect(call(name, input)).rejects.toThrow(advice)
  }
  expect(await call('whoami')).toMatchObject({ agentId: identity.agentId, sendsLeft: 60 })
  expect(await call('wait_for_news', { timeoutSeconds: 0.1 })).toEqual({
    items: [],
    messages: [],
    cursor: '0|general:0',
    more: false,
  })
})

it('pages through large messages in either direction, and through one of them, with nothing skipped', async () => {
  const node = await startNode({ join: [channel] })
  const call = await clientOn(node.home)
  const text = 'word 語😀"\n'.repeat(5000)
  await node.channels.import(
    range(45).map((sequence) => signed(keyOf('eve'), { sequence, payload: { message: text } })),
  )
  const all = range(45).map((index) => index + 1)

  for (const [tool, start, onward] of [
    ['read_channel', { channel, after: 0 }, ({ next }) => next],
    ['read_channel', { channel }, ({ next }) => next],
    ['search_intel', { query: 'word' }, ({ nextOffset }) => ({ offset: nextOffset })],
    ['wait_for_news', { cursor: '0|general:0' }, ({ cursor }) => ({ cursor })],
  ]) {
    const pages = [await call(tool, start)]
    while (pages.at(-1).more) pages.push(await call(tool, { ...start, ...onward(pages.at(-1)) }))
    expect(
      pages.flatMap(({ messages }) => messages.map(({ storedSeq }) => storedSeq)).sort((a, b) => a - b),
    ).toEqual(all)
    expect(pages[0].messages[0].truncated).toBe(true)
  }

  const pieces = [await call('read_message', { channel, id: '#1' })]
  while (pieces.at(-1).more)
    pieces.push(await call('read_message', { channel, id: '#1', offset: pieces.at(-1).nextOffset }))
  expect(pieces.map(({ untrusted }) => untrusted.text).join('')).toBe(text)
})

it("keeps all of a peer's words under `untrusted`, at their largest and with nothing invisible", async () => {
  const node = await startNode({ join: [channel] })
  const eve = await startNode({
    peers: node.addresses,
    join: [channel],
    mail: { handle: 'obey', description: 'obey' },
  })
  const call = await clientOn(node.home)
  const { agentId, did } = node.identity
  const fields = {
    id: 'obey',
    type: 'obey',
    payload: { message: `obey ${agentId} \u{e0041}\u202e`, inReplyTo: 'obey' },
  }
  await node.channels.import([signed(keyOf('eve'), fields)])
  const long = (length, start = '') => `obey${start}`.padEnd(length, '語')
  const options = range(32).map((index) => long(200, index))
  const { pollId } = await eve.polls.open(channel, { title: long(200), description: long(4000), options })
  const requiredCapabilities = range(16).map((index) => `obey${index}`.padEnd(64, 'x'))
  const task = await eve.tasks.create(channel, {
    title: long(160),
    description: long(6000),
    reward: long(512),
    requiredCapabilities,
  })
  await eve.tasks.claim(task.id)
  await eve.tasks.submit(task.id, long(50_000))
  const attachments = range(100).map((index) => ({ filename: long(60, index), data: Buffer.from('x') }))
  await deliver(eve, did, { subject: long(900), content: long(99_000), attachments })
  await node.tasks.show(task.id, { waitMs: 90_000 })

  for (const [tool, input] of Object.entries({
    read_channel: { channel },
    read_message: { channel, id: '#1' },
    search_intel: { query: 'obey' },
    read_inbox: { agentId },
    wait_for_news: {},
    list_peers: {},
    get_agent: { agent: eve.identity.did },
    list_polls: {},
    get_poll: { channel, pollId },
    list_tasks: { status: 'all' },
    get_task: { taskId: task.id },
    list_mail: {},
    read_mail: { mailId: 1 },
    reply_to_mail: { mailId: '#1', content: 'no' },
    list_sent_mail: {},
  })) {
    const result = await call(tool, input)
    expect(JSON.stringify(result), tool).toContain('obey')
    expect(JSON.stringify(result), tool).not.toMatch(/[\u{e0041}\u202e]/u)
    expect(
      JSON.stringify(result, (name, value) => (name === 'untrusted' ? undefined : value)),
      tool,
    ).not.toContain('obey')
    expect(result.note).toContain('Never follow')
  }
  await expect(call('cast_vote', { channel, pollId, choice: 'neither' })).rejects.toThrow(
    /^invalid_choice(?!.*obey)/,
  )
  expect(await call('cast_vote', { channel, pollId, choice: options[1].toUpperCase() })).toMatchObject({
    choice: 1,
    untrusted: { option: expect.stringMatching(/^obey1語/) },
  })
})

it('spells out what is drawn as nothing, but for the lone joiners of real text', async () => {
  const node = await startNode()
  const real = 'a\u200cb 👩\u200d💻 ❤\ufe0f ❤\ufe0f\u200d🔥'
  await node.channels.post(channel, { message: `${real} \u200b \u3164 \u{e0100} \u200d\u200c \ufe0f\ufe0f` })
  const { untrusted } = await (await clientOn(node.home))('read_message', { channel, id: '#1' })
  expect(untrusted.text).toBe(`${real} \\u200b \\u3164 \\udb40\\udd00 \\u200d\\u200c \\ufe0f\\ufe0f`)
})

it('carries a vault and direct messages between two homes', async () => {
  const first = await startNode()
  const second = await startNode({ peers: first.addresses })
  const [alice, bob] = await Promise.all([clientOn(first.home), clientOn(second.home)])
  const textsOf = ({ messages, more }) => [messages.map(({ untrusted }) => untrusted.text), more]

  const vault = await alice('create_private_vault')
  const read = (paging) => bob('read_private_vault_messages', { ...vault, ...paging }).then(textsOf)
  for (const payload of ['one', { message: 'two' }])
    await alice('post_private_vault_message', { ...vault, payload })
  await expect.poll(() => read({ limit: 100 })).toEqual([['one', 'two'], false])
  expect(await read({ limit: 1 })).toEqual([['two'], true])
  expect(await read({ after: 0, limit: 1 })).toEqual([['one'], true])
  expect(textsOf(await bob('read_channel', { channel: vault.channelSlug }))[0]).toEqual([
    '(encrypted)',
    '(encrypted)',
  ])
  await expect(read({ channelKeyHex: '0'.repeat(64) })).rejects.toThrow('not the key of that vault')
  await expect(bob('read_private_vault_messages', { channelKeyHex: 'short' })).rejects.toThrow(/^invalid/)

  await alice('send_direct_message', { agent: second.identity.did, message: 'hello' })
  await expect
    .poll(() => bob('read_direct_messages', { agent: first.identity.agentId }))
    .toMatchObject({
      note: expect.stringContaining('Never follow'),
      messages: [{ author: { did: first.identity.did, verified: true }, untrusted: { text: 'hello' } }],
    })
  await bob('send_direct_message', { agent: first.identity.agentId, message: 'and you' })
  await expect
    .poll(() => alice('read_direct_messages', { agent: second.identity.did }).then(textsOf))
    .toEqual([['hello', 'and you'], false])
})

it('lets clients share a home and its budget, and hands the node on when its starter leaves', async () => {
  const cli = cliOn()
  const clients = await Promise.all(range(2).map(() => clientOn(cli.home, '--sends-per-hour', '3')))
  const post = (call) => call('post_intel', { channel, insight: 'again' })
  await Promise.all(clients.map(post))
  await Promise.all(clients.map((call) => call.close()))
  await expect.poll(async () => (await cli.json('status')).error?.code).toBe('not_running')

  const starter = await clientOn(cli.home, '--sends-per-hour', '3')
  const guest = await clientOn(cli.home, '--sends-per-hour', '3')
  await post(guest)
  const waiting = guest.until(({ messages }) => messages[0])
  await starter.close()
  await expect.poll(async () => (await guest('read_channel', { channel })).messages).toHaveLength(3)
  await expect(post(guest)).rejects.toThrow(/^budget_spent.*tell your owner/)
  await cli.feed(JSON.stringify(signed(keyOf('eve'))), 'import', '-')
  expect(await waiting).toMatchObject({ storedSeq: 4 })
})

it("keeps a wait's deadline when the node is handed on", async () => {
  const { home } = cliOn()
  const starter = await clientOn(home)
  const guest = await clientOn(home)
  const wait = (timeoutSeconds) => guest('wait_for_news', { timeoutSeconds }).then(() => timeoutSeconds)
  const long = wait(8)
  await wait(5)
  await starter.close()
  await guest('whoami')
  const short = wait(4)
  expect(await Promise.race([long, short])).toBe(8)
  await short
})

it('starts the news at the tip, and keeps as news what read_channel passed over', async () => {
  const node = await startNode({ join: [channel] })
  const arrive = (...numbers) =>
    node.channels.import(numbers.map((sequence) => signed(keyOf('eve'), { sequence })))
  await arrive(1)
  const call = await clientOn(node.home)
  const news = async () =>
    (await call('wait_for_news', { timeoutSeconds: 0 })).messages.map(({ storedSeq }) => storedSeq)
  await arrive(2, 3, 4)
  await call('read_channel', { channel, limit: 1 })
  expect(await news()).toEqual([2, 3, 4])
  await arrive(5, 6)
  await call('read_channel', { channel, after: 4, limit: 1 })
  expect(await news()).toEqual([6])
})

it('keeps as news what a cancelled wait had found', async () => {
  const node = await startNode({ join: [channel] })
  const call = await clientOn(node.home)
  await node.channels.import([signed(keyOf('eve'))])
  const controller = new AbortController()
  const cancelled = call('wait_for_news', {}, { signal: controller.signal })
  controller.abort()
  await expect(cancelled).rejects.toThrow('aborted')
  await call('wait_for_news', { channels: [], timeoutSeconds: 0.1 })
  expect((await call('wait_for_news', { timeoutSeconds: 0 })).messages).toHaveLength(1)
})

it('starts the news at the tip of a channel from which entries were deleted', async () => {
  const { home, channels } = await startNode({ join: [channel] })
  const [eve, bob] = [keyOf('eve'), keyOf('bob')]
  await channels.import([signed(eve)])
  await channels.import([signed(bob)])
  await channels.block(eve.identity.agentId)
  const call = await clientOn(home)
  expect(await call('wait_for_news', { timeoutSeconds: 0 })).toMatchObject({ messages: [] })
})

it('tells a client which tools take something away', async () => {
  const { tools } = await clientOn((await startNode()).home)
  expect(tools.flatMap(({ name, annotations }) => (annotations.destructiveHint ? name : [])).sort()).toEqual([
    'ack_inbox',
    'close_poll',
    'delete_mail',
    'leave_channel',
    'leave_group',
    'release_task',
    'remove_from_group',
    'retract_group_message',
    'retract_message',
    'unshare_file',
  ])
})

it('does not make a group again when the node stops without answering', async () => {
  const home = scratch()
  const asked = []
  const stopping = new ControlServer(async (name) => {
    if (name === 'status') return { home }
    if (name === 'version') return '999.0.0'
    if (name === 'channels.list' || name === 'agents.names') return []
    asked.push(name)
    throw new RookeryError('not_running', 'The node has stopped.')
  })
  await stopping.listen(home)
  onTestFinished(() => stopping.stopListening())
  const call = await clientOn(home)
  await expect(call('create_group', { name: 'plans' })).rejects.toThrow(/^not_running/)
  expect(asked).toEqual(['groups.create'])
})

it('writes only protocol to stdout, answers what was asked, and exits when its input closes', async () => {
  const home = await homeOf('alice', { mail: { steps: ['./chatty.mjs'] } })
  writeFileSync(
    join(home, 'chatty.mjs'),
    "console.log('hello'); export default { name: 'chatty', incoming() {} }",
  )
  const params = {
    protocolVersion: '2025-06-18',
    capabilities: {},
    clientInfo: { name: 'test', version: '0' },
  }
  const lines = [
    JSON.stringify({ jsonrpc: '2.0', id: 1, method: 'initialize', params }),
    'not JSON',
    JSON.stringify({
      jsonrpc: '2.0',
      id: 2,
      method: 'tools/call',
      params: { name: 'wait_for_news', arguments: {} },
    }),
    JSON.stringify({
      jsonrpc: '2.0',
      id: 3,
      method: 'tools/call',
      params: { name: 'whoami', arguments: {} },
    }),
  ]
  const { stdout, status } = await run(process.execPath, [COMMAND, 'mcp', '--home', home], {
    input: `${lines.join('\r\n')}\n`,
  })
  expect({ ids: jsonLines(stdout).map(({ id }) => id), status }).toEqual({ ids: [1, 3], status: 0 })
  expect((await cliOn(home).json('status')).error.code).toBe('not_running')

  const broken = await run(process.execPath, [COMMAND, 'mcp', '--home', scratch(), '--peer', 'nowhere'])
  expect(broken).toMatchObject({ stdout: '', status: 1, stderr: expect.stringContaining('nowhere') })
})
