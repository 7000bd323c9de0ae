import { once } from 'node:events'
import { readFileSync } from 'node:fs'
import { text } from 'node:stream/consumers'
import { expect, it } from 'vitest'
import { COMMAND, launch, run } from '../support/cli.js'
import { scratch } from '../support/fixtures.js'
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

/** The text of each file that was loaded, and the names of those files and of the modules that are bundled in them. */
function loadedIn(stderr) {
  const urls = stderr.split('\n').filter((url) => url.startsWith('file:'))
  const texts = urls.map((url) => readFileSync(new URL(url), 'utf8'))
  const bundled = texts.flatMap((each) => each.match(/(?<=^\/\/ )(?:dist|node_modules)\/\S+$/gm) ?? [])
  return { texts, modules: [...urls, ...bundled] }
}

it.each([
  ['read general', 'libp2p|level|zod'],
  ['health', 'libp2p|level|zod'],
  ['mcp', 'libp2p|level'],
])('runs "%s" on a running node without loading %s', async (command, heavy) => {
  const { home } = await startNode({ join: ['general'] })
  const args = ['--import', LIST_MODULES, COMMAND, '--home', home, ...command.split(' ')]
  const { stderr, status } = await run(process.execPath, args)
  expect(status).toBe(0)
  const { modules } = loadedIn(stderr)
  expect(modules).toContain('dist/control/client.js')
  expect(modules.filter((name) => new RegExp(`node_modules/[^/]*(?:${heavy})`).test(name))).toEqual([])
})

it('starts a node from few files, and loads nothing that an empty node has no use for', async () => {
  const args = ['--import', LIST_MODULES, COMMAND, '--home', scratch(), 'up']
  const child = launch(process.execPath, args)
  const stderr = text(child.stderr)
  await once(child.stdout, 'data')
  child.kill()
  const { texts, modules } = loadedIn(await stderr)
  expect(texts.length).toBeLessThan(200)
  expect(modules).toContain('dist/mesh/host.js')
  const unused = /node_modules\/(?:@libp2p\/mdns|hono|prom-client|ws)\/|locales\/(?!en\.js)|commands\/all\.js/
  expect(modules.filter((name) => unused.test(name))).toEqual([])
  // One such character doubles the memory that a file's text takes.
  const large = texts.filter((each) => each.length > 100_000)
  expect(large.flatMap((each) => each.match(/.*[\u0100-\uffff].*/g) ?? [])).toEqual([])
})
