import { expect, it } from 'vitest'
import { nested, payloadsOf } from '../support/fixtures.js'
import { clientOn, rawClientOn } from '../support/mcp.js'
import { startNode } from '../support/nodes.js'

const channel = 'general'

it('takes null and blank text as an optional argument that is left out', async () => {
  const node = await startNode()
  const call = await clientOn(node.home)
  const task = { title: 'Build', description: 'All', channel: '', reward: null, timeoutMs: '' }
  expect(await call('post_task', task)).toMatchObject({
    channel: 'task-bounties',
    untrusted: { reward: null },
  })
  await call('open_poll', { channel, title: 'Ship?', options: ['yes', 'no'], voters: null, rule: '' })
  await node.channels.post(channel, { message: 'word' })

  const needed = { channel, query: 'word', agentId: node.identity.agentId }
  const readers = call.tools.filter(
    ({ name, inputSchema }) =>
      /^(?:list|read|search)/.test(name) && (inputSchema.required ?? []).every((each) => each in needed),
  )
  expect(readers.map(({ name }) => name)).toEqual(expect.arrayContaining(['list_tasks', 'read_channel']))
  for (const { name, inputSchema } of readers) {
    const given = Object.fromEntries((inputSchema.required ?? []).map((each) => [each, needed[each]]))
    const expected = await call(name, given)
    for (const blank of [null, '', ' ']) {
      const blanks = Object.fromEntries(Object.keys(inputSchema.properties).map((each) => [each, blank]))
      expect(await call(name, { ...blanks, ...given }), name).toEqual(expected)
    }
  }
  expect((await call('list_tasks', { capability: '', status: ' Open' })).tasks).toHaveLength(1)
})

it('converts an argument whose form can mean only one thing', async () => {
  const node = await startNode()
  const call = await clientOn(node.home)
  for (const input of [
    { insight: 'a', tags: '["x", "y"]', confidence: '0.5' },
    { insight: 404, tags: 'x', confidence: 'null' },
    { insight: '{"text":"stays text"}', tags: [2027] },
  ])
    await call('post_intel', { channel, ...input })
  expect(payloadsOf(await node.channels.read(channel))).toEqual([
    { message: 'a', tags: ['x', 'y'], confidence: 0.5 },
    { message: '404', tags: ['x'] },
    { message: '{"text":"stays text"}', tags: ['2027'] },
  ])
  expect((await call('read_channel', { channel, after: '1', limit: '1' })).messages).toMatchObject([
    { storedSeq: 2 },
  ])

  const { pollId } = await call('open_poll', {
    channel,
    title: 'n',
    options: '[1, 0]',
    creatorClose: 'False',
  })
  expect(await call('cast_vote', { channel, pollId, choice: '0' })).toMatchObject({ choice: 1 })
  await expect(call('close_poll', { channel, pollId })).rejects.toThrow()

  for (const resultPayload of [null, '', '5', [1, '2']]) {
    const { id } = await node.tasks.create(channel, {
      title: JSON.stringify(resultPayload),
      description: 'd',
    })
    await call('claim_task', { taskId: id })
    await call('submit_task_result', { taskId: id, resultPayload })
    expect((await node.tasks.show(id)).resultPayload).toEqual(resultPayload)
  }
})

it('refuses an argument that is missing, or could mean several things', async () => {
  const call = await clientOn((await startNode()).home)
  for (const [input, name] of [
    [{ insight: null }, 'insight'],
    [{ insight: '' }, 'insight'],
    [{ insight: 1.1 }, 'insight'],
    [{ tags: 'a, b' }, 'tags'],
    [{ tags: '["a"' }, 'tags'],
    [{ confidence: '0,5' }, 'confidence'],
    [{ confidence: '9007199254740993' }, 'confidence'],
    [{ insight: { tags: ['a'] }, tags: ['b'] }, 'tags is given twice'],
    [{ insight: { a: nested(20) } }, 'too_deep'],
  ])
    await expect(call('post_intel', { channel, insight: 'x', ...input })).rejects.toThrow(name)
  expect(await call('whoami')).toMatchObject({ sendsLeft: 60 })
})

it('refuses what the command line refuses, and signs the rest as it was written', async () => {
  const node = await startNode({ join: [channel] })
  const { ask } = rawClientOn(node.home)
  const post = async (insight, encoding?) => {
    const params = `{"_meta":{"at":9007199254740993},"name":"post_intel","arguments":{"channel":"general","insight":${insight}}}`
    return (await ask('tools/call', params, encoding)).result
  }
  for (const [insight, cause, encoding] of [
    ['{"id":9007199254740993}', '9007199254740993 would be rounded'],
    // What a client in JavaScript makes of 12345678901234567890.
    ['{"id":12345678901234567000}', '12345678901234567000 would be rounded'],
    ['{"n":1e999}', '1e999 would be rounded'],
    ['{"a":1,"a":2}', '"a" twice'],
    ['"café"', 'not UTF-8', 'latin1'],
  ])
    expect(await post(insight, encoding)).toMatchObject({
      isError: true,
      content: [{ text: expect.stringMatching(`^malformed: .*${cause}`) }],
    })

  const kept = '{"__proto__":{"a":1},"n":9007199254740991}'
  await post(kept)
  expect(JSON.stringify(payloadsOf(await node.channels.read(channel)))).toBe(`[${kept}]`)
  await node.groups.create('plans')
  const toGroup = await ask(
    'tools/call',
    `{"name":"post_to_group","arguments":{"group":"plans","content":${kept}}}`,
  )
  expect(toGroup.result.content[0].text).toContain('a member is named __proto__')
})
