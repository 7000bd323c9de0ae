// The examples in the docs, and a reader's shell in which to run them.
import { cpSync, mkdirSync, symlinkSync } from 'node:fs'
import { dirname, join } from 'node:path'
import { expect } from 'vitest'
import { COMMAND, ROOT } from './cli.js'
import { read } from './project.js'

export const BASH = ['-e', '-o', 'pipefail', '-c']
export const SYSTEM_PATH = `${process.env.PATH}:/usr/sbin:/sbin`

export const blocksOf = (page, language = 'sh') =>
  [...read(page).matchAll(new RegExp(`\`\`\`${language}\n(.*?)\`\`\``, 'gs'))].map(([, block]) => block)

/** The options for a shell of a user who has installed Rookery globally. */
export function userAt(home) {
  const prefix = join(home, 'prefix')
  mkdirSync(join(prefix, 'bin'), { recursive: true })
  symlinkSync(COMMAND, join(prefix, 'bin/rookery'))
  cpSync(join(ROOT, 'clients'), join(prefix, 'lib/node_modules/rookery/clients'), { recursive: true })
  const PATH = [join(prefix, 'bin'), dirname(process.execPath), SYSTEM_PATH].join(':')
  return { cwd: home, env: { HOME: home, PATH, npm_config_prefix: prefix, ROOKERY_BOOTSTRAP: '/dev/null' } }
}

export async function outputOf(running) {
  const { stdout, stderr, status } = await running
  expect(status, stdout + stderr).toBe(0)
  return stdout
}

export function untilPrinted(child, text) {
  let printed = ''
  return new Promise((resolve, reject) => {
    for (const stream of [child.stdout, child.stderr])
      stream.on('data', (chunk) => {
        printed += chunk
        if (printed.includes(text)) resolve()
      })
    child.closed.then(() => reject(new Error(printed)))
  })
}
