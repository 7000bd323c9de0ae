import { expect, it } from 'vitest'
import { LIMITS } from '../../../src/protocol/limits.js'
import { cliOn } from '../../support/cli.js'
import { payloadsOf, range } from '../../support/fixtures.js'
import { call, startHub, userOf } from '../../support/hub.js'
import { lower } from '../../support/limits.js'
import { clientOn } from '../../support/mcp.js'
import { startNode } from '../../support/nodes.js'

const askHub = async ({ origin }, query) =>
  (await call(`${origin}/v1/intel/search?q=${encodeURIComponent(query)}`)).body.results.map(
    ({ payload }) => payload,
  )

async function hubWith(payloads) {
  const hub = await startHub()
  const ann = await userOf(hub, 'ann')
  for (const [index, payload] of payloads.entries())
    await ann.post({ payload, timestamp: Date.now() + index })
  return hub
}

it('follows the same rules in the library, the command line, MCP and the hub', async () => {
  const hub = await hubWith(['海上', '上海', 'ｶﾞｽ', 'เมา', '서버를', 'مَرْحَبًا ⚠️Warning', 'commit 9f86d081'])
  const cli = cliOn(hub.home)
  const mcp = await clientOn(hub.home)
  for (const [query, found] of [
    ['上海', ['上海']],
    ['ｶ', []],
    ['มา', []],
    ['서버', ['서버를']],
    ['warning مرحبا', ['مَرْحَبًا ⚠️Warning']],
    ['9F86*', ['commit 9f86d081']],
  ]) {
    expect(payloadsOf(await hub.channels.search(query)), query).toEqual(found)
    expect(payloadsOf((await cli.json('search', query)).out), query).toEqual(found)
    expect((await mcp('search_intel', { query })).messages, query).toHaveLength(found.length)
    expect(await askHub(hub, query), query).toEqual(found)
  }
})

it('refuses a search for no word, or for more text than an entry holds', async () => {
  const { channels } = await startNode()
  for (const text of ['*', 'x'.repeat(LIMITS.envelopeBytes + 1)])
    await expect(channels.search(text)).rejects.toMatchObject({ code: 'invalid_input' })
  expect(await channels.search('上海'.repeat(1000))).toEqual([])
})

it('prefers posts with the very text at a hub, when more hold its words than fit', async () => {
  const hub = await hubWith(['release v1.2', 'v1 has 2 faults', '2 of v1'])
  expect(await askHub(hub, 'v1.2')).toEqual(['2 of v1', 'v1 has 2 faults', 'release v1.2'])
  lower({ hubSearchResults: 2 })
  expect(await askHub(hub, 'v1.2')).toEqual(['2 of v1', 'release v1.2'])
})

it('gives what it has found at a hub, when a search is too broad to finish', async () => {
  const hub = await hubWith([range(100).map((n) => `job${n}`), 'x'.repeat(2000), 'y'.repeat(2000), 'jobs'])
  lower({ hubScanBytes: 1000 })
  expect(await askHub(hub, 'job*')).toEqual(['jobs'])
})
