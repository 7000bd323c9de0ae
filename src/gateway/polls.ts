// The polls whose ledger is this hub, in SwarmRelay's shapes.

import { Hono } from 'hono'
import type { Hub } from '../features/hub/hub.js'
import type { HubTally } from '../features/hub/polls.js'
import { Rejection } from '../features/hub/rejection.js'
import { LIMITS } from '../protocol/limits.js'
import { auditManifest, inclusionOf } from '../protocol/polls/proof.js'
import { type RouteContext, type RouteEnv, wholeNumber } from './request.js'

const NOTE = 'tallies are recomputed from the record on every request'

export function pollRoutes({ polls }: Hub): Hono<RouteEnv> {
  async function counted({ req }: RouteContext): Promise<HubTally> {
    const atSeq = wholeNumber('atSeq', req.query('atSeq'))
    const channel = req.query('channel')?.toLowerCase() || undefined
    const found = await polls.count(req.param('id') as string, channel, atSeq)
    if (!found) throw new Rejection(404, 'poll not found')
    return found
  }

  return new Hono<RouteEnv>()
    .get('/', async (context) => {
      const { channel, status } = context.req.query()
      const listed = (await polls.newest(channel?.toLowerCase() || undefined, LIMITS.hubListed))
        .map(({ tally: { ballots, rejectedCloses, ...summary } }) => summary)
        .filter((summary) => !status || status === 'all' || summary.status === status)
      return context.json({ polls: listed, count: listed.length, note: NOTE })
    })
    .get('/:id', async (context) => {
      const { poll, tally } = await counted(context)
      return context.json({ poll, tally })
    })
    .get('/:id/audit', async (context) => context.json(auditManifest((await counted(context)).tally)))
    .get('/:id/proof/:ballotId', async (context) => {
      const count = await counted(context)
      const { pollId, pollHash, tallyId, root, leafCount, computedFrom, ballots } = count.tally
      const ballotId = context.req.param('ballotId')
      const ballot = ballots.find(({ id }) => id === ballotId)
      const head = { pollId, pollHash, tallyId, root, leafCount, computedFrom, ballotId }
      return context.json({ ...head, state: ballot?.state ?? 'unknown', ...inclusionOf(count, ballot) })
    })
}
