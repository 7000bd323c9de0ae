// Opening polls, voting in them and closing them.
import type { PollOptions, Rookery } from '../../../dist/index.js'
import type { Activity, Agent } from '../agent.js'

const OPTIONS = ['yes', 'no']
const OPEN_MS = 20_000
const WAIT = { waitMs: 1500 }

/** Its ledger is the creator, another node, or nobody. */
async function open(node: Rookery, { index, cluster, history, random, newName }: Agent): Promise<void> {
  const ledger = random.pick([index, random.pick(cluster.everyone), null])
  const terms: Partial<PollOptions> =
    ledger === null
      ? { ledger: 'none' }
      : {
          ledger: cluster.didOf(ledger),
          closesInMs: OPEN_MS,
          creatorClose: true,
          revote: random.pick(['first', 'latest']),
        }
  const voters = cluster.everyone.map((voter) => cluster.didOf(voter))
  const poll = await node.polls.open('business', { title: newName(), options: OPTIONS, voters, ...terms })
  const isBackdated = (poll.deadlineAt ?? Infinity) - OPEN_MS < cluster.startedAt
  history.polls.push({ id: poll.pollId, creator: index, ledger, isBackdated })
}

async function vote(node: Rookery, poll: string, { index, cluster, history, random }: Agent): Promise<void> {
  const { ballotId, state } = await node.polls.vote(poll, random.pick(OPTIONS), random.oneIn(2) ? WAIT : {})
  history.sent.push({ name: ballotId, from: index, feed: 'business', to: cluster.everyone })
  if (state === 'counted') history.counted.push({ poll, ballot: ballotId })
}

export const voting: Activity = {
  pauseMs: 800,
  refusals: ['timeout', 'not_found', 'already_voted', 'poll_closed', 'stale_ballot'],
  async act(node, agent): Promise<void> {
    const { history, random } = agent
    if (history.polls.length === 0 || random.oneIn(10)) return open(node, agent)
    const { id } = random.pick(history.polls.slice(-3))
    const { final, tallyId } = await node.polls.tally(id)
    if (final) history.finals.push({ pollId: id, tallyId })
    else await vote(node, id, agent)
  },
}

/** Once the faults are over. A ledger holds back a poll that seems older than its store, until it is resumed. */
export const closingPolls: Activity = {
  pauseMs: 0,
  refusals: ['timeout', 'not_found', 'poll_closed'],
  async act(node, { index, history }): Promise<void> {
    for (const { id, creator, ledger, isBackdated } of history.polls) {
      const isToResume = ledger === index && creator !== index && isBackdated
      const isToClose = creator === index && ledger !== null
      if (!isToResume && !isToClose) continue
      const { final, status, pending } = await node.polls.tally(id)
      if (isToResume && !final) await node.polls.resume(id)
      if (isToClose && status === 'open' && !pending.some(({ action }) => action === 'close'))
        await node.polls.close(id)
    }
  },
}
