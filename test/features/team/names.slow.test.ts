// Members' names at each way in, on real nodes.
import { mkdirSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { expect, it } from 'vitest'
import { cliOn } from '../../support/cli.js'
import { scratch } from '../../support/fixtures.js'
import { startReceiver } from '../../support/hooks.js'
import { ask } from '../../support/http.js'
import { clientOn } from '../../support/mcp.js'
import { startNode } from '../../support/nodes.js'
import { startNostrRelay } from '../../support/nostr.js'

async function admit(admin, name, node) {
  await node.team.join((await admin.team.invite()).ticket, { as: name })
  return node
}

/** Bob's card calls him alice. Each has posted, and he has mailed her, claimed her task and joined her group. */
async function startPair() {
  const alice = await startNode({ join: ['general'] })
  await alice.team.create('acme', { as: 'alice' })
  const bob = await admit(alice, 'bob', await startNode({ join: ['general'], mail: { handle: 'alice' } }))
  await bob.channels.post('general', { message: 'Hello, @Alice.' })
  await expect.poll(() => alice.channels.read('general')).toHaveLength(1)
  await bob.mail.send('alice', { content: 'A letter' }, { waitMs: 30_000 })
  await alice.groups.create('plans')
  await alice.groups.invite('plans', 'bob')
  await expect.poll(() => bob.groups.list()).toHaveLength(1)
  await bob.groups.accept('plans')
  await bob.groups.post('plans', 'A plan')
  await expect.poll(() => alice.groups.read('plans')).toHaveLength(1)
  const { id: taskId } = await alice.tasks.create('general', { title: 'Build', description: 'All of it' })
  await expect.poll(() => bob.tasks.list()).toHaveLength(1)
  await bob.tasks.claim(taskId)
  await expect.poll(() => alice.tasks.show(taskId)).toMatchObject({ status: 'claimed' })
  const { pollId } = await bob.polls.open('general', { title: 'Ship?', options: ['yes', 'no'] })
  await expect.poll(() => alice.polls.list()).toHaveLength(1)
  return { alice, bob, taskId, pollId }
}

it('takes and shows names on the command line', async () => {
  const { alice, bob, taskId, pollId } = await startPair()
  const cli = cliOn(alice.home)
  const [path, out] = [join(scratch(), 'notes'), join(scratch(), 'copy')]
  writeFileSync(path, 'notes')
  const { digest } = (await cli.json('file', 'share', path, '--to', '@Bob')).value
  await bob.files.get(digest, { from: '@Alice', out })
  const attestation = await bob.mail.attestations.add((await cli.json('attestation', 'issue', '@Bob')).value)
  const relay = await startNostrRelay()
  await bob.bridges.link(relay.url)
  await bob.dms.send('alice', { message: 'psst' })
  await expect.poll(() => alice.dms.read('bob')).toHaveLength(1)
  await bob.polls.vote(pollId, 'yes')
  await expect.poll(() => alice.polls.tally(pollId)).toMatchObject({ countedBallots: 1 })

  for (const [command, expected] of [
    ['read general', /#general 1 {2}@bob /],
    ['search hello', /#general 1 {2}@bob /],
    ['inbox', /mention +#general 1 {2}@bob /],
    ['mail list', 'verified @bob '],
    ['mail show #1', `verified @bob ${bob.identity.did}`],
    ['mail send @Bob hello', 'to @bob'],
    ['resolve bob', /member +@bob\nhandle +alice \(only on its card\)/],
    ['group show plans', `@bob ${bob.identity.did}`],
    ['group read plans', '  @bob  '],
    ['dm list', '@bob  #dm-'],
    ['dm read @Bob', '  @bob  '],
    [`poll tally ${pollId} --prove @Bob`, /@bob in #general.*of @bob is leaf/s],
    [`task show ${taskId}`, 'claimed by @bob'],
    ['file list', '  @bob  '],
    [`file unshare ${digest} @Bob`, 'Withdrew 1 share'],
    ['attestation list @Bob', '  @alice  '],
    [`attestation revoke ${attestation.id} --subject @Bob --notify @Bob`, 'to @bob'],
    [`bridge nostr ${relay.url} --links @Bob`, `@bob ${bob.identity.agentId} is npub`],
    ['peers', `@bob ${bob.identity.peerId}`],
    ['join news --allow @Bob', 'this agent, @bob'],
  ]) {
    const { stdout, stderr } = await cli(...command.split(' '))
    expect(stdout + stderr, command).toMatch(expected)
  }

  const read = await cli.json('read', 'general')
  expect(read.value).toMatchObject({ envelope: { sender: bob.identity.agentId }, senderName: 'bob' })
  expect((await cli.feed(JSON.stringify(read.value), 'verify', '-')).status).toBe(0)
  expect((await cli.json('inbox')).out.find(({ mail }) => mail).mail).toMatchObject({ fromName: 'bob' })

  const listener = await bob.streams.listen({ allow: ['@Alice'] })
  const accepted = listener.accept().then((stream) => stream.end('streamed').resume())
  expect((await cli('stream', 'open', '@Bob')).stdout).toBe('streamed')
  expect((await accepted).peer).toBe(alice.identity.did)

  expect((await cli('block', '@Bob')).stdout).toContain('Blocked @bob.')
  expect((await cli.json('blocked')).out).toEqual([{ agentId: bob.identity.agentId, agentName: 'bob' }])
}, 120_000)

it("wakes a newcomer's hook, and keeps a follower's names current", async () => {
  const alice = await startNode({ join: ['general'] })
  await alice.team.create('acme', { as: 'alice' })
  await alice.channels.post('general', { message: 'Welcome, @Carol!' })
  let shown = ''
  cliOn(alice.home)
    .launch('read', 'general', '--follow')
    .stdout.on('data', (text) => {
      shown += text
    })
  await expect.poll(() => shown).toContain('#general 1  @alice ')

  const [carol, receiver] = [await startNode({ join: ['general'] }), await startReceiver()]
  await carol.hooks.add(receiver.url, { mentionsOnly: true })
  await admit(alice, 'carol', carol)
  await expect.poll(receiver.hints).toMatchObject([{ storedSeq: 1, mentioned: true }])

  await carol.channels.post('general', { message: 'Thanks' })
  await expect.poll(() => shown).toContain('#general 2  @carol ')
  await carol.team.update({ as: 'caro' })
  await carol.channels.post('general', { message: 'Call me this' })
  await expect.poll(() => shown).toContain('#general 3  @caro ')
})

it('takes and shows names over MCP, and in the console', async () => {
  const { alice, bob, taskId, pollId } = await startPair()
  const call = await clientOn(alice.home)
  const { agentId, did } = bob.identity
  const author = { name: 'bob', agentId }
  mkdirSync(join(alice.home, 'shareable'), { recursive: true })
  writeFileSync(join(alice.home, 'shareable', 'notes'), 'notes')
  await call('share_file', { name: 'notes', to: '@Bob' })
  await call('send_direct_message', { agent: '@Bob', message: 'psst' })

  for (const [tool, input, expected] of [
    ['whoami', {}, { name: 'alice' }],
    ['get_agent', { agent: '@Bob' }, { author, untrusted: { handle: 'alice' } }],
    [
      'list_mail',
      {},
      {
        mails: expect.arrayContaining([
          expect.objectContaining({ author: { ...author, did, verified: true } }),
        ]),
      },
    ],
    ['send_mail', { to: '@Bob', content: 'Hello' }, { to: did, toName: 'bob' }],
    ['get_group', { group: 'plans' }, { names: expect.arrayContaining([{ did, name: 'bob' }]) }],
    ['read_group', { group: 'plans' }, { messages: [{ author }] }],
    ['read_direct_messages', { agent: 'bob' }, { messages: [{ author: { name: 'alice' } }] }],
    ['get_poll', { channel: 'general', pollId }, { author }],
    ['get_task', { taskId }, { author: { name: 'alice' }, claimedByName: 'bob' }],
    [
      'open_poll',
      { channel: 'general', title: 'Now?', options: ['yes', 'no'], voters: ['alice', '@Bob'] },
      { advisory: false },
    ],
    ['remove_from_group', { group: 'plans', agent: '@Bob' }, { size: 1 }],
    ['list_files', {}, { shares: [{ toName: 'bob' }] }],
    ['read_inbox', { agentId: '@Alice' }, { more: false }],
  ]) {
    expect(await call(tool, input), tool).toMatchObject(expected)
  }
  expect((await call('list_peers')).peers).toEqual([
    { author: { ...author, did, verified: true }, connected: true, untrusted: {} },
  ])
  expect(await call.untilItem('mention')).toMatchObject({ message: { author } })
  await expect(call('read_inbox', { agentId: 'bob' })).rejects.toThrow('only its own')

  const { url } = await alice.openConsole()
  await bob.team.update({ status: '<b>busy</b>' })
  const page = async (path) => (await ask(url + path)).body
  await expect.poll(() => page('')).toContain('&lt;b&gt;busy')
  expect(await page('')).toMatch(/Team acme.*id="members".*@alice.*leader.*online.*@bob.*online/s)
  for (const path of ['inbox', 'channel?name=general', 'mailbox', 'tasks', `poll?id=${pollId}`]) {
    expect(await page(path), path).toContain(`title="${agentId}"><b><bdi>@bob</bdi></b> </a>`)
    expect(await page(path), path).not.toContain('<bdi>alice')
  }
  expect(await page(`task?id=${taskId}`)).toContain('claimed by @bob')
  expect(await page('agent?id=@Bob')).toContain(did)
  const sent = await ask(`${url}send-mail`, { origin: new URL(url).origin }, { to: '@Bob', text: 'By hand' })
  expect(sent.status).toBe(303)
  await expect.poll(async () => (await bob.mail.list()).map(({ content }) => content)).toContain('By hand')
}, 120_000)
