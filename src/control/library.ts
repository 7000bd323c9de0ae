import { setMaxListeners } from 'node:events'
import { unlessLate } from '../core/async/deadline.js'
import { methodsOver, withOptionChecks } from '../core/library/client.js'
import { nodeLibrary, type RookeryNode } from '../node/library.js'
import type { Warn } from '../protocol/unknown-options.js'
import type { Link } from './link.js'

const LAST_WORK_MS = 2000

/** Gives the library's interface to the node at the other end of a link. `warn` hears of unknown options. */
export async function nodeOver(link: Link, warn?: Warn): Promise<RookeryNode> {
  const status = await link.call('status', {})
  // A node that has run since before an upgrade lacks this operation, and must still be usable.
  const inputs = await link.call('operations', {}).catch(() => ({}))
  const closing = new AbortController()
  setMaxListeners(0, closing.signal)
  const lastWork: (() => Promise<void>)[] = []
  const finish = async (): Promise<void> => {
    closing.abort()
    await unlessLate(Promise.all(lastWork.splice(0).map((work) => work())), LAST_WORK_MS)
  }
  const node = nodeLibrary(
    {
      call: link.call.bind(link),
      attach: link.attach.bind(link),
      method: methodsOver(link, inputs),
      closing: closing.signal,
      beforeClose: (work) => void lastWork.push(work),
      warn,
    },
    status,
  )
  const ending = {
    async close(): Promise<void> {
      await finish()
      await link.close()
    },
    async stop(): Promise<void> {
      await finish()
      await link.call('stop', {})
      await link.close()
    },
  }
  return withOptionChecks({ ...node, ...ending }, warn)
}
