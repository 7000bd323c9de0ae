import { expect, it } from 'vitest'
import { COMMAND, run } from '../support/cli.js'
import { startNode } from '../support/nodes.js'

/** For `node --import`. It prints the URL of each module that is loaded on stderr. */
const LIST_MODULES = moduleOf(`
  import { register } from 'node:module'
  register(${JSON.stringify(
    moduleOf(`
      import { writeSync } from 'node:fs'
      export function load(url, context, next) {
        writeSync(2, url + '\\n')
        return next(url, context)
      }`),
  )})`)

function moduleOf(source) {
  return `data:text/javascript,${encodeURIComponent(source)}`
}

it.each([
  ['read general', 'libp2p|level|zod'],
  ['mcp', 'libp2p|level'],
])('runs "%s" on a running node without loading %s', async (command, heavy) => {
  const { home } = await startNode({ join: ['general'] })
  const args = ['--import', LIST_MODULES, COMMAND, '--home', home, ...command.split(' ')]
  const { stderr, status } = await run(process.execPath, args)
  expect(status).toBe(0)
  expect(stderr).toContain('/dist/control/client.js')
  expect(stderr.split('\n').filter((url) => new RegExp(`node_modules/[^/]*(?:${heavy})`).test(url))).toEqual(
    [],
  )
})
