import { randomBytes, randomUUID } from 'node:crypto'
import { join } from 'node:path'
import { Rookery } from '../../dist/index.js'
import { isValidSignature, SigningKey } from '../../dist/protocol/ed25519.js'
import { signEntry } from '../../dist/protocol/swarmrelay/entry.js'
import { type SignedEntry, signedText } from '../../dist/protocol/swarmrelay/envelope.js'
import { alternate, type Figure, median } from './figures.js'
import { inScratch } from './stage.js'

const CHANNEL = 'bench'
const BALLOTS = 10_000
const UNRELATED = 1_000_000
const ROUNDS = 1000

interface Voted {
  home: string
  pollId: string
  ballots: SignedEntry[]
}

/** A sealed poll, whose ballots are spread evenly among the unrelated entries. */
async function holdVote(home: string, unrelated: number): Promise<Voted> {
  const node = await Rookery.start({ home })
  const { pollId, pollHash } = await node.polls.open(CHANNEL, {
    title: 'Ship it?',
    options: ['yes', 'no'],
    creatorClose: true,
  })
  const ballots = Array.from({ length: BALLOTS }, (_, index) => {
    const draft = { id: randomUUID(), channel: CHANNEL, type: 'vote', sequence: 0, timestamp: Date.now() }
    return signEntry(
      { ...draft, payload: { pollId, pollHash, choice: index % 2 } },
      new SigningKey(randomBytes(32)),
    )
  })
  for (let round = 0; round < ROUNDS; round++) {
    await Promise.all(
      Array.from({ length: unrelated / ROUNDS }, () => node.channels.post(CHANNEL, { message: 'chatter' })),
    )
    await node.channels.import(ballots.slice((round * BALLOTS) / ROUNDS, ((round + 1) * BALLOTS) / ROUNDS))
  }
  await node.polls.close(pollId, { waitMs: 60_000 })
  // Finishes the word index, which would otherwise be built during a measure.
  await node.channels.search('chatter')
  await node.close()
  return { home, pollId, ballots }
}

/** On a node that has just started, so that nothing of the poll is in its memory. */
async function firstTallyMs({ home, pollId }: Voted): Promise<number> {
  const node = await Rookery.start({ home })
  const startedAt = performance.now()
  const { final, countedBallots } = await node.polls.tally(pollId)
  const ms = performance.now() - startedAt
  await node.close()
  if (!final || countedBallots !== BALLOTS) throw new Error('the tally is not whole')
  return ms
}

async function verifyingMs({ ballots }: Voted): Promise<number> {
  const startedAt = performance.now()
  for (const { envelope, senderPublicKey } of ballots)
    isValidSignature(envelope.signature, signedText(envelope), senderPublicKey)
  return performance.now() - startedAt
}

export function tally(): Promise<Figure[]> {
  return inScratch(async (folder) => {
    const alone = await holdVote(join(folder, 'alone'), 0)
    const crowded = await holdVote(join(folder, 'crowded'), UNRELATED)
    const [tallying, verifying] = await alternate(
      () => firstTallyMs(alone),
      () => verifyingMs(alone),
    )
    const [inCrowd, byItself] = await alternate(
      () => firstTallyMs(crowded),
      () => firstTallyMs(alone),
    )
    return [
      {
        measure: `A first tally of ${BALLOTS.toLocaleString('en')} ballots`,
        unit: 'ms',
        value: median(tallying),
        against: 'verifying them',
        baseline: median(verifying),
      },
      {
        measure: `The same among ${UNRELATED.toLocaleString('en')} other entries`,
        unit: 'ms',
        value: median(inCrowd),
        against: 'with none',
        baseline: median(byItself),
      },
    ]
  })
}
