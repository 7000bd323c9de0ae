// Bundles the two programs that Rookery itself starts: the command, and the process of a node in the background.
// A node is made of some 1,500 modules, and loading them one by one would be most of the time that it takes to start.
// The library and the worker threads use the modules as they were compiled, so no thread has two copies of one.
import { readFile, writeFile } from 'node:fs/promises'
import { join, relative, sep } from 'node:path'
import { build } from 'esbuild'

const UNBUNDLED = [
  // It finds native code beside its own files.
  'level',
  // These are CommonJS and are loaded by `import()`, which in a bundle would give only a default export.
  'prom-client',
  'ws',
]

/** Bundled CommonJS packages require Node's own modules. */
const DEFINE_REQUIRE =
  "import { createRequire as requireAt } from 'node:module'; const require = requireAt(import.meta.url);"

/** Noise compiles WebAssembly for its default ciphers as it loads, which takes 3 MB. Rookery gives it libsodium's instead. */
const NOISE_DEFAULTS = {
  path: join('libp2p-noise', 'dist', 'src', 'crypto', 'index.js'),
  contents: "export { pureJsCrypto, pureJsCrypto as defaultCrypto } from './js.js'",
}

const COMMENT_LINE = /^ *(?:\/\/|\/?\*).*/gm

function escaped(text) {
  return text.replace(/[\u0100-\uffff]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`)
}

async function prepare({ path }) {
  if (path.endsWith(NOISE_DEFAULTS.path)) return { contents: NOISE_DEFAULTS.contents }
  const place = relative('dist', path).replaceAll(sep, '/')
  if (place.startsWith('../')) return undefined
  const contents = (await readFile(path, 'utf8'))
    // A module finds files by its own address. Every file of the bundle is one folder below dist/.
    .replaceAll('import.meta.url', `new URL('../${place}', import.meta.url).href`)
    // Only in this form can esbuild leave out what is not used, such as zod's messages in fifty languages.
    .replace("import { z } from 'zod'", "import * as z from 'zod'")
  return { contents }
}

// Nothing is minified, so a stack trace names its functions, and a comment names the source of each part.
const { metafile } = await build({
  entryPoints: ['dist/cli/main.js', 'dist/runtime/daemon.js'],
  outdir: 'dist',
  allowOverwrite: true,
  bundle: true,
  // What the source loads on first use stays in a file of its own.
  splitting: true,
  chunkNames: 'bundle/[name]-[hash]',
  format: 'esm',
  platform: 'node',
  target: 'node20.19',
  external: UNBUNDLED,
  metafile: true,
  banner: { js: DEFINE_REQUIRE },
  plugins: [{ name: 'prepare', setup: ({ onLoad }) => onLoad({ filter: /\.js$/ }, prepare) }],
})

// V8 keeps each file's text, at two bytes a character unless all of it is Latin-1. esbuild escapes strings, but not comments.
for (const path of Object.keys(metafile.outputs)) {
  const text = await readFile(path, 'utf8')
  await writeFile(path, text.replace(COMMENT_LINE, escaped))
}
