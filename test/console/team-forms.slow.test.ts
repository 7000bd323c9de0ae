// Each form of the team's pages acts once, however often it is sent.
import { expect } from 'vitest'
import { follow, inBrowser, newPage, slowly, submitRepeatedly, yesTo } from '../support/browser.js'
import { startNode } from '../support/nodes.js'
import { startTeam } from '../support/real-teams.js'

async function open(node, path) {
  const url = await slowly((await node.openConsole()).url)
  const page = await newPage(url + path, { javaScriptEnabled: false })
  const press = (name) => submitRepeatedly(page, page.getByRole('button', { name, exact: true }))
  const confirm = async (label, within = page) => submitRepeatedly(page, await yesTo(within, label))
  return { page, url, press, confirm }
}

inBrowser('adds, cancels and retries a task', async () => {
  const [alice] = await startTeam(['alice'])
  const first = await alice.tasks.create('ci', { title: 'First' })
  const { page, url, press, confirm } = await open(alice, 'tasks?channel=ci')
  await page.getByText('Add a task').click()
  for (const [label, text] of Object.entries({
    Title: 'Build',
    Description: 'a\nb',
    Input: '{"n": 1}',
    After: first.id,
    Priority: '2',
    Capabilities: 'ts, gpu',
    'Most attempts': '3',
  }))
    await page.getByLabel(label).fill(text)
  await press('Add')
  const tasks = await alice.tasks.list()
  expect(tasks).toMatchObject([
    {
      channel: 'ci',
      title: 'Build',
      description: 'a\nb',
      input: { n: 1 },
      after: [first.id],
      priority: 2,
      requiredCapabilities: ['ts', 'gpu'],
      maxAttempts: 3,
    },
    { id: first.id },
  ])
  const statuses = async () => (await alice.tasks.list()).map(({ status }) => status)
  await confirm('Cancel the task')
  expect(await statuses()).toEqual(['cancelled', 'open'])
  await press('Retry')
  expect(await statuses()).toEqual(['waiting', 'open'])

  await alice.tasks.claim(first.id, { leaseMs: 1000 })
  await expect.poll(statuses).toEqual(['waiting', 'expired'])
  await page.goto(url)
  await follow(page.locator('#need-expired').getByRole('link', { name: 'First' }))
  await confirm('Retry')
  expect(await statuses()).toEqual(['waiting', 'open'])
})

inBrowser('adds a task to a channel, outside a team', async () => {
  const node = await startNode({ join: ['general'] })
  const { page, press } = await open(node, 'tasks')
  await page.getByText('Add a task').click()
  await page.getByLabel('Title').fill('Index')
  await press('Add')
  expect(await node.tasks.list()).toMatchObject([{ channel: 'general', title: 'Index' }])
})

inBrowser('adds, changes and deletes a value', async () => {
  const [alice] = await startTeam(['alice'])
  const { page, press, confirm } = await open(alice, 'values')
  await page.getByText('Add a value').click()
  await page.getByLabel('Key', { exact: true }).fill('deploy/frozen')
  await page.getByLabel('Value').fill('true')
  await press('Add')
  expect(await alice.kv.get('deploy/frozen')).toMatchObject({ value: true, version: 1 })
  await page.getByLabel('Value').fill('{\n"until": "Monday"\n}')
  await press('Save')
  expect(await alice.kv.get('deploy/frozen')).toMatchObject({ value: { until: 'Monday' }, version: 2 })
  await confirm('Delete')
  expect(await alice.kv.list()).toEqual([])
})

inBrowser('does not overwrite a value that changed while it was being edited', async () => {
  const [alice] = await startTeam(['alice'])
  await alice.kv.put('plan', 'first')
  const page = await newPage(`${(await alice.openConsole()).url}value?key=plan`)
  await page.getByLabel('Value').fill('"mine"')
  await alice.kv.put('plan', 'theirs')
  await page.getByText('version 2').waitFor()
  await page.getByRole('button', { name: 'Save' }).click()
  await page.getByText('yours was not saved').waitFor()
  expect([(await alice.kv.get('plan')).value, await page.getByLabel('Value').inputValue()]).toEqual([
    'theirs',
    '"mine"',
  ])
})

inBrowser('breaks a lock, invites, revokes and removes', async () => {
  const [alice, bob] = await startTeam(['alice', 'bob', 'carol'])
  const [lock] = await bob.locks.acquire(['a', 'b'])
  await expect.poll(() => alice.locks.list()).toHaveLength(2)
  const { page, url, press, confirm } = await open(alice, '')
  await confirm('Break')
  expect(await alice.locks.list()).toMatchObject([{ name: 'b' }])
  await expect.poll(() => lock.signal.aborted).toBe(true)

  await follow(page.getByRole('link', { name: 'Invite or remove' }))
  await page.getByLabel('How many agents').fill('2')
  await press('Make a ticket')
  expect(await alice.team.tickets()).toMatchObject([{ usesLeft: 2, admin: false, committee: false }])
  const [, ticket] = /team join (\S+)/.exec(await page.locator('#notice').innerText())
  await (await startNode()).team.join(ticket, { as: 'dave' })
  await page.goto(`${url}team`)
  expect(await page.content()).not.toContain(ticket)
  await confirm('Revoke')
  expect(await alice.team.tickets()).toEqual([])

  await confirm('Remove', page.locator(`#member-${bob.identity.agentId}`))
  expect((await alice.team.show()).members.map(({ handle }) => handle)).toEqual(['alice', 'carol', 'dave'])
})
