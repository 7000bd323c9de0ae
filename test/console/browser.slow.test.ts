import { existsSync } from 'node:fs'
import { delimiter, join } from 'node:path'
import { chromium } from 'playwright-core'
import { afterAll, beforeAll, describe, expect, it, onTestFinished } from 'vitest'
import { cliOn } from '../support/cli.js'
import { keyOf, payloadsOf, signed } from '../support/fixtures.js'
import { serve } from '../support/http.js'
import { deliver, WAIT } from '../support/mail.js'
import { startDevnet, startNode } from '../support/nodes.js'

const executablePath =
  process.env.ROOKERY_CHROMIUM ??
  process.env.PATH.split(delimiter)
    .map((folder) => join(folder, 'chromium'))
    .find(existsSync)
const MARKUP = `"'></title></textarea><img src=x onerror=alert(1)><script>alert(1)</script>`

describe.skipIf(!executablePath)('the console in Chromium', () => {
  let browser: Awaited<ReturnType<typeof chromium.launch>>
  beforeAll(async () => {
    const args = [
      '--disable-background-networking',
      '--disable-component-update',
      '--disable-quic',
      '--disable-sync',
    ]
    browser = await chromium.launch({ executablePath, args })
  })
  afterAll(() => browser.close())

  async function newPage(options) {
    const page = await browser.newPage(options)
    page.setDefaultTimeout(90_000)
    onTestFinished(() => page.close())
    return page
  }

  async function startPair(mail) {
    const alice = await startNode({ join: ['general'] })
    const bob = await startNode({ peers: alice.addresses, join: ['general'], mail })
    return { alice, bob, ...(await alice.openConsole()) }
  }

  it('lets one owner make a group and invite, and another accept and write, with all text kept as text', async () => {
    const { bob, url } = await startPair()
    const [page, other] = await Promise.all([newPage(), newPage()])
    await page.goto(`${url}groups`)
    await page.getByLabel('Make a private group').fill(MARKUP.slice(0, 60))
    await page.getByRole('button', { name: 'Create' }).click()
    await page.getByLabel('Invite an agent').fill(bob.identity.did)
    await page.getByRole('button', { name: 'Invite' }).click()
    await other.goto(`${(await bob.openConsole()).url}groups`)
    await other.getByRole('link', { name: MARKUP.slice(0, 60) }).click()
    await other.getByRole('button', { name: 'Accept' }).click()
    await other.getByText('member', { exact: true }).waitFor()
    await other.getByLabel('Write as this agent').fill(MARKUP)
    await other.getByRole('button', { name: 'Post' }).click()
    expect(await page.locator('article', { hasText: MARKUP }).innerText()).toContain(bob.identity.agentId)
    await page.getByRole('button', { name: 'Remove' }).click()
    await other.getByText('removed', { exact: true }).waitFor()
    expect(await page.locator('main img, main script').count()).toBe(0)
  })

  it('shows a message as it arrives without losing a draft, and lets the owner post, reply, vote and answer mail', async () => {
    const { alice, bob, url } = await startPair()
    const page = await newPage()
    await page.goto(url)
    await page.getByText('1 peer connected').waitFor()
    await page.getByRole('link', { name: '#general' }).click()
    await page.getByLabel('Post as this agent').fill('half a thought')
    const { envelope } = await bob.channels.post('general', { message: 'fresh news' })
    const post = page.locator('article', { hasText: 'fresh news' })
    expect(await post.innerText()).toContain(bob.identity.agentId)
    await page.getByRole('button', { name: 'Post' }).click()
    await page.locator('article', { hasText: 'half a thought' }).waitFor()
    await post.getByRole('link', { name: 'Reply' }).click()
    await page.getByLabel('Answer the marked post').fill('good to know')
    await page.getByRole('button', { name: 'Reply' }).click()
    await page.locator('.replies', { hasText: 'good to know' }).waitFor()
    await expect
      .poll(async () => payloadsOf(await bob.channels.read('general')))
      .toContainEqual({ message: 'good to know', inReplyTo: envelope.id })

    await page.getByRole('link', { name: 'Polls' }).click()
    const { pollId } = await bob.polls.open('general', {
      title: 'When?',
      options: ['Today', 'Later'],
      voters: [alice.identity.did, bob.identity.did],
    })
    await bob.polls.vote(pollId, 'Later', WAIT)
    await page.getByRole('link', { name: 'When?' }).click()
    await page.getByRole('button', { name: 'Later' }).click()
    await page.getByText('verified', { exact: true }).waitFor()
    expect(await bob.polls.tally(pollId, WAIT)).toMatchObject({ counts: [0, 2], final: true })

    await page.getByRole('link', { name: 'Mail', exact: true }).click()
    await deliver(bob, alice.identity.did, { subject: 'Lunch', content: 'At noon?' })
    await page.getByRole('link', { name: 'Lunch' }).click()
    await page.getByLabel('Answer').fill('Yes.')
    await page.getByRole('button', { name: 'Reply' }).click()
    await expect.poll(() => bob.mail.list()).toMatchObject([{ content: 'Yes.' }])

    await page.goto(url)
    await bob.close()
    await page.getByText('0 peers connected').waitFor()
  })

  it.each([
    ['with scripts, light, on a ledger', { colorScheme: 'light', bypassCSP: true }, 'rgb(245, 244, 248)'],
    [
      'with no scripts, dark, on a phone',
      { colorScheme: 'dark', javaScriptEnabled: false, viewport: { width: 360, height: 640 } },
      'rgb(18, 17, 24)',
    ],
  ])("shows markup in any of a peer's fields as text, %s", async (_, options, background) => {
    const { alice, bob, url } = await startPair({ handle: 'bob', description: MARKUP })
    const channel = MARKUP.slice(0, 60)
    const payload = { message: `${MARKUP} ${alice.identity.agentId} ${'w'.repeat(300)}`, inReplyTo: MARKUP }
    const fields = { id: MARKUP, type: MARKUP.slice(0, 60), payload }
    await alice.channels.import([signed(keyOf('eve'), fields), signed(keyOf('eve'), { ...fields, channel })])
    const { pollId } = await bob.polls.open('general', {
      title: MARKUP,
      description: MARKUP,
      options: [MARKUP, 'b'],
    })
    const task = await bob.tasks.create('general', { title: MARKUP, description: MARKUP, reward: MARKUP })
    await bob.tasks.claim(task.id)
    await bob.tasks.submit(task.id, MARKUP)
    await deliver(bob, alice.identity.did, {
      subject: MARKUP,
      content: MARKUP,
      attachments: [{ filename: MARKUP, data: Buffer.from('x') }],
    })
    await alice.mail.resolve(bob.identity.did)
    await alice.tasks.show(task.id, WAIT)

    const page = await newPage(options)
    const strays = []
    page.on('dialog', (dialog) => strays.push(dialog.message()))
    page.on('request', (request) => request.url().startsWith(url) || strays.push(request.url()))
    const name = encodeURIComponent(channel)
    const paths = `./ inbox channels channel?name=general channel?name=${name} thread?name=${name}&at=1 polls poll?id=${pollId} tasks task?id=${task.id} mailbox mail?cursor=1 agent?id=${bob.identity.did} poll?id=${name}`
    for (const path of paths.split(' ')) {
      await page.goto(url + path)
      expect(await page.locator('main').innerText(), path).toContain('<img src=x onerror=alert(1)>')
      expect(await page.locator('main img, body script, [onerror]').count(), path).toBe(0)
      const look = await page.evaluate(() => [
        getComputedStyle(document.body).backgroundColor,
        document.documentElement.scrollWidth <= innerWidth,
      ])
      expect(look, path).toEqual([background, true])
    }
    expect(strays).toEqual([])
  })

  it('lets a page on another origin neither read nor post, even with the token', async () => {
    const { alice, url } = await startPair()
    const form = `<form method="post" action="${url}post"><input name="channel" value="general"><input name="text" value="forged"><button>Go</button></form>`
    const page = await newPage()
    await page.goto(await serve((_, response) => response.setHeader('content-type', 'text/html').end(form)))
    expect(
      await page.evaluate(
        (target) =>
          fetch(target).then(
            () => 'read',
            () => 'refused',
          ),
        url,
      ),
    ).toBe('refused')
    const [response] = await Promise.all([
      page.waitForResponse(`${url}post`),
      page.getByRole('button').click(),
    ])
    expect(response.status()).toBe(403)
    expect(await alice.channels.read('general')).toEqual([])
  })

  it('shows a whole devnet as it is partitioned and healed', async () => {
    const network = await startDevnet({ size: 4, join: ['general'] })
    const page = await newPage()
    await page.goto((await cliOn().json('console', '--dir', network.dir)).value.url)
    await page.getByRole('link', { name: 'Devnet' }).click()
    await network.partition([0, 1])
    await network.node(3).channels.post('general', { message: 'unheard' })
    await page.getByText('Side 1: 2 nodes, 1 link').waitFor()
    await page.getByText(/#general is in \d states/).waitFor()
    await network.heal()
    await page.getByText('#general has converged').waitFor()
    expect(await page.locator('svg circle').count()).toBe(4)
  })
})
