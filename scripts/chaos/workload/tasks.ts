// Offering tasks, racing to claim them, and finishing, releasing or abandoning the work.
import type { Rookery } from '../../../dist/index.js'
import type { Activity, Agent } from '../agent.js'

/** The shortest that there is. A clock that jumps ends it sooner. */
const LEASE_MS = 60_000
const WAIT = { waitMs: 1500 }

async function create(node: Rookery, { index, history, random, newName }: Agent): Promise<void> {
  const terms = { title: newName(), description: 'Work', timeoutMs: LEASE_MS, repeatable: !random.oneIn(4) }
  const { id } = await node.tasks.create('business', terms)
  history.tasks.push({ id, creator: index })
}

async function claim(node: Rookery, task: string, { index, history }: Agent): Promise<void> {
  const { claimedBy, generation, claimedAt = 0, leaseEndsAt = 0 } = await node.tasks.claim(task, WAIT)
  // The lease may have ended before the answer got here.
  if (claimedBy === node.identity.agentId)
    history.grants.push({ task, node: index, generation, claimedAt, leaseEndsAt })
}

async function finish(node: Rookery, task: string, generation: number, agent: Agent): Promise<void> {
  const { history, random, newName } = agent
  if (random.oneIn(4)) {
    const result = newName()
    await node.tasks.submit(task, result, { ...WAIT, generation })
    history.results.push({ task, result })
  } else {
    history.releases.push({ task, generation })
    await node.tasks.release(task, { ...WAIT, generation })
  }
}

export const working: Activity = {
  pauseMs: 600,
  refusals: [
    'timeout',
    'not_found',
    'already_claimed',
    'already_yours',
    'already_open',
    'awaiting_reopen',
    'lease_expired',
    'not_claimant',
    'stale_generation',
    'task_completed',
  ],
  async act(node, agent): Promise<void> {
    const { history, random } = agent
    if (history.tasks.length === 0 || random.oneIn(15)) return create(node, agent)
    const { id } = random.pick(history.tasks.slice(-3))
    const { status, claimedBy, creatorId, generation } = await node.tasks.show(id)
    const { agentId } = node.identity
    if (status === 'claimed' && claimedBy === agentId) await finish(node, id, generation, agent)
    else if (status === 'expired' && creatorId === agentId) await node.tasks.reopen(id, WAIT)
    else await claim(node, id, agent)
  },
}
