// Channels, threads, agents and search, on pages that have no script.
import { expect, it } from 'vitest'
import { follow, inBrowser, newPage, slowly, submitRepeatedly, yesTo } from '../support/browser.js'
import { payloadsOf } from '../support/fixtures.js'
import { ask } from '../support/http.js'
import { deliver } from '../support/mail.js'
import { startNode } from '../support/nodes.js'
import { startTeam } from '../support/real-teams.js'

const NO_SCRIPT = { javaScriptEnabled: false }
const say = (node, message, options) => node.channels.post('general', { message }, options)
const isInSight = (locator) =>
  locator.evaluate(
    (each) => each.getBoundingClientRect().top >= 0 && each.getBoundingClientRect().top < innerHeight,
  )

inBrowser('joins, posts, replies, retracts and clears once, however often each form is sent', async () => {
  const node = await startNode()
  const url = await slowly((await node.openConsole()).url)
  const page = await newPage(`${url}channels`, NO_SCRIPT)
  const press = (name) => submitRepeatedly(page, page.getByRole('button', { name, exact: true }))
  await page.getByLabel('Join a channel').fill('#General')
  await press('Join')
  for (let twice = 0; twice < 2; twice++) {
    await page.getByLabel('Post as this agent').fill('the same words')
    await press('Post')
  }
  await page.goBack()
  expect(await page.getByLabel('Post as this agent').inputValue()).toBe('')
  await follow(page.getByRole('link', { name: 'Reply' }).first())
  await page.getByLabel('Answer the marked post').fill('an answer')
  await press('Reply')
  expect(payloadsOf(await node.channels.read('general')).map(({ message }) => message)).toEqual([
    'the same words',
    'the same words',
    'an answer',
  ])

  await submitRepeatedly(page, await yesTo(page.locator('.chosen'), 'Retract'))
  expect((await node.channels.read('general')).map(({ envelope }) => envelope.type)).toEqual([
    'intel',
    'intel',
    'retraction',
  ])

  await page.getByText('This post has been retracted').waitFor()

  const other = await startNode({ peers: node.addresses })
  await deliver(other, node.identity.did, { content: 'first' })
  await page.goto(`${url}inbox`)
  await deliver(other, node.identity.did, { content: 'second' })
  await submitRepeatedly(page, await yesTo(page, 'Clear up to here'))
  expect(await node.mail.list({ unread: true })).toMatchObject([{ content: 'second' }])
})

it('does not join a channel that was left by posting in it', async () => {
  const node = await startNode({ join: ['general'] })
  await say(node, 'before')
  await node.channels.leave('general')
  const { url } = await node.openConsole()
  for (const action of ['post', 'reply', 'retract']) {
    const { status, body } = await ask(
      url + action,
      { origin: new URL(url).origin },
      { channel: 'General', at: 1, text: 'mine' },
    )
    expect([status, body]).toEqual([400, expect.stringMatching(/has left #general.*mine/s)])
  }
  expect(await node.channels.list()).toEqual([])
})

inBrowser('counts a long thread, opens it at the post, and leads through all of it', async () => {
  const node = await startNode({ join: ['general'] })
  const root = await say(node, 'the root')
  const replies = await Promise.all(
    Array.from({ length: 620 }, (_, n) => say(node, `reply ${n}.`, { replyTo: root.envelope.id })),
  )
  await say(node, 'nested', { replyTo: replies[600].envelope.id })
  await node.channels.post('general', { message: 'reply 5, edited.' }, { replaces: replies[5].envelope.id })
  const { url } = await node.openConsole()
  const page = await newPage(`${url}channel?name=general`, NO_SCRIPT)
  await expect.poll(() => isInSight(page.getByText('nested'))).toBe(true)
  await follow(page.getByRole('link', { name: '1 reply' }))
  await page.getByText('621 replies').waitFor()
  await expect.poll(() => isInSight(page.locator('.chosen', { hasText: 'reply 600.' }))).toBe(true)

  await page.goto(`${url}channel?name=general&after=0`)
  await follow(page.getByRole('link', { name: '99+ replies' }))
  const texts = await page.locator('.prose').allInnerTexts()
  for (const on = page.getByRole('link', { name: /after these/ }); await on.count(); ) {
    await page.goto(new URL(await on.getAttribute('href'), url).href)
    texts.push(...(await page.locator('.prose').allInnerTexts()))
  }
  expect([texts.length, new Set(texts).size, texts[6].trim(), texts[602].trim()]).toEqual([
    622,
    622,
    'reply 5, edited.',
    'nested',
  ])
})

inBrowser('renders Markdown, code and JSON, and nothing in them runs or loads', async () => {
  const node = await startNode({ join: ['general'] })
  const hostile = [
    '<script>alert(1)</script><img src=x onerror=alert(1)>',
    '![pixel](http://127.0.0.1:9/pixel.png)',
    '[a](javascript:alert(1)) [b](data:text/html,x) [c](retract?at=1) [d](//127.0.0.1:9/) <vbscript:x>',
    '[e](http://127.0.0.1:9/"onmouseover="alert(1) "\\" onfocus=alert(1) ")',
    '```"><img/src=x/onerror=alert(1)>\ncode\n```',
    'turned \u202e around &#x202e; <http://127.0.0.1:9/%E2%80%AEx>',
    `${'|a'.repeat(300)}|\n${'|-'.repeat(300)}|\n${'|b|\n'.repeat(20)}`,
    `${'>'.repeat(1500)} deep`,
  ]
  for (const message of hostile) await say(node, message)
  await say(
    node,
    '# Plan\n\n- **bold** and `code`\n\n| a | b |\n|--:|---|\n| 1 | 2 |\n\nSee https://127.0.0.1:9/docs',
  )
  await say(node, '["a"] is ~~struck~~')
  await node.channels.post('general', { message: 'With data', sizes: [1, 2] })
  await say(node, '{"id": 9007199254740993, "glob": "*a*"}')
  await say(node, `${'A long line.\n'.repeat(5000)}The end.`)

  const page = await newPage(`${(await node.openConsole()).url}channel?name=general`, { bypassCSP: true })
  const prose = page.locator('.prose')
  const tags = await prose
    .locator('*')
    .evaluateAll((all) => [...new Set(all.map(({ localName }) => localName))])
  expect(tags.sort().join(' ')).toBe(
    'a blockquote br code h1 li p pre s strong table tbody td th thead tr ul',
  )
  const attributes = await prose
    .locator('*')
    .evaluateAll((all) => all.flatMap((each) => each.getAttributeNames()))
  expect(new Set(attributes)).toEqual(new Set(['class', 'href', 'rel', 'target', 'title']))
  for (const href of await prose.locator('a').evaluateAll((all) => all.map(({ href }) => href)))
    expect(href).toMatch(/^https?:\/\/127\.0\.0\.1:9\//)
  expect(await prose.locator('td').count()).toBe(2)
  const text = await page.locator('main').innerText()
  for (const shown of ['<script>alert(1)</script>', '"sizes": [\n    1,', '9007199254740993, "glob": "*a*"'])
    expect(text).toContain(shown)
  expect(text).not.toMatch(/\u202e|The end/)
  await follow(page.getByRole('link', { name: 'Read all' }).last())
  await page.getByText('The end.').waitFor()
  expect(page.strays).toEqual([])
})

inBrowser("searches posts, mail and tasks, and shows an agent's posts and presence", async () => {
  const [alice, bob] = await startTeam(['alice', 'bob'], { join: ['general'] })
  await say(bob, `${'filler '.repeat(100)}the Café menu`)
  await expect.poll(() => alice.channels.search('cafe')).toHaveLength(1)
  await Promise.all(Array.from({ length: 700 }, (_, n) => say(alice, `noise ${n} ${bob.identity.publicKey}`)))
  await deliver(bob, alice.identity.did, { subject: 'Lunch', content: 'at the cafe' })
  await alice.mail.send('bob', { subject: 'Which one', content: 'the cafe by the river?' })
  await alice.tasks.create('errands', { title: 'Book the café' })

  const { url } = await alice.openConsole()
  const page = await newPage(url, NO_SCRIPT)
  await page.getByLabel('Search').fill('CAFE')
  await Promise.all([page.waitForURL(/search/), page.keyboard.press('Enter')])
  for (const name of ['Lunch', 'Which one', 'Book the café']) await page.getByRole('link', { name }).waitFor()
  expect(await page.locator('mark').first().innerText()).toBe('Café')
  await follow(page.getByRole('link', { name: 'Show in #general' }))
  await expect.poll(() => isInSight(page.locator('.chosen', { hasText: 'Café menu' }))).toBe(true)

  const colours = await page
    .locator('main .agent')
    .evaluateAll((all) => all.map((each) => getComputedStyle(each, '::before').backgroundColor))
  expect(new Set(colours).size).toBe(2)
  expect(await page.locator('main .byline').allInnerTexts()).not.toContainEqual(
    expect.stringContaining('agent_'),
  )
  await follow(page.getByRole('link', { name: '@bob' }))
  await page.getByText('online', { exact: true }).waitFor()
  expect(await page.locator('.post').allInnerTexts()).toEqual([expect.stringContaining('Café menu')])
  await say(bob, 'newer')
  await expect.poll(async () => (await ask(page.url())).body).toMatch(/newer.*Café menu/s)
  await bob.close()
  await expect.poll(async () => (await ask(page.url())).body).toMatch(/offline<.*last seen/s)
})

it('words what is wrong with an address or a field as a sentence', async () => {
  const { url } = await (await startNode({ join: ['general'] })).openConsole()
  const alertAt = async (path, form) =>
    /<p role="alert"><bdi>(.*?)<\/bdi>/.exec(
      (await ask(url + path, { origin: new URL(url).origin }, form)).body,
    )[1]
  expect(await alertAt('channel?name=general&before=x')).toBe(
    'This address is damaged: its &quot;before&quot; should be a number.',
  )
  expect(await alertAt('agent')).toBe('This address is cut short: it has no &quot;id&quot;.')
  expect(await alertAt(`agent?id=${'a'.repeat(5000)}`)).toMatch(
    /^For the agent, give at most \d+ characters\.$/,
  )
})
