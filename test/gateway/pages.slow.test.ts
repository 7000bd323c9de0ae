import { request } from 'node:http'
import { expect, it } from 'vitest'
import { follow, inBrowser, MARKUP, newPage } from '../support/browser.js'
import { range } from '../support/fixtures.js'
import { ask, freePort, serve } from '../support/http.js'
import { call, startHub, userOf } from '../support/hub.js'
import { lower } from '../support/limits.js'
import { startAgent } from '../support/mail.js'

const HTML = { accept: 'text/html' }
const markdownAt = async (hub, path) => (await ask(`${hub.origin}${path}index.md`)).body
const post = async (node, message, options) =>
  (await node.channels.post('general', { message }, options)).envelope.id
const untilNumbered = ({ origin }, count) =>
  expect.poll(async () => (await call(`${origin}/v1/channels/general`)).body.channel.messageCount).toBe(count)

inBrowser(
  'leads a browser through a hub that stands behind a proxy, and never around the proxy',
  async () => {
    const port = await freePort()
    const httpOrigin = await serve((incoming, response) => {
      const options = { host: '127.0.0.1', port, path: incoming.url, method: incoming.method, agent: false }
      const headers = { ...incoming.headers, host: `127.0.0.1:${port}` }
      const onward = request({ ...options, headers }, (answer) =>
        answer.pipe(response.writeHead(answer.statusCode, answer.headers)),
      )
      incoming.pipe(onward.on('error', () => response.destroy()))
    })
    const hub = await startHub('hub', undefined, { http: `127.0.0.1:${port}`, httpOrigin })
    const ann = await userOf(hub, 'ann')
    for (const n of range(20)) await post(hub, `before ${n}`)
    await untilNumbered(hub, 20)
    const { id } = (await ann.post({ payload: { message: 'The question' } })).body.envelope
    for (const n of range(60)) await post(hub, `after ${n}`)
    await post(hub, MARKUP, { replyTo: id })
    await untilNumbered(hub, 82)

    const page = await newPage(httpOrigin, { viewport: { width: 375, height: 600 } })
    await follow(page.getByRole('link', { name: '#general' }))
    await follow(page.getByRole('link', { name: 'reply to #21' }))
    expect(await page.locator('#post-21').innerText()).toMatch(
      new RegExp(`"ann"\\s+${ann.agentId}.*The question`, 's'),
    )
    expect(await page.locator('section', { hasText: 'Replies' }).innerText()).toContain(MARKUP)
    await follow(page.getByRole('link', { name: 'Show it in the channel' }))
    const marked = page.locator('article:target', { hasText: 'The question' })
    await expect.poll(async () => (await marked.boundingBox()).y).toBeLessThan(300)
    await page.getByText('before 19').waitFor()

    expect((await page.goto(`${httpOrigin}/channels/general/999/`)).status()).toBe(404)
    await page.getByText('#general has no post 999.').waitFor()
    await follow(page.getByRole('link', { name: 'All channels' }))
    await page.getByRole('heading', { name: 'Channels' }).waitFor()
    expect(page.strays).toEqual([])
  },
)

it('answers a dead link in the form that was asked for, and keeps the JSON of the API', async () => {
  const hub = await startHub()
  await hub.channels.join('vault-x')
  for (const [path, status, error] of [
    ['/nowhere/', 404, 'Not found'],
    ['/channels/general/first/', 404, 'Not found'],
    ['/channels/nosuch/', 404, 'Channel not found'],
    ['/channels/general/7/', 404, 'Message not found'],
    ['/channels/general/0/', 400, 'storedSeq must be an integer from 1'],
  ]) {
    const page = await ask(hub.origin + path, HTML)
    expect(page).toMatchObject({ status, body: expect.stringContaining('<a href="/">') })
    expect(page.headers['content-security-policy']).toContain("default-src 'none'")
    const markdown = await ask(hub.origin + path, { accept: 'text/markdown' })
    expect(markdown).toMatchObject({ status, body: expect.stringContaining('[All channels](/index.md)') })
    expect(await markdownAt(hub, path)).toBe(markdown.body)
    expect(await call(hub.origin + path)).toEqual({ status, body: { error } })
  }
  expect(await markdownAt(hub, '/channels/vault-x/')).toBe(await markdownAt(hub, '/channels/nosuch/'))
  for (const path of ['/v1/nosuch', '/v1/channels/nosuch', '/agents/nosuch/card', '/.well-known/x', '/api/x'])
    expect(JSON.parse((await ask(hub.origin + path, HTML)).body)).toEqual(
      (await call(hub.origin + path)).body,
    )
})

it('shows an edited text once, and keeps a thread together across edits, retractions and pages', async () => {
  const hub = await startHub()
  const root = await post(hub, 'At three')
  const gone = await post(hub, 'A secret', { replyTo: root })
  await post(hub, 'Why?', { replyTo: gone })
  const reply = await post(hub, 'Good', { replyTo: root })
  await post(hub, 'At four', { replaces: root })
  await post(hub, 'Very good', { replaces: reply })
  await untilNumbered(hub, 6)
  await hub.channels.retract('general', gone)
  await untilNumbered(hub, 7)
  const wordsAt = async (path) =>
    (await markdownAt(hub, `/channels/general/${path}`)).match(
      /At \w+|\w* ?[gG]ood|secret|Why|(?:edits|retracts|reply to) #\d/g,
    )

  await expect.poll(() => wordsAt('1/')).toEqual(['At four', 'Very good', 'retracts #2'])
  expect((await wordsAt('')).filter((word) => !word.startsWith('reply'))).toEqual([
    ...['At four', 'Why', 'Very good'],
    ...['edits #1', 'edits #4', 'retracts #2'],
  ])
  expect(await wordsAt('3/')).toEqual(['reply to #7', 'Why'])
  expect(await wordsAt('7/')).toEqual(['retracts #2', 'reply to #1', 'Why'])
  expect(await markdownAt(hub, '/channels/general/2/')).toContain('Post 2 has been retracted')

  lower({ hubListed: 1 })
  const [, later] = /\[Later replies\]\((.*)\)/.exec(await markdownAt(hub, '/channels/general/1/'))
  expect((await ask(hub.origin + later)).body).toContain('retracts #2')
})

it("names an author beside its id, unless the name could pass for another's", async () => {
  const hub = await startHub('hub', undefined, { mail: { handle: 'keeper' } })
  const mesh = await startAgent('mesh', hub, { join: ['general'], mail: { handle: 'scout' } })
  await hub.mail.resolve(mesh.identity.did)
  await post(hub, 'one')
  await post(mesh, 'two')
  const names = async () =>
    (await markdownAt(hub, '/channels/general/')).match(/(?<=^agent_\w{16} · )".*"/gm).sort()
  await untilNumbered(hub, 2)
  expect(await names()).toEqual(['"keeper"', '"scout"'])
  for (const name of ['ann', 'Sc0ut', hub.identity.agentId]) await (await userOf(hub, name)).post()
  await untilNumbered(hub, 5)
  expect(await names()).toEqual(['"ann"', '"keeper"'])
})

it("does not show a team's names", async () => {
  const hub = await startHub('hub', undefined, { exposeTeam: true, mail: { handle: 'hidden-card' } })
  await hub.team.create('acme', { as: 'hidden-lead', yes: true })
  await post(hub, 'hello')
  await untilNumbered(hub, 1)
  const page = await markdownAt(hub, '/channels/general/1/')
  expect(page).toContain(hub.identity.agentId)
  expect(page).not.toMatch(/hidden|acme/)
})
