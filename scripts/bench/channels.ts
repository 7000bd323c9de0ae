import { randomBytes } from 'node:crypto'
import { isValidSignature, SigningKey } from '../../dist/protocol/ed25519.js'
import type { Kind } from './actor.js'
import { alternate, type Figure, median, percentile } from './figures.js'
import { type Actor, withPair } from './stage.js'

const BURST = 20_000
const PACED = 500
const PACE_PER_SECOND = 100
const HISTORY = 50_000
const WARM_UP = 200

async function link(sender: Actor, receiver: Actor): Promise<void> {
  await receiver.do('dial', await sender.do('address'))
  await Promise.all([sender.do('untilMeshed'), receiver.do('untilMeshed')])
  await sender.do('pace', WARM_UP, 2 * PACE_PER_SECOND)
  await receiver.do('untilHeard', WARM_UP)
}

function burstRate(kind: Kind): Promise<number> {
  return withPair(kind, async (sender, receiver) => {
    await link(sender, receiver)
    const [startedAt, { at }] = await Promise.all([
      sender.do('burst', BURST),
      receiver.do('untilHeard', BURST),
    ])
    return (BURST * 1000) / (at - startedAt)
  })
}

function latencies(kind: Kind): Promise<number[]> {
  return withPair(kind, async (sender, receiver) => {
    await link(sender, receiver)
    await sender.do('pace', PACED, PACE_PER_SECOND)
    return (await receiver.do('untilHeard', PACED)).latencies
  })
}

function catchUpRate(): Promise<number> {
  return withPair('rookery', async (holder, newcomer) => {
    await holder.do('burst', HISTORY)
    const startedAt = await newcomer.do('dial', await holder.do('address'))
    const { at } = await newcomer.do('untilHeard', HISTORY)
    return (HISTORY * 1000) / (at - startedAt)
  })
}

/** libsodium's verifications a second, on one core. */
async function verificationRate(): Promise<number> {
  const count = 10_000
  const key = new SigningKey(randomBytes(32))
  const text = randomBytes(80).toString('hex')
  const signature = key.sign(text)
  const startedAt = performance.now()
  for (let index = 0; index < count; index++) isValidSignature(signature, text, key.identity.publicKey)
  return (count * 1000) / (performance.now() - startedAt)
}

export async function burst(): Promise<Figure[]> {
  const [ours, theirs] = await alternate(
    () => burstRate('rookery'),
    () => burstRate('stock'),
  )
  const measure = `A burst of ${BURST.toLocaleString('en')} posts`
  return [{ measure, unit: '/s', value: median(ours), against: 'stock', baseline: median(theirs) }]
}

export async function latency(): Promise<Figure[]> {
  const [ours, theirs] = await alternate(
    () => latencies('rookery'),
    () => latencies('stock'),
  )
  return [50, 99].map((rank) => {
    const of = (runs: number[][]): number => median(runs.map((run) => percentile(run, rank / 100)))
    const measure = `Latency at ${PACE_PER_SECOND} posts a second, p${rank}`
    return { measure, unit: 'ms', value: of(ours), against: 'stock', baseline: of(theirs) }
  })
}

export async function catchUp(): Promise<Figure[]> {
  const [ours, theirs] = await alternate(catchUpRate, verificationRate)
  const measure = `Catching up on ${HISTORY.toLocaleString('en')} posts`
  return [{ measure, unit: '/s', value: median(ours), against: 'libsodium', baseline: median(theirs) }]
}
