// Looks for a secret in the bytes of a home, while its node runs.
import { randomBytes } from 'node:crypto'
import { readdirSync, readFileSync } from 'node:fs'
import { join } from 'node:path'

/** One word, so that the search index holds it whole. */
export const newSecret = () => `x${BigInt(`0x${randomBytes(20).toString('hex')}`).toString(36)}`

/** LevelDB's compression may cut a string in two, so any third of it counts. */
export function filesHolding(home, secret) {
  const pieces = secret.match(/.{10}/g)
  const files = readdirSync(home, { recursive: true, withFileTypes: true }).filter((each) => each.isFile())
  return files.flatMap(({ parentPath, name }) => {
    try {
      if (name === 'LOCK') return []
      const bytes = readFileSync(join(parentPath, name))
      return pieces.some((piece) => bytes.includes(piece)) ? name : []
    } catch (error) {
      if (error.code !== 'ENOENT') throw error
      // What it held may have moved to a file that was not listed.
      return `${name}, which has just gone`
    }
  })
}
