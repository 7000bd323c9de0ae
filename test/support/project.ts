import { mkdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs'
import { dirname, join } from 'node:path'
import { ROOT } from './cli.js'
import { scratch } from './fixtures.js'

export const read = (path) => readFileSync(join(ROOT, path), 'utf8')
export const tool = (name) => join(ROOT, 'node_modules/.bin', name)

/** A user's folder, in which `rookery` resolves to this package. */
export function project(files) {
  const folder = scratch()
  mkdirSync(join(folder, 'node_modules'))
  symlinkSync(ROOT, join(folder, 'node_modules/rookery'))
  for (const [path, text] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, path)), { recursive: true })
    writeFileSync(join(folder, path), text)
  }
  return folder
}
