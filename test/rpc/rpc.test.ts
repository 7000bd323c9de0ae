import { expect, it } from 'vitest'
import { COMMAND, jsonLines, run } from '../support/cli.js'
import { scratch } from '../support/fixtures.js'
import { read } from '../support/project.js'

it("runs the page's example, on a node that it starts and stops", async () => {
  const [, example] = /```sh\n(.*?)```/s.exec(read('docs/rpc.md'))
  const script = `rookery() { "$NODE" "$COMMAND" "$@"; }\n${example}rookery status --json`
  const env = { ...process.env, NODE: process.execPath, COMMAND, ROOKERY_HOME: scratch() }
  const { stdout, stderr } = await run('sh', ['-c', script], { env })
  expect(jsonLines(stdout)).toMatchObject([
    { jsonrpc: '2.0', id: 1, result: { envelope: { payload: { message: 'hello' } }, storedSeq: 1 } },
  ])
  expect(jsonLines(stderr)).toMatchObject([{ error: { code: 'not_running' } }])
})
