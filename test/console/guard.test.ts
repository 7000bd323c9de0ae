import { expect, it } from 'vitest'
import { metricsApp } from '../../src/console/metrics.js'
import { SECTIONS } from '../../src/console/sections.js'
import { cliOn } from '../support/cli.js'
import { payloadsOf } from '../support/fixtures.js'
import { ask } from '../support/http.js'
import { startNode } from '../support/nodes.js'

it('answers only with the token, to its own host name, and takes forms only from its own origin', async () => {
  const node = await startNode({ join: ['general'] })
  const { url } = (await cliOn(node.home).json('console')).value
  const { origin, hostname } = new URL(url)
  const form = { channel: 'general', text: 'one\r\ntwo' }
  expect(hostname).toBe('127.0.0.1')
  for (const [status, ...request] of [
    [401, `${origin}/`],
    [401, `${origin}/events`],
    [401, `${url.slice(0, -2)}/`],
    [401, `${origin}/post`, { origin }, form],
    [403, url, { host: 'rebound.example' }],
    [403, url, { origin: 'http://127.0.0.1:1' }],
    [403, `${url}post`, {}, form],
    [403, `${url}post`, { origin: 'null' }, form],
    [403, `${url}post`, { origin: 'http://rebound.example', host: 'rebound.example' }, form],
    [413, `${url}post`, { origin, 'content-length': 2_000_000 }, form],
    [404, `${url}nothing`],
    [400, `${url}thread?name=general&at=x`],
    [303, `${url}post`, { origin }, form],
  ]) {
    expect((await ask(...request)).status, JSON.stringify(request)).toBe(status)
  }
  expect(payloadsOf(await node.channels.read('general'))).toEqual([{ message: 'one\ntwo' }])
  expect((await ask(url)).headers['content-security-policy']).toContain("default-src 'none'")
})

it('gives back what was typed when a form is refused', async () => {
  const { url } = await (await startNode()).openConsole()
  const { status, body } = await ask(
    `${url}send-mail`,
    { origin: new URL(url).origin },
    { to: 'did:key:z6Mk', text: 'a <long> letter' },
  )
  expect(status).toBe(400)
  expect(body).toContain('a &lt;long&gt; letter')
})

it('serves metrics under whichever loopback address they are bound to, and under no other name', async () => {
  const app = metricsApp({ call: async () => '' }, '127.0.0.2')
  const statusFor = async (host) => (await app.request('/metrics', { headers: { host } })).status
  expect(await statusFor('127.0.0.2:9090')).toBe(200)
  expect(await statusFor('127.0.0.2.rebound.example:9090')).toBe(403)
})

it('gives no two sections the same route', () => {
  const routes = SECTIONS.flatMap(({ pages, downloads, actions }) => [
    ...Object.keys(pages),
    ...Object.keys(downloads ?? {}),
    ...Object.keys(actions ?? {}).map((name) => `POST ${name}`),
  ])
  expect(routes).toEqual([...new Set(routes)])
})
