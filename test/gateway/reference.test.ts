import { expect, it, onTestFinished, vi } from 'vitest'
import { freePort } from '../support/http.js'
import { call, eventsOf, startHub } from '../support/hub.js'
import { describeVectors } from '../support/vectors.js'

/** These come from a clock, or are the hub's own words. Its totals count itself, and the entries of its tasks. */
const FREE = /At$|^timestamp$|^(?:warning|message|note|node|title|topic|total_agents|total_messages)$/

/** What `ours` must match: the same members and values, with only the type kept of a free one. */
function patternOf(value, name = '') {
  if (Array.isArray(value)) return value.map((item) => patternOf(item))
  if (value === null) return null
  if (typeof value === 'object')
    return Object.fromEntries(Object.entries(value).map(([each, child]) => [each, patternOf(child, each)]))
  return FREE.test(name) ? expect.any(value.constructor) : value
}

async function hubCalled(httpOrigin, now) {
  vi.useFakeTimers({ toFake: ['Date'], now, shouldAdvanceTime: true })
  onTestFinished(() => vi.useRealTimers())
  const http = `127.0.0.1:${await freePort()}`
  await startHub('hub', undefined, { http, httpOrigin })
  return `http://${http}`
}

describeVectors('swarmrelay/http-exchanges.json', ({ hub, exchanges }) => {
  it('answers each recorded exchange as the reference did', async () => {
    const origin = await hubCalled(hub, exchanges[1].request.issuedAt)
    let stream: Response | undefined
    for (const [index, { step, path, request, status, response }] of exchanges.entries()) {
      if (!response) {
        stream = await fetch(origin + path)
        continue
      }
      const type = step.endsWith('wrong content type') ? 'text/plain' : undefined
      const answer = await call(origin + path, request, type)
      const expected = step.endsWith('replay the same ballot')
        ? { status: 200, body: { ...exchanges[index - 1].response, alreadyStored: true } }
        : { status, body: patternOf(response) }
      expect(answer, `${index} ${step}`).toEqual(expected)
    }
    const recorded = exchanges
      .find(({ responseText }) => responseText)
      .responseText.match(/data: (.*"id".*)/)[1]
    const [{ id, event, data }] = await eventsOf(stream, 1)
    expect([id, event, JSON.parse(data)]).toEqual(['3', 'envelope', JSON.parse(recorded)])
  })
})

describeVectors('swarmrelay/registration.json', ({ invalid }) => {
  it.each(invalid)('refuses the proof $name', async ({ hub, proof }) => {
    const origin = await hubCalled(hub, 1_790_000_000_000)
    expect(await call(`${origin}/v1/agents/register`, proof)).toEqual({
      status: 403,
      body: { error: 'invalid_registration_proof' },
    })
  })
})
