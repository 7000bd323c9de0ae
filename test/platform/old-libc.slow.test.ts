import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { expect, it } from 'vitest'
import { COMMAND, ROOT, run } from '../support/cli.js'
import { keyOf, scratch, signed } from '../support/fixtures.js'

const OLD_GLIBC = "/lib64/libc.so.6: version `GLIBC_2.33' not found"
const MUSL = 'Error loading shared library ld-linux-x86-64.so.2: No such file or directory'

/** Runs Node, and every Node that it starts, with a loader that refuses libsodium with this message. */
function runWithout(message, args, input) {
  const cwd = scratch()
  const preload = join(cwd, 'loader.cjs')
  writeFileSync(
    preload,
    `const { dlopen } = process
    process.dlopen = (module, path) => {
      if (path.includes('sodium-native')) throw new Error(${JSON.stringify(message)})
      dlopen(module, path)
    }`,
  )
  const env = { ...process.env, NODE_OPTIONS: `--require ${preload}`, ROOKERY_HOME: join(cwd, 'home') }
  return run(process.execPath, args, { cwd, env, input })
}

it.each([
  ['init', OLD_GLIBC],
  ['up', OLD_GLIBC],
  ['up --detach', OLD_GLIBC],
  ['up --detach', MUSL],
  ['mcp', OLD_GLIBC],
  ['verify -', OLD_GLIBC],
])('says in one line what "%s" needs, where the loader says: %s', async (command, message) => {
  const input = command === 'verify -' ? JSON.stringify(signed(keyOf('alice'))) : ''
  const { stderr, status } = await runWithout(message, [COMMAND, ...command.split(' ')], input)
  expect(stderr).toMatch(/^error: Rookery cannot run on this system\. .*glibc 2\.33 or later.*musl.*\n$/)
  expect(stderr).toContain(message)
  expect(status).toBe(1)
})

it('lets a program load the library, and catch that error from its start', async () => {
  const program = `require(${JSON.stringify(join(ROOT, 'dist/index.js'))}).Rookery.start()
    .catch((error) => console.log(error.name, error.message))`
  const { stdout } = await runWithout(OLD_GLIBC, ['-e', program])
  expect(stdout).toMatch(/^RookeryError Rookery cannot run on this system\. .*glibc 2\.33/)
})
