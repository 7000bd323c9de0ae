// Runs the example that opens each guide and reference page. Only what a reader would fill in is replaced: ids and addresses.
import { spawnSync } from 'node:child_process'
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { expect, it, onTestFinished } from 'vitest'
import { launch, run } from '../support/cli.js'
import { BASH, blocksOf, outputOf, untilPrinted, userAt } from '../support/docs.js'
import { range, scratch } from '../support/fixtures.js'
import { freePort } from '../support/http.js'
import { deliver, didOf } from '../support/mail.js'
import { machine } from '../support/mcp-team.js'
import { startNode } from '../support/nodes.js'
import { project, read } from '../support/project.js'
import { startStockAgent } from '../support/web-agent.js'

/** These pages' examples are run by the tests of their features. */
const RUN_ELSEWHERE = {
  'http-services': 'cli/http-services.slow',
  'mcp-tools': 'mcp/swarm.slow',
  python: 'rpc/python.slow',
  rpc: 'rpc/rpc',
  service: 'cli/service.slow',
  teams: 'docs/commands.slow',
}
/** This page's example needs an installed 0.1.0, and npm's registry. */
const NOT_RUN = ['upgrading']

function exampleOf(page, filledIn = {}) {
  let [example] = blocksOf(`docs/${page}.md`)
  for (const [blank, value] of Object.entries(filledIn)) {
    expect(example).toContain(blank)
    example = example.replaceAll(blank, value)
  }
  return example
}

const linesOf = (page, filledIn) => exampleOf(page, filledIn).split('\n').filter(Boolean)

/** Runs scripts as a user with an empty home folder. `stops` has the flags of each node that they leave running. */
function newShell(...stops) {
  const user = userAt(scratch())
  onTestFinished(() => {
    for (const flags of stops) spawnSync('rookery', ['down', ...flags], user)
  })
  const attempt = (script, input) => run('bash', [...BASH, script], { ...user, input })
  return Object.assign((script, input) => outputOf(attempt(script, input)), {
    attempt,
    folder: user.cwd,
    /** For a command that goes on until it is interrupted. */
    inOwnTerminal: (line, text) => untilPrinted(launch('bash', [...BASH, `exec ${line}`], user), text),
  })
}

/** A shell whose user's node is running, and has joined #general. */
async function withNode(peer) {
  const shell = newShell()
  const home = join(shell.folder, '.rookery')
  const node = await startNode({ home, join: ['general'], peers: peer?.node.addresses })
  return Object.assign(shell, { node, did: node.identity.did })
}

async function aliceAndBob() {
  const alice = await withNode()
  return [alice, await withNode(alice)]
}

const OPENINGS = {
  async alf() {
    const bob = await startStockAgent('bob')
    await newShell([])(
      exampleOf('alf', {
        'http://127.0.0.1:7295': new URL(bob.url).origin,
        '--http 8787': `--http ${await freePort()}`,
      }),
    )
    await expect.poll(bob.contents).toEqual(['hello'])
  },

  async cli() {
    expect(await newShell([], ['--home', 'bob'])(exampleOf('cli'))).toContain('"payload":{"message":"hello"}')
  },

  async concepts() {
    expect(await newShell([], ['--home', 'bob'])(exampleOf('concepts'))).toMatch(/did:key:z6Mk.*│ hello\n/s)
  },

  async console() {
    const { home, enter } = machine()
    await enter('ann')
    await startNode({ home: join(home, '.rookery') })
    const printed = await outputOf(run('bash', [...BASH, exampleOf('console')], userAt(home)))
    const [own, team] = printed.match(/http:\/\/127\.0\.0\.1:\S+/g)
    expect(await (await fetch(team)).text()).toContain('acme')
    await expect(fetch(own)).rejects.toThrow()
  },

  async groups() {
    const [alice, bob] = await aliceAndBob()
    const [create, invite, accept, post, follow] = linesOf('groups', { 'did:key:z6MkBob…': bob.did })
    await alice(`${create}\n${invite}`)
    await expect.poll(() => bob.node.groups.list()).toHaveLength(1)
    await bob(`${accept}\n${post}`)
    await alice.inOwnTerminal(follow, 'hello')
  },

  async 'inbox-and-hooks'() {
    const [alice, bob] = await aliceAndBob()
    for (const n of range(13)) await deliver(bob.node, alice.did, `Mail ${n + 1}.`)
    expect(await alice(exampleOf('inbox-and-hooks'))).toMatch(/Mail 1\..*Mail 13\./s)
    expect(await alice.node.mail.list({ unread: true })).toMatchObject([{ content: 'Mail 13.' }])
  },

  async library() {
    const cwd = project({ 'example.mjs': blocksOf('docs/library.md', 'js')[0] })
    expect(await outputOf(run(process.execPath, ['example.mjs'], { cwd }))).toMatch(/did:key:z6Mk.*general/s)
  },

  async limits() {
    const { status, stderr } = await newShell([]).attempt(exampleOf('limits'))
    expect([status, stderr]).toEqual([1, expect.stringMatching(/262,?144|256 KiB/)])
  },

  async mail() {
    const [alice, bob] = await aliceAndBob()
    writeFileSync(join(alice.folder, 'notes.md'), 'Notes')
    const [send, ...answer] = linesOf('mail', { 'did:key:z6Mk…': bob.did })
    await alice(send)
    await expect.poll(() => bob.node.mail.count()).toBe(1)
    expect(await bob(answer.join('\n'))).toMatch(/Review +\+1 attached/)
    expect(await bob.node.mail.count({ unread: true })).toBe(0)
    await expect.poll(() => alice.node.mail.list()).toMatchObject([{ content: 'On it' }])
  },

  async mcp() {
    const params = {
      protocolVersion: '2025-06-18',
      capabilities: {},
      clientInfo: { name: 'ann', version: '1' },
    }
    const request = JSON.stringify({ jsonrpc: '2.0', id: 1, method: 'initialize', params })
    const answer = await newShell(['--team', 'acme'])(exampleOf('mcp'), `${request}\n`)
    expect(JSON.parse(answer).result.serverInfo.name).toBe('rookery')
  },

  async networks() {
    expect(await newShell([])(exampleOf('networks', { 8787: await freePort() }))).toContain('{"channels":[')
  },

  async operations() {
    const [alice] = await aliceAndBob()
    expect(await alice(exampleOf('operations'))).toMatch(/\/ip4\/127\.0\.0\.1.*^rookery_peers\S* 1$.*^ok /ms)
  },

  async 'polls-and-tasks'() {
    const [alice, bob] = await aliceAndBob()
    const voters = { '--voter AGENT --voter AGENT': `--voter ${alice.did} --voter ${bob.did}` }
    const [open, vote, tally, save, create, work] = linesOf('polls-and-tasks', voters)
    const ids = {}
    const type = (shell, line) => shell(line.replace(/POLL|BALLOT|TASK/g, (name) => ids[name]))
    const idIn = (printed) => /\b(task_)?[\da-f]{8}[\da-f-]*/.exec(printed)[0]
    ids.POLL = idIn(await alice(open))
    await expect.poll(() => bob.node.polls.list()).toHaveLength(1)
    await type(bob, vote)
    ids.BALLOT = idIn(await type(alice, vote))
    expect(await type(alice, tally)).toMatch(/2 of 2 votes.*and final.*Proof verified/s)
    await type(alice, save)
    await alice(/rookery verify.*/.exec(save)[0])

    ids.TASK = idIn(await alice(create))
    await expect.poll(() => bob.node.tasks.list()).toHaveLength(1)
    await type(bob, work)
    expect(await alice.node.tasks.list()).toMatchObject([
      { status: 'completed', resultPayload: { pages: 7 } },
    ])
  },

  async reach() {
    const [relay, other] = [newShell(), newShell()]
    const [serve, dial] = linesOf('reach', {
      4001: await freePort(),
      '0.0.0.0': '127.0.0.1',
      '/dns4/relay.example': '/ip4/127.0.0.1',
    })
    await relay.inOwnTerminal(serve, '/p2p/')
    await other.inOwnTerminal(dial, '/p2p/')
    await expect.poll(async () => JSON.parse(await other('rookery status --json')).peers).toBe(1)
  },

  async retraction() {
    const alice = await withNode()
    const { channels, groups } = alice.node
    const post = async (message) =>
      (await channels.post('general', { message })).envelope.id.slice(-36).slice(0, 8)
    await groups.create('plans')
    await groups.post('plans', 'A slip')
    const [{ cursor }] = await groups.read('plans')
    await alice(
      exampleOf('retraction', {
        'plans 12': `plans ${cursor}`,
        '5d2c90ab': await post('A secret'),
        '77e0a1c3': await post('At three'),
      }),
    )
    const shown = await alice('rookery read general')
    expect(shown).toContain('At four')
    expect(shown).not.toContain('A secret')
    expect(await groups.read('plans')).toMatchObject([{ retracted: true }])
  },

  async search() {
    expect((await newShell([])(exampleOf('search'))).match(/Deployed 9f86d081/g)).toHaveLength(2)
  },

  async storage() {
    const shell = newShell([])
    const lines = linesOf('storage', {
      'did:key:z6Mk…': didOf('ann'),
      '--allow agent_…': `--allow agent_${'a'.repeat(16)}`,
      'block agent_…': `block agent_${'b'.repeat(16)}`,
    })
    expect(await shell(lines.join('\n'))).toMatch(/#general.*#releases.*agent_b{16}/s)
  },

  async 'streams-and-files'() {
    const [alice, bob] = await aliceAndBob()
    mkdirSync(join(alice.folder, 'project'))
    writeFileSync(join(alice.folder, 'project/notes.md'), 'Notes')
    const [listen, open] = linesOf('streams-and-files', {
      'did:key:z6MkAlice…': alice.did,
      'did:key:z6MkBob…': bob.did,
    })
    await Promise.all([bob(listen), alice(open)])
    expect(readFileSync(join(bob.folder, 'project/notes.md'), 'utf8')).toBe('Notes')
  },

  async 'threat-model'() {
    const [alice, bob] = await aliceAndBob()
    await alice(exampleOf('threat-model', { 'did:key:z6Mk…': bob.did }))
    await expect.poll(() => bob.node.channels.read('general')).toHaveLength(1)
    await expect.poll(() => bob.node.mail.list()).toMatchObject([{ content: 'hello', encrypted: true }])
  },

  async work() {
    const example = blocksOf('docs/work.md').slice(0, 5).join('')
    expect(await newShell([], ['--home', 'bob'])(example)).toMatch(/^result +5$/m)
  },
}

it.each(Object.keys(OPENINGS))('runs the opening example of docs/%s.md', (page) => OPENINGS[page]())

it('leaves out no guide or reference page', () => {
  const [listed] = /^## Guides.*^## Internals/ms.exec(read('docs/README.md'))
  const known = [...Object.keys({ ...OPENINGS, ...RUN_ELSEWHERE }), ...NOT_RUN]
  expect(known).toEqual(expect.arrayContaining(listed.match(/[\w-]+(?=\.md\))/g)))
  for (const [page, test] of Object.entries(RUN_ELSEWHERE))
    expect(read(`test/${test}.test.ts`)).toContain(`docs/${page}.md`)
})
