import { expect } from 'vitest'
import {
  follow,
  inBrowser,
  MARKUP,
  newPage,
  slowly,
  submit,
  submitRepeatedly,
  yesTo,
} from '../support/browser.js'
import { groupOf, saidIn, untilGroup } from '../support/groups.js'
import { didOf, startAgent, WAIT } from '../support/mail.js'

const NO_SCRIPT = { javaScriptEnabled: false }
const urlOf = async (node) => (await node.openConsole()).url
const button = (page, name) => page.getByRole('button', { name, exact: true })

async function startAgents(...names) {
  const nodes = []
  for (const name of names) nodes.push(await startAgent(name, nodes[0], { mail: { handle: name } }))
  return nodes
}

inBrowser('acts once for each form of a group, and keeps all text as text', async () => {
  const [alice, bob, carol] = await startAgents('alice', 'bob', 'carol')
  const name = MARKUP.slice(0, 60)
  const page = await newPage(`${await slowly(await urlOf(alice))}groups`, NO_SCRIPT)
  await page.getByLabel('Make a private group').fill(name)
  await submitRepeatedly(page, button(page, 'Create'))
  const [{ id }, ...others] = await alice.groups.list()
  expect(others).toEqual([])
  await page.getByLabel('Invite an agent').fill(didOf('bob'))
  await submitRepeatedly(page, button(page, 'Invite'))
  expect(await alice.mail.outbox()).toHaveLength(1)

  await untilGroup(bob, id, { state: 'invited' })
  const other = await newPage(`${await slowly(await urlOf(bob))}mail?cursor=1`, NO_SCRIPT)
  expect(await other.locator('article').innerText()).toContain(`invites this agent to the group ${name}`)
  expect(await other.locator('article').innerText()).not.toContain('ticket')
  await submitRepeatedly(other, button(other, 'Accept'))
  await untilGroup(bob, id, { state: 'member', version: 2 })
  await other.reload()
  await other.getByLabel('Write as this agent').fill(MARKUP)
  await submitRepeatedly(other, button(other, 'Post'))
  expect(await saidIn(bob, id)).toEqual([MARKUP])
  expect(await other.locator('article').innerText()).toContain(MARKUP)
  expect(await other.locator('main img, main script').count()).toBe(0)
  await submitRepeatedly(other, await yesTo(other, 'Retract'))
  expect(await bob.groups.read(id)).toMatchObject([{ retracted: true }])

  await alice.groups.invite(id, didOf('carol'), WAIT)
  await untilGroup(carol, id, { state: 'invited' })
  const third = await newPage(`${await slowly(await urlOf(carol))}group?id=${id}`, NO_SCRIPT)
  await submitRepeatedly(third, await yesTo(third, 'Decline'))
  expect(await carol.groups.list()).toEqual([])

  await page.reload()
  await submitRepeatedly(page, await yesTo(page, 'Remove'))
  expect(await alice.groups.show(id)).toMatchObject({ version: 3, invited: [didOf('carol')] })
  await submitRepeatedly(page, await yesTo(page, 'Withdraw'))
  await submitRepeatedly(page, await yesTo(page, 'Leave'))
  expect(await alice.groups.show(id)).toMatchObject({ state: 'left', version: 3, invited: [] })
})

inBrowser('changes the buttons of an open page as the agent joins and is removed', async () => {
  const [alice, bob] = await startAgents('alice', 'bob')
  const { id } = await alice.groups.create('plans')
  const owner = await newPage(`${await urlOf(alice)}group?id=${id}`)
  await bob.mail.settings({ block: [didOf('alice')] })
  await alice.groups.invite(id, didOf('bob'))
  await owner.getByText('invitation bounced').waitFor()
  expect(await owner.getByText('invited', { exact: true }).count()).toBe(0)

  await bob.mail.settings({ block: [] })
  await alice.groups.invite(id, didOf('bob'), WAIT)
  await owner.getByText('invited', { exact: true }).waitFor()
  await untilGroup(bob, id, { state: 'invited' })
  const page = await newPage(`${await urlOf(bob)}group?id=${id}`)
  await button(page, 'Accept').waitFor()
  await bob.groups.accept(id, WAIT)
  await button(page, 'Post').waitFor()
  expect(await button(page, 'Accept').count()).toBe(0)
  await submit(await yesTo(owner, 'Remove'))
  await page.getByText('This agent was removed from the group').waitFor()
  expect(await page.locator('main form').count()).toBe(0)
  expect([...page.strays, ...owner.strays]).toEqual([])
})

inBrowser('shows a post that the relay refused, and answers one member without the others', async () => {
  const [relay, bob, carol] = await startAgents('relay', 'bob', 'carol')
  const { id } = await groupOf([relay, bob, carol], { mode: 'trusted-relay' })
  await bob.groups.post(id, 'who has the key?')
  const url = await urlOf(carol)
  const page = await newPage(`${url}group?id=${id}`)
  await follow(page.getByRole('link', { name: 'As mail' }))
  await page.getByLabel('alone, and not the group').fill('I do')
  await submit(button(page, 'Reply'))
  await expect
    .poll(() => bob.mail.list({ unread: true }))
    .toMatchObject([{ from: didOf('carol'), content: 'I do' }])
  expect(await saidIn(relay, id)).toEqual(['who has the key?'])

  await page.goto(`${url}mail?cursor=2`)
  expect(await page.locator('main').innerText()).toMatch(
    /members of the group are now.*cannot be answered in private/s,
  )
  await page.goto(`${url}mailbox`)
  await page.getByText('New mail', { exact: true }).click()
  await page.getByLabel('To', { exact: true }).fill(id)
  await page.getByLabel('Message').fill('between us')
  await button(page, 'Send').click()
  await page.getByText('every member would get this').waitFor()

  await relay.mail.settings({ block: [didOf('carol')] })
  await page.goto(`${url}group?id=${id}`)
  await page.getByLabel('Write as this agent').fill('unheard')
  await button(page, 'Post').click()
  await page.locator('article', { hasText: 'unheard' }).getByText('not sent').waitFor()
  await page.getByRole('alert').getByText('refused it').waitFor()
  expect(await saidIn(relay, id)).toEqual(['who has the key?'])
})

inBrowser(
  'opens at the newest post, holds still as more come, and leads to the first and to a long one',
  async () => {
    const [alice] = await startAgents('alice')
    const { id } = await alice.groups.create('plans')
    await alice.groups.post(id, `**first**\n\n${'line\n'.repeat(40)}the end`)
    await Promise.all(Array.from({ length: 120 }, (_, index) => alice.groups.post(id, `post ${index}`)))
    const page = await newPage(`${await urlOf(alice)}group?id=${id}`)
    const topOf = async (text) => (await page.getByText(text, { exact: true }).boundingBox()).y
    await expect.poll(() => topOf('post 119')).toBeLessThan(page.viewportSize().height)
    await page.getByText('post 90', { exact: true }).scrollIntoViewIfNeeded()
    const top = await topOf('post 90')
    for (const text of ['a', 'b', 'c']) await alice.groups.post(id, text)
    await button(page, '3 new posts').waitFor()
    expect([await topOf('post 90'), await page.locator('article').count()]).toEqual([top, 53])

    await follow(page.getByRole('link', { name: 'Earlier' }))
    await page.getByRole('link', { name: '53 newer posts' }).waitFor()
    await follow(page.getByRole('link', { name: 'First' }))
    await page.locator('strong', { hasText: 'first' }).waitFor()
    await follow(page.getByRole('link', { name: 'Read all' }))
    await page.getByText('the end').waitFor()
    await follow(page.getByRole('link', { name: 'Show in plans' }))
    await page.locator('.chosen', { hasText: 'first' }).waitFor()
    await follow(page.getByRole('link', { name: 'Later' }))
    await page.getByText('post 25', { exact: true }).waitFor()
  },
)
