import { commandOn } from '../core/home/suggestion.js'
import { isOlder, VERSION } from '../node/version.js'
import { codeOf } from '../protocol/errors.js'
import type { Warn } from '../protocol/unknown-options.js'
import type { Link } from './link.js'

/** Start it in the same turn as another call, and the two share one round trip. It never rejects. */
export async function warnIfOlder(link: Link, home: string, warn: Warn): Promise<void> {
  let version: string | undefined
  try {
    version = await link.call('version', {})
  } catch (error) {
    // This is how a node refuses an operation that it lacks. The caller's own call reports any other failure.
    if (codeOf(error) !== 'invalid_input') return
  }
  if (!isOlder(version)) return
  const [down, up, install] = ['down', 'up --detach', 'service install'].map((each) => commandOn(home, each))
  warn(
    `The running node${version ? ` (${version})` : ''} is older than this command (${VERSION}). Restart it with ${down} and ${up}, or if it is a service, with ${install}.`,
  )
}
