// Expands the paths that users give. An MCP client, a service file or a program has no shell to do it, and
// taking `${HOME}/x` literally would put a secret key into whatever folder is the current one.
import { existsSync } from 'node:fs'
import { homedir } from 'node:os'
import { dirname, isAbsolute, resolve } from 'node:path'
import { RookeryError } from '../../protocol/errors.js'

const TILDE = /^~(?=[/\\]|$)/
/** `${NAME}`, `${env:NAME}`, `$NAME`, `$env:NAME` and `%NAME%`. */
const VARIABLE = /\$\{(?:env:)?(\w+)\}|\$(?:env:)?([a-z_]\w*)|%([a-z_]\w*)%/
/** What only a shell or a client could fill in: `${input:x}`, `$(pwd)`, `{{x}}`, `<folder>` and `~user`. */
const OTHER_PLACEHOLDER = /\$\{[^}]*\}?|\$\([^)]*\)|\{\{.*?\}\}|<[^<>]+>|^~[a-z_][\w-]*(?=[/\\])/
const PLACEHOLDER = new RegExp(`${VARIABLE.source}|${OTHER_PLACEHOLDER.source}`, 'gi')
/** The second is the name that editors use. */
const HOME_VARIABLES = ['HOME', 'userHome']

/**
 * The absolute path, with `~` and environment variables expanded. A path that exists as it is written is
 * taken literally. `name` is what an error calls the path.
 * @throws {RookeryError} `invalid_input` if it is empty, or holds a placeholder that has no value.
 */
export function expandPath(path: string, name: string, from = '.'): string {
  if (typeof path !== 'string' || path.trim() === '')
    throw new RookeryError('invalid_input', `${name}: expected a path, and got ${JSON.stringify(path)}.`)
  const given = path.replace(TILDE, homedir)
  if (existsSync(resolve(from, given))) return resolve(from, given)
  const literal = isAbsolute(given) ? existingStartOf(given) : ''
  const rest = given.slice(literal.length).replace(PLACEHOLDER, (placeholder, braced, bare, percent) => {
    const variable = braced ?? bare ?? percent
    const value = HOME_VARIABLES.includes(variable) ? homedir() : variable && process.env[variable]
    if (typeof value === 'string' && value !== '') return value
    const cause = variable ? `the environment variable ${variable} is not set` : 'Rookery cannot fill it in'
    throw new RookeryError(
      'invalid_input',
      `${name}: "${path}" holds the placeholder ${placeholder}, and ${cause}. Write the path in full.`,
    )
  })
  return resolve(from, (literal + rest).replace(TILDE, homedir))
}

/**
 * The same for a file that is sent or received, where only a leading folder such as `~/` or `$HOME/` is
 * expanded. The rest may be a name that a peer chose, and must stay as it is.
 */
export function expandLeadingFolder(path: string, name: string): string {
  const [, folder, rest = ''] = /^([~$%][^/\\]*)[/\\]+(.*)$/s.exec(path) ?? []
  return folder && !existsSync(path) ? resolve(expandPath(folder, name), rest) : resolve(path)
}

/** The folders of an absolute path that exist are real, whatever their names hold. */
function existingStartOf(path: string): string {
  return existsSync(path) || dirname(path) === path ? path : existingStartOf(dirname(path))
}
