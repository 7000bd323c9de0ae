import { expect, it } from 'vitest'
import { cliOn } from '../support/cli.js'
import { startSoloTeam } from '../support/commands.js'
import { ask } from '../support/http.js'
import { clientOn } from '../support/mcp.js'
import { startNode } from '../support/nodes.js'
import { startTeam } from '../support/real-teams.js'

const MARKUP = '<img src=x>'

it("shows a team's tasks with all their text as text, and links only to pages that exist", async () => {
  const { node } = await startSoloTeam()
  const { id } = await node.tasks.create(MARKUP, { title: 'Build', input: MARKUP, key: MARKUP })
  await node.tasks.create('ci', { title: 'Ship', after: [id] })
  await node.tasks.create('ci', { title: 'Later', delayMs: 3_600_000 })
  await node.tasks.cancel((await node.tasks.create('ci', { title: 'Dropped' })).id)
  await node.tasks.claim(id)
  await node.tasks.renew(id, { progress: MARKUP })
  await node.tasks.fail(id, { error: `no ${MARKUP}` })
  const held = await node.tasks.create('more', { title: MARKUP, description: MARKUP })
  await node.tasks.create('more', { title: MARKUP, after: [held.id] })
  await node.tasks.claim(held.id)
  await node.tasks.renew(held.id, { progress: { done: 1, total: 2, step: MARKUP } })
  await node.locks.acquire(MARKUP, { reason: MARKUP, owner: MARKUP })
  await node.kv.put(MARKUP, MARKUP)
  await node.team.update({ status: MARKUP })

  const { url } = await node.openConsole()
  const paths = new Set(['', 'tasks', 'inbox', 'team', 'locks', 'values'])
  const pages = {}
  for (const path of paths) {
    const { status, body } = await ask(url + path)
    expect([path, status, body.includes(MARKUP)]).toEqual([path, 200, false])
    pages[path] = body
    for (const [, link] of body.matchAll(/href="((?:tasks?|channel|value)\?[^"]*)"/g))
      paths.add(link.replaceAll('&amp;', '&'))
  }
  expect(pages.tasks).toMatch(/waiting.*Later.*failed.*(Ship.*Build|Build.*Ship).*cancelled.*Dropped/s)
  expect(pages['tasks?channel=ci'].split('Dependencies')[0]).not.toContain('Build')
  expect(pages['']).toMatch(/Needs you.*failed.*Ship.*Queues.*1 waiting.*1 failed.*1 cancelled/s)
  expect(pages[`task?id=${id}`]).toMatch(
    /1 attempt.*@lead began .* failed after .*class="progress"><bdi>&lt;img.*no &lt;img.*Dependencies.*Ship.*Input/s,
  )
})

it('shows a button only to an agent that may use it', async () => {
  const [alice, bob] = await startTeam(['alice', 'bob'])
  const theirs = await alice.tasks.create('ci', { title: 'Theirs' })
  const own = await bob.tasks.create('ci', { title: 'Own' })
  await alice.locks.acquire('theirs')
  await alice.team.invite()
  await bob.locks.acquire('own')
  await expect.poll(() => alice.locks.list()).toHaveLength(2)
  async function actionsOf(node) {
    const { url } = await node.openConsole()
    const paths = ['', 'team', `task?id=${theirs.id}`, `task?id=${own.id}`]
    const pages = await Promise.all(paths.map(async (path) => (await ask(url + path)).body))
    return pages.map((body) => [...body.matchAll(/method="post" action="([^"]*)"/g)].map(([, name]) => name))
  }
  expect(await actionsOf(alice)).toEqual([
    ['break-lock', 'break-lock'],
    ['remove-from-team', 'invite-to-team', 'revoke-ticket'],
    ['cancel-task'],
    ['cancel-task'],
  ])
  expect(await actionsOf(bob)).toEqual([['break-lock'], [], [], ['cancel-task']])
})

it('lists the polls that await a vote and the unread mail, until they are dealt with', async () => {
  const [alice, bob] = await startTeam(['alice', 'bob'], { join: ['general'] })
  const { pollId } = await bob.polls.open('general', { title: 'Ship it?', options: ['yes', 'no'] })
  await bob.mail.send('alice', { content: 'Hello' })
  const { url } = await alice.openConsole()
  const needs = async () => /Needs you.*?<\/section>/s.exec((await ask(url)).body)[0]
  await expect.poll(needs).toMatch(/Writes stop if alice is lost.*your vote.*Ship it\?.*1 unread mail/s)
  await alice.polls.vote(pollId, 'yes')
  await alice.inbox.ack((await alice.inbox.read()).items.at(-1).cursor)
  expect(await needs()).not.toMatch(/your vote|unread/)
})

it('says what is wrong with what was typed, and changes nothing', async () => {
  const { node } = await startSoloTeam()
  await node.kv.put('plan', 1)
  await node.kv.put('plan', 2)
  const { url } = await node.openConsole()
  const task = { channel: 'ci', title: 'Build' }
  for (const [action, fields, sentence] of [
    ['add-task', { ...task, title: ' ' }, 'A task needs a title.'],
    ['add-task', { ...task, input: 'hello' }, 'Text needs double quotes'],
    ['add-task', { ...task, attempts: '0' }, 'must be a whole number from 1 to 100.'],
    ['add-task', { ...task, capabilities: 'a/b' }, 'each of up to 64 letters'],
    ['add-task', { ...task, after: 'task_0' }, 'the team has no such task.'],
    ['put-value', { key: 'plan', version: '0', text: '3' }, 'That key already has a value'],
    ['put-value', { key: 'plan', version: '1', text: '3' }, 'yours was not saved'],
    ['put-value', { key: 'plan', version: '2', text: '12345678901234567890' }, 'The value will not do'],
    ['put-value', { key: ' ', version: '0', text: '3' }, 'A key has 1 to 512 characters'],
    ['delete-value', { key: 'plan', version: '1' }, 'it was not deleted.'],
    ['break-lock', { name: 'src', token: '1' }, 'Nothing was broken'],
    ['invite-to-team', { uses: '1.5' }, 'must be a whole number from 1 to 1000.'],
  ]) {
    const { body } = await ask(url + action, { origin: new URL(url).origin }, fields)
    expect(body, action).toContain(sentence)
  }
  expect(await node.tasks.list()).toEqual([])
  expect(await node.kv.list()).toMatchObject([{ key: 'plan', value: 2 }])
})

it('shows a refused result, and why it was refused, at every way in', async () => {
  let alice = await startNode({ join: ['general'] })
  const bob = await startNode({ join: ['general'], peers: alice.addresses })
  const { id } = await alice.tasks.create('general', { title: 'Index' })
  await bob.tasks.claim(id, { waitMs: 30_000 })
  await alice.close()
  for (const result of ['one **index**', 'another **index**']) await bob.tasks.submit(id, result)
  alice = await startNode({ home: alice.home, peers: bob.addresses })
  await expect.poll(async () => (await bob.tasks.show(id)).refused).toHaveLength(1)

  const reason = 'the task is completed'
  const { url } = await alice.openConsole()
  expect((await ask(`${url}task?id=${id}`)).body).toMatch(
    new RegExp(`<strong>index</strong>.*was refused: ${reason}.*<strong>index</strong>`, 's'),
  )
  expect((await ask(`${url}tasks`)).body).toContain('result refused')
  const cli = cliOn(bob.home)
  for (const words of [['task', 'show', id], ['inbox']])
    expect((await cli(...words)).stdout).toContain(
      `; a result of ${bob.identity.agentId} was refused, as ${reason}`,
    )
  expect((await cli('task', 'list')).stdout).toContain('completed (result refused)')
  const call = await clientOn(bob.home)
  expect((await call('list_tasks', { status: 'completed' })).tasks).toMatchObject([
    { hasRefusedResult: true },
  ])
  expect((await call('get_task', { taskId: id })).refusedResults).toEqual([
    { agentId: bob.identity.agentId, reason },
  ])
})
