// A new node that fetches a channel's history.
import { randomBytes, randomUUID } from 'node:crypto'
import { join } from 'node:path'
import { setTimeout as delay } from 'node:timers/promises'
import type { Rookery } from '../../dist/index.js'
import { isValidSignature, SigningKey } from '../../dist/protocol/ed25519.js'
import { alternate, type Figure, median, now, percentile, repeated, spelt, timed } from './figures.js'
import { copyHistory, type History, withDaemon, writeHistory } from './history.js'
import { inScratch, withActors } from './stage.js'
import { CHANNEL, someText } from './text.js'

const HISTORY = 100_000
const HOLDERS = 4
const PROBE_MS = 100

/** Each has a copy of its own, so that no run changes what the next one fetches. */
function withHolders<Result>(
  history: History,
  count: number,
  use: (holders: Rookery[]) => Promise<Result>,
): Promise<Result> {
  return inScratch(async (folder) => {
    const add = async (holders: Rookery[]): Promise<Result> =>
      holders.length === count
        ? use(holders)
        : withDaemon(await copyHistory(history, join(folder, `${holders.length}`)), (node) =>
            add([...holders, node]),
          )
    return add([])
  })
}

function catchUpFrom(history: History, count: number): Promise<{ rate: number; bytes: number }> {
  return withHolders(history, count, (holders) =>
    withActors(['rookery'], async (newcomer) => {
      await newcomer.do('listen')
      const startedAt = await newcomer.do('dial', ...holders.map(({ addresses }) => addresses[0] as string))
      const { at } = await newcomer.do('untilHeard', HISTORY)
      // Whatever the other holders would send twice has time to come.
      if (count > 1) await delay(3000)
      return { rate: (HISTORY * 1000) / (at - startedAt), bytes: await newcomer.do('bytes') }
    }),
  )
}

/** libsodium's verifications a second, on one core. */
async function verificationRate(): Promise<number> {
  const count = 20_000
  const key = new SigningKey(randomBytes(32))
  const text = randomBytes(80).toString('hex')
  const signature = key.sign(text)
  const ms = await timed(() => {
    for (let index = 0; index < count; index++) isValidSignature(signature, text, key.identity.publicKey)
  })
  return (count * 1000) / ms
}

/** While it catches up: how long `status` takes, and how long until it has stored a live post of the holder's. */
function delaysFrom(history: History): Promise<{ status: number[]; live: number[] }> {
  return withHolders(history, 1, ([holder]) =>
    inScratch((home) =>
      withDaemon(home, async (newcomer) => {
        const [status, live]: [number[], number[]] = [[], []]
        const countOf = async (): Promise<number> => (await newcomer.status()).channels[0]?.count ?? 0
        await newcomer.channels.join(CHANNEL)
        await newcomer.peers.connect(holder?.addresses[0] as string)
        while ((await countOf()) === 0) await delay(PROBE_MS)
        for (let count = 0; count < HISTORY; await delay(PROBE_MS)) {
          const startedAt = now()
          count = await countOf()
          status.push(now() - startedAt)
          live.push(await untilStored(holder as Rookery, newcomer, count))
        }
        return { status, live }
      }),
    ),
  )
}

async function untilStored(author: Rookery, reader: Rookery, after: number): Promise<number> {
  const probe = randomUUID()
  const startedAt = now()
  await author.channels.post(CHANNEL, { message: someText(), probe })
  for await (const { envelope } of reader.channels.follow(CHANNEL, { after }))
    if ((envelope.payload as { probe?: string }).probe === probe) break
  return now() - startedAt
}

function withHistory(measure: (history: History) => Promise<Figure[]>): () => Promise<Figure[]> {
  return (): Promise<Figure[]> => inScratch(async (home) => measure(await writeHistory(home, HISTORY)))
}

export const catchUp = withHistory(async (history) => {
  const [runs, ceilings] = await alternate(() => catchUpFrom(history, 1), verificationRate)
  const value = median(runs.map(({ rate }) => rate))
  const measure = `A new node catching up on ${spelt(HISTORY)}`
  return [
    {
      measure,
      unit: '/s',
      value,
      against: 'libsodium on one core',
      baseline: median(ceilings),
      target: { atLeast: 0.8 },
    },
  ]
})

export const holders = withHistory(async (history) => {
  const value = median((await repeated(() => catchUpFrom(history, HOLDERS))).map(({ bytes }) => bytes)) / 1e6
  const measure = `Its traffic, with ${HOLDERS} peers that all have them`
  return [
    {
      measure,
      unit: 'MB',
      value,
      against: 'one copy',
      baseline: history.wireBytes / 1e6,
      target: { atMost: 1.3 },
    },
  ]
})

export const meanwhile = withHistory(async (history) => {
  const delays = await repeated(() => delaysFrom(history))
  const p99 = (name: 'status' | 'live'): number => median(delays.map((run) => percentile(run[name], 0.99)))
  return [
    { measure: '`status` while it catches up, p99', unit: 'ms', value: p99('status') },
    { measure: 'A live post while it catches up, p99', unit: 'ms', value: p99('live') },
  ]
})
