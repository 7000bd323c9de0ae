import { methodsOver, withOptionChecks } from '../core/library/client.js'
import { nodeLibrary, type RookeryNode } from '../node/library.js'
import type { Warn } from '../protocol/unknown-options.js'
import type { Link } from './link.js'

/** Gives the library's interface to the node at the other end of a link. `warn` hears of unknown options. */
export async function nodeOver(link: Link, warn?: Warn): Promise<RookeryNode> {
  const status = await link.call('status', {})
  // A node that has run since before an upgrade lacks this operation, and must still be usable.
  const inputs = await link.call('operations', {}).catch(() => ({}))
  const closing = new AbortController()
  const node = nodeLibrary(
    {
      call: link.call.bind(link),
      attach: link.attach.bind(link),
      method: methodsOver(link, inputs),
      closing: closing.signal,
      warn,
    },
    status,
  )
  const ending = {
    close(): Promise<void> {
      closing.abort()
      return link.close()
    },
    async stop(): Promise<void> {
      closing.abort()
      await link.call('stop', {})
      await link.close()
    },
  }
  return withOptionChecks({ ...node, ...ending }, warn)
}
