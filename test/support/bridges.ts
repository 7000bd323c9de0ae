import { json } from 'node:stream/consumers'
import { expect } from 'vitest'
import { range } from './fixtures.js'
import { serve } from './http.js'
import { call } from './hub.js'
import { startAgent } from './mail.js'

export const bridgeOf = async (node) => (await node.bridges.list())[0]
export const postAll = (node, count) => Promise.all(range(count).map((n) => node.channels.post('general', n)))
export const untilLink = (node, progress) =>
  expect.poll(async () => (await bridgeOf(node)).channels[0]).toMatchObject(progress)

/** Alice, with these posts in #general and then a bridge. */
export async function startBridge(kind, url, payloads) {
  const node = await startAgent('alice', undefined, { join: ['general'] })
  for (const payload of payloads) await node.channels.post('general', payload)
  await node.bridges[kind](url, ['general'])
  return node
}

/** Stands before a hub, and lets `alter` change each answer. */
export function startHubProxy({ origin }, alter) {
  return serve(async (request, response) => {
    const sent = request.method === 'POST' ? await json(request) : undefined
    const ask = () => call(origin + request.url.replace(/&wait=\d+/, ''), sent)
    const { status, body, headers } = await alter(ask, sent, request.url)
    response.writeHead(status, headers).end(JSON.stringify(body))
  })
}
