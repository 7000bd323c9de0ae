import { codeOf } from '../protocol/errors.js'
import type { Link } from './link.js'

/** @throws {RookeryError} with the reason why the node does not serve. */
export async function askHealth(link: Link): Promise<void> {
  await link.call('health', {}).catch((error) => {
    if (codeOf(error) !== 'invalid_input') throw error
    // An older node lacks that operation, and can only show that it answers.
    return link.call('status', {})
  })
}
