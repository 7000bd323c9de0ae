// The console while agents talk, and while its node restarts.
import { once } from 'node:events'
import { createServer } from 'node:http'
import { setTimeout as delay } from 'node:timers/promises'
import { expect, onTestFinished } from 'vitest'
import { follow, inBrowser, newPage, slowly, submit, yesTo } from '../support/browser.js'
import { cliOn } from '../support/cli.js'
import { payloadsOf } from '../support/fixtures.js'
import { deliver } from '../support/mail.js'
import { startNode } from '../support/nodes.js'

const say = (node, message, options) => node.channels.post('general', { message }, options)
const topOf = async (locator) => Math.round((await locator.boundingBox()).y)

/** Posts five times a second. A page takes only so many posts, so after 100 it adds only those that `untilMore` waits for. */
function chatter(node, options) {
  const state = { count: 0, most: 100, isOver: false }
  const running = (async () => {
    while (!state.isOver) {
      if (state.count < state.most) await say(node, `chatter ${state.count++}`, options)
      await delay(200)
    }
  })()
  onTestFinished(() => {
    state.isOver = true
    return running
  })
  return state
}

async function busyChannel() {
  const node = await startNode({ join: ['general'] })
  await Promise.all(Array.from({ length: 120 }, (_, n) => say(node, `old post ${n}.`)))
  return { node, ...(await node.openConsole()) }
}

/** Resolves once so many more posts have been put on the page. */
async function untilMore(page, talk, count) {
  const before = await page.locator('.post').count()
  talk.most = Math.max(talk.most, talk.count + count)
  await expect.poll(() => page.locator('.post').count()).toBeGreaterThanOrEqual(before + count)
}

inBrowser(
  'holds a channel still at five posts a second, with its selection, its draft and its links',
  async () => {
    const { node, url } = await busyChannel()
    const page = await newPage(`${url}channel?name=general`)
    const line = (n) => page.getByText(`old post ${n}.`)
    await expect.poll(() => topOf(line(119))).toBeLessThan(720)
    const talk = chatter(node)

    const [top, button] = [
      await topOf(line(117)),
      await topOf(page.getByRole('button', { name: 'Post', exact: true })),
    ]
    await line(117).click({ clickCount: 3 })
    await untilMore(page, talk, 10)
    expect(await page.evaluate(() => getSelection().toString().trim())).toBe('old post 117.')
    await page.getByLabel('Post as this agent').pressSequentially('half a thought', { delay: 80 })
    expect([
      await topOf(line(117)),
      await topOf(page.getByRole('button', { name: 'Post', exact: true })),
    ]).toEqual([top, button])

    await page.getByRole('button', { name: /^\d+ new posts$/ }).click()
    expect(await topOf(line(117))).toBeLessThan(top)

    for (const n of [110, 95, 80]) {
      const link = page.locator('article', { has: line(n) }).getByRole('link', { name: 'Reply' })
      await link.hover()
      await page.mouse.down()
      await untilMore(page, talk, 3)
      await Promise.all([page.waitForURL(/thread/), page.mouse.up()])
      expect(await page.locator('.chosen').innerText()).toContain(`old post ${n}.`)
      await page.goto(`${url}channel?name=general&after=70&pinned=1`)
    }
    expect(await page.getByLabel('Post as this agent').inputValue()).toBe('half a thought')
    expect(page.strays).toEqual([])
  },
)

inBrowser('keeps a reply under the pointer while others arrive above it, and then shows them', async () => {
  const node = await startNode({ join: ['general'] })
  const root = await say(node, 'the root')
  const first = await say(node, 'first reply', { replyTo: root.envelope.id })
  const second = await say(node, 'second reply', { replyTo: root.envelope.id })
  const page = await newPage(`${(await node.openConsole()).url}thread?name=general&at=1`)
  const link = page.locator('article', { hasText: 'second reply' }).getByRole('link', { name: 'Reply' })
  await link.hover()
  // A pointer that rests for some seconds holds nothing back, so this page's clock is stopped.
  await page.evaluate(() => Object.assign(performance, { now: () => 0 }))
  const top = await topOf(link)
  const talk = chatter(node, { replyTo: first.envelope.id })
  await page.getByRole('button', { name: 'Show the changes' }).waitFor()
  expect([await topOf(link), await page.locator('.post').count()]).toEqual([top, 3])
  await page.mouse.down()
  await Promise.all([page.waitForURL(`**/thread?name=general&at=${second.storedSeq}`), page.mouse.up()])
  await page.mouse.move(0, 0)
  await untilMore(page, talk, 3)
})

inBrowser('says how many posts there are beyond those that a page takes', async () => {
  const { node, url } = await busyChannel()
  const page = await newPage(`${url}channel?name=general`)
  await page.locator('#link.live').waitFor()
  await Promise.all(Array.from({ length: 400 }, (_, n) => say(node, `burst ${n}.`)))
  await follow(page.getByRole('link', { name: '250 newer entries' }))
  await page.getByText('burst 399.').waitFor()
  await follow(page.getByRole('link', { name: 'First' }))
  await page.getByText('old post 0.').waitFor()
})

inBrowser('clears only the items of the inbox that it has shown, and counts them in the menu', async () => {
  const alice = await startNode()
  const bob = await startNode({ peers: alice.addresses })
  const mail = (subject) => deliver(bob, alice.identity.did, { subject, content: 'text' })
  await mail('seen')
  const page = await newPage(`${(await alice.openConsole()).url}inbox`)
  for (let n = 0; n < 20; n++) await mail(`late ${n}`)
  await page.getByRole('link', { name: 'Show 20 more' }).waitFor()
  await page.getByRole('link', { name: /^Inbox\s*21$/ }).waitFor()
  await submit(await yesTo(page, 'Clear up to here'))
  await page.getByText('late 19').waitFor()
  expect((await alice.mail.list({ unread: true })).map(({ subject }) => subject)).toEqual(
    Array.from({ length: 20 }, (_, n) => `late ${n}`),
  )
})

inBrowser(
  'keeps a draft and its address through a reload and a crash, and forgets the draft once it is sent',
  async () => {
    const cli = cliOn()
    const { pid } = (await cli.up('--join', 'general')).value
    const { url } = (await cli.json('console')).value
    const page = await newPage(`${url}channels`)
    await follow(page.getByRole('link', { name: '#general' }))
    const box = page.getByLabel('Post as this agent')
    await box.fill('a long thought')
    await page.reload()
    await expect.poll(() => box.inputValue()).toBe('a long thought')

    process.kill(pid, 'SIGKILL')
    await page.getByText('The node is not answering, so this page').waitFor()
    await page.getByRole('button', { name: 'Post', exact: true }).click()
    await page.getByText('Nothing was sent').waitFor()
    await page.getByRole('link', { name: 'Polls' }).click()
    await cli.up()
    await cli('post', 'general', 'after the restart')
    await page.getByText('after the restart').waitFor()
    expect([await page.locator('#offline').isVisible(), await box.inputValue()]).toEqual([
      false,
      'a long thought',
    ])

    await box.press('Control+Enter')
    await page.locator('.chosen', { hasText: 'a long thought' }).waitFor()
    await expect.poll(() => box.evaluate((field) => field === document.activeElement)).toBe(true)
    await follow(page.getByRole('link', { name: 'Polls' }))
    await page.goBack()
    await page.locator('#link.live').waitFor()
    expect(await box.inputValue()).toBe('')
    expect((await cli.json('read', 'general')).out).toHaveLength(2)
  },
)

inBrowser('shows its token to no other program that takes the port, and the node then drops it', async () => {
  const node = await startNode()
  const { url } = await node.openConsole()
  const page = await newPage(url)
  await page.locator('#link.live').waitFor()
  await node.close()
  await page.locator('#link.offline').waitFor()
  const heard = []
  const other = createServer((request, response) =>
    response.end(String(heard.push(request.url, request.rawHeaders))),
  )
  await once(other.listen(new URL(url).port, '127.0.0.1'), 'listening')
  onTestFinished(() => other.close().closeAllConnections())
  await page.getByText('This address no longer works').waitFor()
  expect(JSON.stringify(heard)).not.toContain(new URL(url).pathname.slice(1, -1))

  const warnings = []
  const again = await startNode({ home: node.home, onWarning: (message) => warnings.push(message) })
  expect(warnings).toEqual([expect.stringContaining('The console has lost its address')])
  expect(new URL((await again.openConsole()).url).pathname).not.toBe(new URL(url).pathname)
})

inBrowser('says beside a form why it was refused, and keeps its text', async () => {
  const node = await startNode({ join: ['general'] })
  const page = await newPage(`${(await node.openConsole()).url}channel?name=general`)
  const box = page.getByLabel('Post as this agent')
  await box.fill('x'.repeat(300_000))
  await page.getByRole('button', { name: 'Post', exact: true }).click()
  await expect.poll(() => page.locator('output').innerText()).toContain('bytes')
  await box.fill('shorter')
  await node.channels.leave('general')
  await submit(page.getByRole('button', { name: 'Join again' }))
  await expect.poll(() => box.inputValue()).toBe('shorter')
  await page.getByRole('button', { name: 'Post', exact: true }).dblclick()
  await page.locator('.chosen').waitFor()
  expect(payloadsOf(await node.channels.read('general'))).toEqual([{ message: 'shorter' }])
})

inBrowser('brings back a draft that lies under a fold, with its choices', async () => {
  const page = await newPage(`${(await (await startNode({ join: ['general'] })).openConsole()).url}polls`)
  for (const summary of await page.locator('summary').all()) await summary.click()
  const [quorum, box] = [page.getByLabel('Quorum'), page.locator('[type=checkbox]').first()]
  const wasChecked = await box.isChecked()
  await quorum.fill('3')
  await box.setChecked(!wasChecked)
  await page.reload()
  await quorum.waitFor()
  expect([await quorum.inputValue(), await box.isChecked()]).toEqual(['3', !wasChecked])
})

inBrowser('loses no key that is typed straight after a reply, and holds the marked post still', async () => {
  const node = await startNode({ join: ['general'] })
  const root = await say(node, 'the root')
  const first = await say(node, 'first reply', { replyTo: root.envelope.id })
  await say(node, 'second reply', { replyTo: root.envelope.id })
  const page = await newPage(await slowly(`${(await node.openConsole()).url}thread?name=general&at=3`))
  await page.locator('#link.live').waitFor()
  await Promise.all(Array.from({ length: 250 }, () => say(node, 'between', { replyTo: first.envelope.id })))
  await page.getByText('252 replies').waitFor()
  expect(await page.locator('.chosen').innerText()).toContain('second reply')
  expect(await topOf(page.locator('.chosen'))).toBeLessThan(720)

  const box = page.getByLabel('Answer the marked post')
  await box.fill('an answer')
  await box.press('Control+Enter')
  await page.keyboard.type('and then some more', { delay: 40 })
  await page.locator('.chosen', { hasText: 'an answer' }).waitFor()
  await expect.poll(() => box.inputValue()).toBe('and then some more')
})

inBrowser('goes back to the posts that were being read, and asks one question at a time', async () => {
  const { node, url } = await busyChannel()
  const page = await newPage(`${url}channel?name=general`)
  await page.locator('#link.live').waitFor()
  const link = page.locator('article', { hasText: 'old post 80.' }).getByRole('link', { name: 'Reply' })
  await link.scrollIntoViewIfNeeded()
  const top = await topOf(link)
  await follow(link)
  await Promise.all(Array.from({ length: 40 }, () => say(node, 'later')))
  await page.goBack()
  await expect.poll(() => topOf(link)).toBe(top)

  await page.locator('summary').nth(10).press('Enter')
  for (let tabs = 0; tabs < 4; tabs++) await page.keyboard.press('Tab')
  await page.keyboard.press('Enter')
  expect(await page.locator('details[open]').count()).toBe(1)
  await page.keyboard.press('Escape')
  expect(await page.locator('details[open]').count()).toBe(0)
})
