// One side of a measure, in a process of its own: a Rookery node, or the stock baseline.
import { setTimeout as delay } from 'node:timers/promises'
import { Rookery } from '../../dist/index.js'
import { StockPeer } from '../../test/support/stock-peer.js'

export type Kind = 'rookery' | 'stock'

interface Payload {
  message: string
  sentAt: string
}

interface Side {
  address: string
  post(payload: Payload): Promise<unknown>
  dial(address: string): Promise<unknown>
  isMeshed(): Promise<boolean>
}

const CHANNEL = 'bench'
/** With it, an envelope is about 800 bytes. */
const FILLER = 'the quick brown fox jumps over the lazy dog '.repeat(8)
/** How many posts of a burst are under way at once. */
const WINDOW = 1000

/** Milliseconds on a clock that all processes share. */
function now(): number {
  return Number(process.hrtime.bigint() / 1000n) / 1000
}

const latencies: number[] = []
let lastHeardAt = 0

function hear({ sentAt }: Payload): void {
  lastHeardAt = now()
  latencies.push(lastHeardAt - Number(sentAt))
}

function sideOf(node: Rookery): Side {
  void (async (): Promise<void> => {
    for await (const { envelope } of node.channels.follow(CHANNEL)) {
      if (envelope.sender !== node.identity.agentId) hear(envelope.payload as unknown as Payload)
    }
  })()
  return {
    address: node.addresses[0] as string,
    post: (payload) => node.channels.post(CHANNEL, payload),
    dial: (address) => node.peers.connect(address),
    isMeshed: async () => (await node.channels.list()).some(({ peers }) => peers > 0),
  }
}

async function startStock(): Promise<Side> {
  // The one change from the defaults. Without it a burst drops the link, and no run would count.
  const options = { connectionMonitor: { abortConnectionOnPingFailure: false } }
  const peer = await StockPeer.start(CHANNEL, ({ payload }: { payload: Payload }) => hear(payload), options)
  return {
    address: peer.address,
    post: (payload) => peer.post(payload),
    dial: (address) => peer.dial(address),
    isMeshed: async () => peer.isMeshed(),
  }
}

const [kind, home] = process.argv.slice(2) as [Kind, string]
const rookery = kind === 'rookery' ? await Rookery.start({ home, join: [CHANNEL] }) : undefined
const side = rookery ? sideOf(rookery) : await startStock()

function post(): Promise<unknown> {
  return side.post({ message: FILLER, sentAt: String(now()) })
}

async function repeat(count: number, act: () => Promise<unknown>): Promise<void> {
  let left = count
  const lanes = Array.from({ length: WINDOW }, async () => {
    while (left-- > 0) await act()
  })
  await Promise.all(lanes)
}

/** Those that start something give the time at which they did. */
const orders = {
  address: async (): Promise<string> => side.address,
  did: async (): Promise<string> => (rookery as Rookery).identity.did,

  async dial(address: string): Promise<number> {
    const startedAt = now()
    await side.dial(address)
    return startedAt
  },

  async untilMeshed(): Promise<void> {
    while (!(await side.isMeshed())) await delay(10)
  },

  async burst(count: number): Promise<number> {
    const startedAt = now()
    await repeat(count, post)
    return startedAt
  },

  /** Gives the time until the last is acknowledged. */
  async mail(to: string, text: string, count: number): Promise<number> {
    const { mail } = rookery as Rookery
    const startedAt = now()
    await repeat(count, async () => {
      const { state } = await mail.send(to, text, { waitMs: 60_000 })
      if (state !== 'delivered') throw new Error(`a mail is ${state}`)
    })
    return now() - startedAt
  },

  async pace(count: number, perSecond: number): Promise<void> {
    const startedAt = now()
    const posts: Promise<unknown>[] = []
    for (let index = 0; index < count; index++) {
      await delay(Math.max(0, startedAt + (index * 1000) / perSecond - now()))
      posts.push(post())
    }
    await Promise.all(posts)
  },

  /** Waits for `count` envelopes, and starts counting afresh. */
  async untilHeard(count: number): Promise<{ at: number; latencies: number[] }> {
    while (latencies.length < count) await delay(10)
    return { at: lastHeardAt, latencies: latencies.splice(0) }
  },
}

export type Orders = typeof orders

process.on('disconnect', () => process.exit())
process.on('message', async ([name, ...args]: [keyof Orders, ...never[]]) => {
  const order: (...args: never[]) => Promise<unknown> = orders[name]
  process.send?.({ result: await order(...args) })
})
process.send?.({})
