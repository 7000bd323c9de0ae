// Brings a checkout up to date: installs what the lock file names, and compiles and bundles if dist/ is stale.
// It runs before anything is installed, so it is plain JavaScript. It writes only to stderr.
import { execSync } from 'node:child_process'
import { chmodSync, cpSync, existsSync, readdirSync, readFileSync, rmSync, statSync } from 'node:fs'
import { join } from 'node:path'

const COMMAND = 'dist/cli/main.js'
/** It is made last, so a build that failed is not taken for a fresh one. */
const BUNDLE = 'dist/bundle'

const run = (command) => execSync(command, { stdio: ['ignore', process.stderr, process.stderr] })
const changedAt = (path) => statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? 0
const readJson = (path) => (existsSync(path) ? JSON.parse(readFileSync(path, 'utf8')) : {})

// For a global install from git, npm links the package to its temporary clone, and then deletes the clone.
const { _PACOTE_NO_PREPARE_: isFromGit, npm_config_global, npm_config_install_links } = process.env
if (isFromGit && npm_config_global === 'true' && npm_config_install_links !== 'true') {
  console.error('To install Rookery globally from git, run "npm install -g --install-links URL".')
  process.exit(1)
}

// `npm pack` bundles whatever is in node_modules, so that must hold the versions that were tested.
const isInstalled = Object.entries(readJson('package-lock.json').packages).every(
  ([path, { version, optional }]) =>
    !path || optional || readJson(join(path, 'package.json')).version === version,
)
if (!isInstalled) {
  // Under `npm install -g`, this would inherit the global setting.
  run('npm ci --global=false --prefix . --include=dev --ignore-scripts --loglevel=error')
}

const sources = readdirSync('src', { recursive: true }).map((name) => join('src', name))
if (
  ['tsconfig.json', 'package-lock.json', 'scripts/bundle.mjs', ...sources].some(
    (path) => changedAt(path) > changedAt(BUNDLE),
  )
) {
  rmSync('dist', { recursive: true, force: true })
  cpSync('src/console/browser', 'dist/console/browser', {
    recursive: true,
    filter: (path) => !/\.(?:ts|json)$/.test(path),
  })
  for (const project of ['src/console/browser', '.'])
    run(`node node_modules/typescript/bin/tsc -p ${project}`)
  run('node scripts/bundle.mjs')
  chmodSync(COMMAND, 0o755)
}
