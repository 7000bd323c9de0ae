import { expect, it } from 'vitest'
import { BOB, echo, startForward } from '../../support/services.js'

it("passes a request to the exposed URL, with its caller's DID", async () => {
  const { url, port, origin } = await startForward(echo, { path: '/mcp' })
  expect(url).toBe(`http://127.0.0.1:${port}/mcp`)
  const response = await fetch(`${url}?a=/../b`, { method: 'PUT', body: 'hello' })
  expect(await response.json()).toMatchObject({
    method: 'PUT',
    url: '/mcp?a=/../b',
    body: 'hello',
    headers: { 'rookery-caller': BOB, host: new URL(origin).host },
  })
})
