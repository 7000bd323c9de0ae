import { randomBytes } from 'node:crypto'
import { setTimeout as delay } from 'node:timers/promises'
import { Devnet } from '../../dist/devnet/index.js'
import type { Rookery } from '../../dist/index.js'
import { newMessage, newMessageId } from '../../dist/protocol/alf/message.js'
import { seal } from '../../dist/protocol/alf/sealing.js'
import { verifyMessage } from '../../dist/protocol/alf/verify-message.js'
import { SigningKey } from '../../dist/protocol/ed25519.js'
import { type Figure, median, percentile, RUNS, repeated } from './figures.js'
import { withActors } from './stage.js'

const MAILS = 10_000
const WARM_UP = 500
export const TEXT = 'the quick brown fox jumps over the lazy dog '.repeat(8)
/** The two levels differ by less than one run does from the next. */
const MAIL_RUNS = 7
const NODES = 30
/** Time for the last node to publish its record. */
const SETTLE_MS = 5000

function mailRate(level: 2 | 3): Promise<number> {
  return withActors(['rookery', 'rookery'], async (sender, receiver) => {
    await receiver.do('dial', await sender.do('address'))
    const to = await receiver.do('did')
    await sender.do('mail', to, TEXT, WARM_UP, level)
    return (MAILS * 1000) / (await sender.do('mail', to, TEXT, MAILS, level))
  })
}

/** Sealing and opening alone, on one core. */
async function cryptographyRate(): Promise<number> {
  const count = MAILS / 4
  const [alice, bob] = [new SigningKey(randomBytes(32)), new SigningKey(randomBytes(32))]
  const header = { network: 'devnet', from: alice.identity.did, to: bob.identity.did, meta: {} }
  const startedAt = performance.now()
  for (let index = 0; index < count; index++) {
    const { wire } = seal(
      newMessage({ ...header, id: newMessageId() }, { content: TEXT }, Date.now()),
      2,
      alice,
    )
    if (!verifyMessage(wire, bob, header.network).valid) throw new Error('a mail does not open')
  }
  return (count * 1000) / (performance.now() - startedAt)
}

export async function mail(): Promise<Figure[]> {
  const runs = await repeated(
    async () => [await mailRate(2), await mailRate(3), await cryptographyRate()],
    MAIL_RUNS,
  )
  const [two, three, cryptography] = [0, 1, 2].map((index) =>
    median(runs.map((rates) => rates[index] as number)),
  )
  const measure = `${MAILS.toLocaleString('en')} level 2 mails, acknowledged`
  return [
    { measure, unit: '/s', value: two as number, against: 'sealing and opening', baseline: cryptography },
    {
      measure: 'The same at level 3',
      unit: '/s',
      value: three as number,
      against: 'level 2',
      baseline: two,
      target: { atLeast: 0.9 },
    },
  ]
}

async function resolvingMs(node: Rookery, { identity }: Rookery): Promise<number> {
  const startedAt = performance.now()
  const { source } = await node.mail.resolve(identity.did)
  if (source === 'cache') throw new Error('no other node had the record')
  return performance.now() - startedAt
}

/** Each node makes its first look-up, of a node that it has no link to, and then asks one that it has. */
async function resolutionTimes(): Promise<Record<'cold' | 'linked', number[]>> {
  const network = await Devnet.start({ size: NODES })
  const times: Record<'cold' | 'linked', number[]> = { cold: [], linked: [] }
  try {
    await delay(SETTLE_MS)
    for (const [index, node] of network.nodes.entries()) {
      const links = (await node.peers.list()).flatMap(({ peerId, connected }) => (connected ? peerId : []))
      const others = [...network.nodes.slice(index + 1), ...network.nodes.slice(0, index)]
      const [stranger, neighbour] = [false, true].map((isLinked) =>
        others.find(({ identity }) => links.includes(identity.peerId) === isLinked),
      )
      if (stranger) times.cold.push(await resolvingMs(node, stranger))
      if (neighbour) times.linked.push(await resolvingMs(node, neighbour))
    }
    return times
  } finally {
    await network.close()
  }
}

export async function resolution(): Promise<Figure[]> {
  const runs: Awaited<ReturnType<typeof resolutionTimes>>[] = []
  while (runs.length < RUNS) runs.push(await resolutionTimes())
  return [50, 95].map((rank) => {
    const of = (kind: 'cold' | 'linked'): number =>
      median(runs.map((run) => percentile(run[kind], rank / 100)))
    const measure = `Cold resolution among ${NODES} nodes, p${rank}`
    return { measure, unit: 'ms', value: of('cold'), against: 'asking a peer', baseline: of('linked') }
  })
}
