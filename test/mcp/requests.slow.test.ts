import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { expect, it } from 'vitest'
import { cliOn } from '../support/cli.js'
import { scratch } from '../support/fixtures.js'
import { homeOf } from '../support/mail.js'
import { rawClientOn } from '../support/mcp.js'
import { startNode } from '../support/nodes.js'

const HELLO = '{"protocolVersion":"2025-06-18","capabilities":{},"clientInfo":{"name":"test","version":"0"}}'

it('answers initialize and lists its tools while the node is still starting', async () => {
  const home = await homeOf('alice', { mail: { steps: ['./slow.mjs'] } })
  const gate = join(home, 'gate')
  writeFileSync(
    join(home, 'slow.mjs'),
    `import { existsSync } from 'node:fs'
    import { setTimeout } from 'node:timers/promises'
    while (!existsSync(${JSON.stringify(gate)})) await setTimeout(20)
    export default { name: 'slow', incoming() {} }`,
  )
  const { ask, child } = rawClientOn(home)
  expect((await ask('initialize', HELLO)).result.serverInfo.name).toBe('rookery')
  const whoami = ask('tools/call', '{"name":"whoami"}')
  expect((await ask('tools/list', '{}')).result.tools).not.toEqual([])
  expect((await cliOn(home).json('status')).error.code).toBe('not_running')

  writeFileSync(gate, '')
  expect((await whoami).result.structuredContent.agentId).toBe((await cliOn(home).json('id')).value.agentId)
  child.stdin.end()
  expect(await child.closed).toEqual([0, null])
})

it('gives a waiting call the reason why the node did not start, and exits', async () => {
  const { ask, child } = rawClientOn(scratch(), '--peer', 'nowhere')
  const { result } = await ask('tools/call', '{"name":"whoami"}')
  expect(result).toMatchObject({ isError: true, content: [{ text: expect.stringContaining('nowhere') }] })
  expect(await child.closed).toEqual([1, null])
})

it('answers every request that has an id', async () => {
  const { home, identity } = await startNode()
  const { ask, send } = rawClientOn(home)
  expect((await ask('ping', 'null')).result).toEqual({})
  for (const params of ['null', '[]', '{"cursor":null,"_meta":null}'])
    expect((await ask('tools/list', params)).result.tools).not.toEqual([])
  for (const given of ['null', '""', '"{}"']) {
    const { result } = await ask('tools/call', `{"name":"whoami","arguments":${given}}`)
    expect(result.structuredContent.did).toBe(identity.did)
  }
  expect((await ask('tools/call', 'null')).error).toBeDefined()
  expect((await ask('ping', '5')).error.code).toBe(-32600)
  expect((await send('bare', '{"id":"bare","method":"ping"}')).error.code).toBe(-32600)
  expect((await send('b', '[{"jsonrpc":"2.0","id":"b","method":"ping"}]')).error.message).toContain('Batches')
})
