// One short path through the built command. The files beside this one cover the rest, in the slow tier.
import { expect, it } from 'vitest'
import { cliOn } from '../support/cli.js'
import { payloadsOf } from '../support/fixtures.js'
import { startNode } from '../support/nodes.js'

it('posts text, payloads and replies, and finds them again', async () => {
  const cli = cliOn((await startNode({ join: ['general'] })).home)
  const { envelope } = (await cli.json('post', '#General', 'ship it')).value
  await cli('post', 'general', '--payload', 'null', '--type', 'heartbeat')
  await cli('post', 'general', 'agreed', '--reply-to', envelope.id.slice(0, 8))
  expect(payloadsOf((await cli.json('read', 'general')).out)).toEqual([
    { message: 'ship it' },
    null,
    { message: 'agreed', inReplyTo: envelope.id },
  ])
  expect((await cli.json('search', 'SHIP')).out).toMatchObject([{ storedSeq: 1 }])
  expect((await cli.json('post', 'general', 'a', '--payload', '1')).error.code).toBe('invalid_input')
})
