// Homes that hold a long channel, and nodes that run on them as `rookery up` does.
import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { cp } from 'node:fs/promises'
import { join } from 'node:path'
import { Rookery } from '../../dist/index.js'
import { now } from './figures.js'
import { CHANNEL, someText } from './text.js'

export const COMMAND = join(import.meta.dirname, '../../dist/cli/main.js')

/** A variable such as NODE_EXTRA_CA_CERTS slows every start of Node, and would flatter a ratio. */
export const BARE_ENVIRONMENT = {}
export const RARE_WORD = 'quixotic'
const STEP = 1000

export interface History {
  home: string
  /** Of its entries, as they travel. */
  wireBytes: number
}

/** Ten of its entries hold `RARE_WORD`. Every index is complete. */
export async function writeHistory(home: string, count: number): Promise<History> {
  const node = await Rookery.start({ home, join: [CHANNEL] })
  let wireBytes = 0
  for (let done = 0; done < count; done += STEP) {
    const posts = Array.from({ length: STEP }, (_, index) => {
      const message = (done + index) % (count / 10) === 0 ? `${RARE_WORD} ${someText()}` : someText()
      return node.channels.post(CHANNEL, { message, sentAt: String(now()) })
    })
    for (const { storedSeq, ...entry } of await Promise.all(posts)) wireBytes += JSON.stringify(entry).length
  }
  await Promise.all([node.channels.search(RARE_WORD), node.inbox.read()])
  await node.close()
  return { home, wireBytes }
}

/** The same store under a key of its own. */
export async function copyHistory({ home }: History, copy: string): Promise<string> {
  await cp(join(home, 'store'), join(copy, 'store'), { recursive: true })
  // Otherwise each start would warn that the home is a copy.
  const node = await Rookery.start({ home: copy, onWarning: () => {} })
  await node.resumeAll()
  await node.close()
  return copy
}

/** `use` is also told how long the node took to start. */
export async function withDaemon<Result>(
  home: string,
  use: (node: Rookery, startMs: number) => Promise<Result>,
): Promise<Result> {
  const startedAt = now()
  const child = spawn(process.execPath, [COMMAND, 'up', '--home', home, '--json'], {
    env: BARE_ENVIRONMENT,
    stdio: ['ignore', 'pipe', 'inherit'],
  })
  const exit = once(child, 'exit')
  try {
    await Promise.race([once(child.stdout, 'data'), exit])
    const startMs = now() - startedAt
    const node = await Rookery.connect({ home })
    const result = await use(node, startMs)
    for (const { peerId } of await node.peers.list()) await node.peers.forget(peerId as string)
    await node.stop()
    return result
  } finally {
    child.kill()
    await exit
  }
}

/** The node's metrics that have no label. */
export async function readingsOf(node: Rookery): Promise<(name: string) => number> {
  const text = await node.metrics()
  return (name): number => {
    const [, value] = new RegExp(`^${name} (\\S+)$`, 'm').exec(text) ?? []
    if (value === undefined) throw new Error(`there is no metric ${name}`)
    return Number(value)
  }
}
