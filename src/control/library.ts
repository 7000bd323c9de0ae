import { setMaxListeners } from 'node:events'
import { unlessLate } from '../core/async/deadline.js'
import { methodsOver, signatureOf, withOptionChecks, withOptions } from '../core/library/client.js'
import { nodeLibrary, type RookeryNode } from '../node/library.js'
import { codeOf } from '../protocol/errors.js'
import type { Warn } from '../protocol/unknown-options.js'
import { type Link, UNTIL_TOLD_TO_STOP } from './link.js'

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
  node.tasks.work = endingWithNode(node.tasks.work, link)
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

type Work = RookeryNode['tasks']['work']

/** A worker whose node is told to stop has not failed, so it returns. After a crash it still rejects. */
function endingWithNode(work: Work, link: Link): Work {
  const options = signatureOf(work).options as Parameters<typeof withOptions<Work>>[0]
  return withOptions<Work>(options, async (...args) => {
    const ended = new AbortController()
    const wasTold = link.call(UNTIL_TOLD_TO_STOP, {}, ended.signal).then(
      () => true,
      () => false,
    )
    try {
      await work(...args)
    } catch (error) {
      if (codeOf(error) !== 'not_running' || !(await wasTold)) throw error
    } finally {
      ended.abort()
    }
  })
}
