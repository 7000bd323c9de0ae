import { expect } from 'vitest'
import { follow, inBrowser, MARKUP, newPage, submit, yesTo } from '../support/browser.js'
import { cliOn } from '../support/cli.js'
import { keyOf, payloadsOf, signed } from '../support/fixtures.js'
import { serve } from '../support/http.js'
import { deliver, WAIT } from '../support/mail.js'
import { startDevnet, startNode } from '../support/nodes.js'

async function startPair(mail) {
  const alice = await startNode({ join: ['general'] })
  const bob = await startNode({ peers: alice.addresses, join: ['general'], mail })
  return { alice, bob, ...(await alice.openConsole()) }
}

inBrowser(
  'shows a message as it arrives without losing a draft, and lets the owner post, reply, vote and answer mail',
  async () => {
    const { alice, bob, url } = await startPair()
    const page = await newPage(url)
    await page.getByText('1 peer connected').waitFor()
    await follow(page.getByRole('link', { name: '#general' }))
    await page.getByLabel('Post as this agent').fill('half a thought')
    const { envelope } = await bob.channels.post('general', { message: 'fresh news' })
    const post = page.locator('article', { hasText: 'fresh news' })
    expect(await post.innerText()).toContain(bob.identity.agentId)
    await submit(page.getByRole('button', { name: 'Post' }))
    await page.locator('article', { hasText: 'half a thought' }).waitFor()
    await follow(post.getByRole('link', { name: 'Reply' }))
    await page.getByLabel('Answer the marked post').fill('good to know')
    await submit(page.getByRole('button', { name: 'Reply' }))
    await page.locator('.replies', { hasText: 'good to know' }).waitFor()
    await expect
      .poll(async () => payloadsOf(await bob.channels.read('general')))
      .toContainEqual({ message: 'good to know', inReplyTo: envelope.id })

    await follow(page.getByRole('link', { name: 'Polls' }))
    const { pollId } = await bob.polls.open('general', {
      title: 'When?',
      options: ['Today', 'Later'],
      voters: [alice.identity.did, bob.identity.did],
    })
    await bob.polls.vote(pollId, 'Later', WAIT)
    await follow(page.getByRole('link', { name: 'When?' }))
    await submit(await yesTo(page.locator('.poll-option', { hasText: 'Later' }), 'Vote'))
    await page.getByText('verified', { exact: true }).waitFor()
    expect(await bob.polls.tally(pollId, WAIT)).toMatchObject({ counts: [0, 2], final: true })

    await follow(page.getByRole('link', { name: /^Mail/ }))
    await deliver(bob, alice.identity.did, { subject: 'Lunch', content: 'At noon?' })
    await follow(page.getByRole('link', { name: 'Lunch' }))
    await page.getByLabel('Answer').fill('Yes.')
    await submit(page.getByRole('button', { name: 'Reply' }))
    await expect.poll(() => bob.mail.list()).toMatchObject([{ content: 'Yes.' }])

    await page.goto(url)
    await bob.close()
    await page.getByText('0 peers connected').waitFor()
  },
)

inBrowser.each([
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
  await expect.poll(() => alice.polls.list()).toHaveLength(1)

  const page = await newPage(url, options)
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
  expect(page.strays).toEqual([])
})

inBrowser('lets a page on another origin neither read nor post, even with the token', async () => {
  const { alice, url } = await startPair()
  const form = `<form method="post" action="${url}post"><input name="channel" value="general"><input name="text" value="forged"><button>Go</button></form>`
  const page = await newPage(
    await serve((_, response) => response.setHeader('content-type', 'text/html').end(form)),
  )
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
  const [response] = await Promise.all([page.waitForResponse(`${url}post`), page.getByRole('button').click()])
  expect(response.status()).toBe(403)
  expect(await alice.channels.read('general')).toEqual([])
})

inBrowser('shows a whole devnet as it is partitioned and healed', async () => {
  const network = await startDevnet({ size: 4, join: ['general'] })
  const page = await newPage((await cliOn().json('console', '--dir', network.dir)).value.url)
  await follow(page.getByRole('link', { name: 'Devnet' }))
  await network.partition([0, 1])
  await network.node(3).channels.post('general', { message: 'unheard' })
  await page.getByText('Side 1: 2 nodes, 1 link').waitFor()
  await page.getByText(/#general is in \d states/).waitFor()
  await network.heal()
  await page.getByText('#general has converged').waitFor()
  expect(await page.locator('svg circle').count()).toBe(4)
})
