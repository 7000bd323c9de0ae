// A devnet of a hundred nodes, as `rookery devnet up` starts it, in which every node posts.
import { execFile } from 'node:child_process'
import { setTimeout as delay } from 'node:timers/promises'
import { promisify } from 'node:util'
import { Rookery } from '../../dist/index.js'
import { type Figure, median, now, percentile, repeated } from './figures.js'
import { COMMAND, readingsOf } from './history.js'
import { inScratch } from './stage.js'
import { CHANNEL, someText } from './text.js'

const NODES = 100
/** One post is 99 deliveries, and all the nodes share the machine. */
const POST_MS = 1000
/** For the nodes to find each other, and for gossip's mesh to form. */
const SETTLE_MS = 20_000
const TIMEOUT_MS = 300_000

interface Outcome {
  latencies: number[]
  copies: number
  megabytes: number
}

async function hearOthers(node: Rookery): Promise<number[]> {
  const latencies: number[] = []
  for await (const { envelope } of node.channels.follow(CHANNEL, {
    after: 0,
    signal: AbortSignal.timeout(TIMEOUT_MS),
  })) {
    if (envelope.sender === node.identity.agentId) continue
    if (latencies.push(now() - Number((envelope.payload as { sentAt: string }).sentAt)) === NODES - 1)
      return latencies
  }
  throw new Error(`${node.home} heard only ${latencies.length} posts`)
}

async function converse(nodes: Rookery[]): Promise<Outcome> {
  await delay(SETTLE_MS)
  const posting = nodes.map(async (node, index) => {
    await delay(index * POST_MS)
    await node.channels.post(CHANNEL, { message: someText(), sentAt: String(now()) })
  })
  const [heard] = await Promise.all([Promise.all(nodes.map(hearOthers)), Promise.all(posting)])
  const memory = new Map<number, number>()
  let copies = 0
  for (const node of nodes) {
    const read = await readingsOf(node)
    memory.set((await node.status()).pid, read('process_resident_memory_bytes'))
    copies += read('rookery_gossip_messages_total')
  }
  const latencies = heard.flat()
  return {
    latencies,
    copies: copies / latencies.length,
    megabytes: [...memory.values()].reduce((a, b) => a + b) / NODES / 1e6,
  }
}

function run(): Promise<Outcome> {
  return inScratch(async (dir) => {
    const devnet = (...args: string[]): Promise<{ stdout: string }> =>
      promisify(execFile)(process.execPath, [COMMAND, 'devnet', ...args, '--dir', dir, '--json'])
    const { stdout } = await devnet('up', `${NODES}`, '--join', CHANNEL, '--detach')
    try {
      const { nodes }: { nodes: { home: string }[] } = JSON.parse(stdout)
      return await converse(await Promise.all(nodes.map(({ home }) => Rookery.connect({ home }))))
    } finally {
      await devnet('down')
    }
  })
}

export async function crowd(): Promise<Figure[]> {
  const runs = await repeated(run)
  const of = (pick: (outcome: Outcome) => number): number => median(runs.map(pick))
  return [
    {
      measure: `${NODES} nodes, each posting, all delivered: p50`,
      unit: 'ms',
      value: of(({ latencies }) => percentile(latencies, 0.5)),
    },
    { measure: 'The same: p99', unit: 'ms', value: of(({ latencies }) => percentile(latencies, 0.99)) },
    { measure: 'The same: copies of a post that reach a node', unit: '', value: of(({ copies }) => copies) },
    { measure: 'The same: memory for a node', unit: 'MB', value: of(({ megabytes }) => megabytes) },
  ]
}
