// The members vote in a poll, which closes at its deadline or once all have voted. Then the next is opened.
import { env } from '../../../../dist/core/env.js'
import { pollsFeature } from '../../../../dist/features/polls/feature.js'
import type { Rookery } from '../../../../dist/index.js'
import { verifyBundle } from '../../../../dist/protocol/index.js'
import type { Caller } from '../../agent.js'
import { OUTAGES, type Workload } from '../workload.js'

const OPTIONS = ['yes', 'no']
const OPEN_MS = 20_000

export function polling(): Workload {
  const polls: string[] = []
  const ballots: { pollId: string; ballotId: string }[] = []
  let nextOpeningAt = -Infinity

  async function act(node: Rookery, { random, newName }: Caller): Promise<void> {
    if (env.monotonic() >= nextOpeningAt) {
      nextOpeningAt = env.monotonic() + OPEN_MS
      const poll = await node.polls.open('plans', { title: newName(), options: OPTIONS, closesInMs: OPEN_MS })
      polls.push(poll.pollId)
    }
    const poll = polls.at(-1)
    if (poll) ballots.push(await node.polls.vote(poll, random.pick(OPTIONS)))
  }

  async function* faultsOf(poll: string, nodes: Rookery[]): AsyncGenerator<string> {
    const [first] = nodes as [Rookery]
    const tallies = await Promise.all(nodes.map((node) => node.polls.tally(poll)))
    if (!tallies.every(({ final }) => final)) return yield `The poll ${poll} is not final everywhere.`
    if (new Set(tallies.map(({ tallyId }) => tallyId)).size > 1) yield `The poll ${poll} has two tallies.`
    if (!verifyBundle(await first.polls.export(poll)).valid) yield `The bundle of ${poll} is not valid.`
    for (const { ballotId } of ballots.filter(({ pollId }) => pollId === poll))
      if ((await first.polls.prove(poll, ballotId)).state !== 'counted')
        yield `The ballot ${ballotId} was acknowledged, and is not counted.`
  }

  return {
    oneIn: 4,
    features: [pollsFeature],
    activities: [
      {
        pauseMs: 600,
        refusals: [
          ...OUTAGES,
          'not_found',
          'already_voted',
          'poll_closed',
          'not_in_electorate',
          'stale_ballot',
        ],
        act,
      },
    ],
    async finish([first], until): Promise<void> {
      for (const poll of polls)
        await first?.polls
          .tally(poll, { waitMs: Math.max(1, Math.ceil(until - env.monotonic())) })
          .catch(() => {})
    },
    counts: () => ({ polls: polls.length, ballots: ballots.length }),
    async judge({ nodes }): ReturnType<Workload['judge']> {
      const oneTally: string[] = []
      for (const poll of polls) for await (const fault of faultsOf(poll, nodes)) oneTally.push(fault)
      return { oneTally }
    },
  }
}
