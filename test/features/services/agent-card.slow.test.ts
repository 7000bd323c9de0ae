// A2A cards behind a forward. `npm run nat` has the official client and server.
import { expect, it } from 'vitest'
import { lower } from '../../support/limits.js'
import { BOB, startForward } from '../../support/services.js'

const CARD = '/.well-known/agent-card.json'

/** `through(body, path, init)` has the service answer with that body, and gives the response that Bob gets. */
async function startAgentService(path = '') {
  let answer = ''
  const forward = await startForward(
    (request, response) => request.resume().on('end', () => response.setHeader('ETag', '"1"').end(answer)),
    { path, a2a: true },
  )
  const own = `http://127.0.0.1:${forward.port}`
  function through(body, target = CARD, init = undefined) {
    answer = typeof body === 'string' ? body : JSON.stringify(body)
    return fetch(own + target, init)
  }
  return { ...forward, own, through, rewritten: async (...given) => (await through(...given)).json() }
}

it('rewrites a card of version 1.0, and leaves out its signatures and what a forward cannot reach', async () => {
  const { rewritten, origin, own } = await startAgentService()
  const card = {
    name: 'Zoë',
    iconUrl: `${origin}/icon.png`,
    documentationUrl: 'https://example.org/docs',
    signatures: [{ protected: 'a', signature: 'b' }],
    supportedInterfaces: [
      { url: `${origin}/grpc`, protocolBinding: 'GRPC' },
      { url: `${origin.replace('127.0.0.1', '0.0.0.0')}/rpc`, protocolBinding: 'JSONRPC' },
      { url: 'http://localhost:1/rest', protocolBinding: 'HTTP+JSON' },
    ],
  }
  expect(await rewritten(`\uFEFF${JSON.stringify(card)}`)).toEqual({
    name: 'Zoë',
    iconUrl: `${own}/icon.png`,
    documentationUrl: 'https://example.org/docs',
    supportedInterfaces: [{ url: `${own}/rpc`, protocolBinding: 'JSONRPC' }],
  })
})

it('rewrites a card of version 0.3 that gives a public name, wherever it is served', async () => {
  const { rewritten, own, seen } = await startAgentService('/agent')
  const card = { url: 'https://example.org/agent/rpc' }
  const expected = { url: `${own}/agent/rpc` }
  for (const path of [
    CARD,
    `/agent${CARD}`,
    '/agent/.well-known/agent.json',
    '/agent/v1/card',
    '/agent/extendedAgentCard?x',
  ])
    expect(await rewritten(card, path)).toEqual(expected)
  expect(seen[0]).toBe(`/agent${CARD}`)
  const call = (method) =>
    rewritten({ jsonrpc: '2.0', id: 1, result: card }, '/agent/rpc', {
      method: 'POST',
      body: JSON.stringify({ method }),
    })
  expect((await call('agent/getAuthenticatedExtendedCard')).result).toEqual(expected)
  expect((await call('message/send')).result).toEqual(card)

  const rest = { url: 'https://example.org/agent/rest', transport: 'HTTP+JSON' }
  expect(
    await rewritten({ url: 'example.org:50051', preferredTransport: 'GRPC', additionalInterfaces: [rest] }),
  ).toEqual({
    url: `${own}/agent/rest`,
    preferredTransport: 'HTTP+JSON',
    additionalInterfaces: [{ ...rest, url: `${own}/agent/rest` }],
  })
})

it('gives 502 for a card that is too large or no JSON, and touches no card without a2a', async () => {
  const { through, rewritten, alice, origin } = await startAgentService()
  lower({ a2aCardBytes: 100 })
  const ofLength = (length) => '{}'.padEnd(length)
  expect((await through(ofLength(100))).status).toBe(200)
  for (const [body, why] of [
    [ofLength(101), 'larger than 100 bytes'],
    ['<html>', 'not a JSON object'],
  ]) {
    const response = await through(body)
    expect([response.status, response.headers.get('ETag'), await response.text()]).toEqual([
      502,
      null,
      expect.stringContaining(why),
    ])
  }
  await alice.services.expose('api', origin, { allow: BOB })
  await expect.poll(() => rewritten({ url: origin, signatures: [] })).toEqual({ url: origin, signatures: [] })
})
