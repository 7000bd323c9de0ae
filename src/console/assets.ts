// The files that pages load. All come from this package.
import { readdir, readFile } from 'node:fs/promises'
import { createRequire } from 'node:module'
import { colourRules } from './colours.js'

const FOLDER = new URL('browser/', import.meta.url)

export const SCRIPTS = ['live.js', 'connection.js', 'drafts.js', 'forms.js', 'showing.js', 'morphdom.js']

export const ASSETS: Record<string, { type: string; read(): Promise<string> }> = {
  'icon.svg': { type: 'image/svg+xml', read: () => textOf('icon.svg') },
  'console.css': { type: 'text/css', read: styles },
  ...Object.fromEntries(SCRIPTS.map((name) => [name, { type: 'text/javascript', read: () => script(name) }])),
}

function textOf(name: string): Promise<string> {
  return readFile(new URL(name, FOLDER), 'utf8')
}

/** In the order of their names, so `base.css` is first. */
async function styles(): Promise<string> {
  const names = (await readdir(FOLDER)).filter((name) => name.endsWith('.css')).sort()
  return [...(await Promise.all(names.map(textOf))), colourRules()].join('')
}

function script(name: string): Promise<string> {
  if (name !== 'morphdom.js') return textOf(name)
  return readFile(createRequire(import.meta.url).resolve('morphdom/dist/morphdom-esm.js'), 'utf8')
}
