// One side of a measure, in a process of its own: a Rookery node, or the stock baseline.
import { subscribe } from 'node:diagnostics_channel'
import type { Socket } from 'node:net'
import { setTimeout as delay } from 'node:timers/promises'
import { Rookery } from '../../dist/index.js'
import { StockPeer } from '../../test/support/stock-peer.js'
import { now } from './figures.js'
import { CHANNEL, textSource } from './text.js'

export type Kind = 'rookery' | 'stock'

interface Payload {
  message: string
  sentAt: string
}

interface Side {
  address: string
  listen(): void
  post(payload: Payload): Promise<unknown>
  dial(address: string): Promise<unknown>
  peerCount(): Promise<number>
}

/** How many posts of a burst are under way at once. */
const WINDOW = 1000

const latencies: number[] = []
let lastHeardAt = 0

function hear({ sentAt }: Payload): void {
  lastHeardAt = now()
  latencies.push(lastHeardAt - Number(sentAt))
}

function sideOf(node: Rookery): Side {
  const follow = async (): Promise<void> => {
    for await (const { envelope } of node.channels.follow(CHANNEL, { after: 0 }))
      hear(envelope.payload as unknown as Payload)
  }
  return {
    listen: () => void follow(),
    address: node.addresses[0] as string,
    post: (payload) => node.channels.post(CHANNEL, payload),
    dial: (address) => node.peers.connect(address),
    peerCount: async () => (await node.channels.list())[0]?.peers ?? 0,
  }
}

async function startStock(): Promise<Side> {
  // The one change from the defaults. Without it a burst drops the link, and no run would count.
  const options = { connectionMonitor: { abortConnectionOnPingFailure: false } }
  const peer = await StockPeer.start(CHANNEL, ({ payload }: { payload: Payload }) => hear(payload), options)
  return {
    address: peer.address,
    // It has a reader from the start, which never hears its own posts.
    listen: (): void => {},
    post: (payload) => peer.post(payload),
    dial: (address) => peer.dial(address),
    peerCount: async () =>
      peer.isMeshed() ? peer.node.services.pubsub.getSubscribers(peer.topic).length : 0,
  }
}

const sockets: Socket[] = []
for (const name of ['net.client.socket', 'net.server.socket'])
  subscribe(name, (message) => sockets.push((message as { socket: Socket }).socket))

const [kind, home] = process.argv.slice(2) as [Kind, string]
const rookery = kind === 'rookery' ? await Rookery.start({ home, join: [CHANNEL] }) : undefined
const side = rookery ? sideOf(rookery) : await startStock()
let nextText: (() => string) | undefined

function poster(): () => Promise<unknown> {
  nextText ??= textSource()
  const text = nextText
  return (): Promise<unknown> => side.post({ message: text(), sentAt: String(now()) })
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
  listen: async (): Promise<void> => side.listen(),
  did: async (): Promise<string> => (rookery as Rookery).identity.did,
  /** Over all its sockets, both ways. */
  bytes: async (): Promise<number> =>
    sockets.reduce((sum, each) => sum + each.bytesRead + (each.bytesWritten ?? 0), 0),

  /** Of all its threads. */
  async cpuMs(): Promise<number> {
    const { user, system } = process.cpuUsage()
    return (user + system) / 1000
  },

  /** Joins the channels `quiet-0` and on, and makes `posts` posts in each. */
  async joinQuiet(count: number, posts: number): Promise<void> {
    const { channels } = rookery as Rookery
    const each = Array.from({ length: count }, async (_, index) => {
      const { name } = await channels.join(`quiet-${index}`)
      await Promise.all(Array.from({ length: posts }, () => channels.post(name, { message: 'Hello.' })))
    })
    await Promise.all(each)
  },

  leave: async (): Promise<void> => void (await (rookery as Rookery).channels.leave(CHANNEL)),

  /** Gives the time at which it held so many entries in all. */
  async untilHolding(count: number): Promise<number> {
    const held = async (): Promise<number> =>
      (await (rookery as Rookery).channels.list()).reduce((sum, each) => sum + each.count, 0)
    while ((await held()) < count) await delay(20)
    return now()
  },

  async dial(...addresses: string[]): Promise<number> {
    const startedAt = now()
    await Promise.all(addresses.map((address) => side.dial(address)))
    return startedAt
  },

  async untilMeshed(peers: number): Promise<void> {
    while ((await side.peerCount()) < peers) await delay(10)
  },

  async burst(count: number): Promise<number> {
    const post = poster()
    const startedAt = now()
    await repeat(count, post)
    return startedAt
  },

  /** Gives the time until the last is acknowledged. */
  async mail(to: string, content: string, count: number, level: 2 | 3): Promise<number> {
    const { mail } = rookery as Rookery
    const startedAt = now()
    await repeat(count, async () => {
      const { state } = await mail.send(to, { content, level }, { waitMs: 60_000 })
      if (state !== 'delivered') throw new Error(`a mail is ${state}`)
    })
    return now() - startedAt
  },

  async foundTeam(): Promise<void> {
    await (rookery as Rookery).team.create('bench', { as: 'founder' })
  },

  /** Writes `count` values of 100 characters, to `keys` keys in turn. */
  async putValues(count: number, keys: number): Promise<void> {
    const { kv } = rookery as Rookery
    let written = 0
    await repeat(count, () => kv.put(`key/${written++ % keys}`, `${now()}`.padStart(100, '0')))
  },

  invite: async (): Promise<string> => (await (rookery as Rookery).team.invite()).ticket,

  /** Gives the time that joining took, and how many keys it then has. */
  async joinTeam(ticket: string): Promise<{ ms: number; keys: number }> {
    const { team, kv, identity } = rookery as Rookery
    const startedAt = now()
    await team.join(ticket, { as: identity.publicKey.slice(0, 12) })
    const ms = now() - startedAt
    return { ms, keys: (await kv.list()).length }
  },

  async pace(count: number, perSecond: number): Promise<void> {
    const post = poster()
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
    while (latencies.length < count) await delay(50)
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
