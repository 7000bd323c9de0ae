// Counts a poll again from a hub's record, and compares the result with the hub's own tally.

import { env } from '../../core/env.js'
import { membersOf, troubleOf } from '../../core/http/outbound.js'
import { RookeryError } from '../../protocol/errors.js'
import { type JsonObject, sameJson } from '../../protocol/json.js'
import { HubRecord } from '../../protocol/polls/hub-record.js'
import type { Tally } from '../../protocol/polls/reports.js'
import { isPlaceholder } from '../hub/placeholders.js'
import { describeAnswer, HubClient } from './hub-client.js'

const COMPARED = ['tallyId', 'counts', 'outcome'] as const

export interface Recount {
  tally: Tally
  /** The members of the hub's tally that differ from the recount. */
  differences: string[]
}

/** @throws {RookeryError} `not_found`, `incomplete_record`, `malformed`, `invalid_poll` or `unreachable`. */
export async function recount(origin: string, pollId: string, signal: AbortSignal): Promise<Recount> {
  const client = new HubClient(origin)
  async function claimed(query = ''): Promise<JsonObject> {
    const answer = await client.ask(`/v1/polls/${encodeURIComponent(pollId)}${query}`, signal)
    if (answer.status === 404)
      throw new RookeryError('not_found', `${origin} has no poll with that whole id.`)
    if (answer.status !== 200) throw new Error(describeAnswer(answer))
    return membersOf(answer.body.tally)
  }

  try {
    const record = new HubRecord(pollId)
    const atSeq = await readRecord(client, String((await claimed()).channel), record, signal)
    const theirs = await claimed(`?atSeq=${atSeq}`)
    const { tally } = record.tally({ atSeq, now: env.now() })
    return { tally, differences: COMPARED.filter((name) => !sameJson(tally[name], theirs[name])) }
  } catch (error) {
    if (error instanceof RookeryError) throw error
    throw new RookeryError('unreachable', `Cannot read the poll from ${origin}: ${troubleOf(error)}.`)
  }
}

/** Resolves to the last number. A hole or a placeholder may be a ballot that was dropped, so it stops the count. */
async function readRecord(
  client: HubClient,
  channel: string,
  record: HubRecord,
  signal: AbortSignal,
): Promise<number> {
  for (let last = 0; ; ) {
    const page = await client.page(channel, last, signal)
    if (page.length === 0) return last
    for (const envelope of page) {
      if (envelope.storedSeq !== ++last || isPlaceholder(envelope))
        throw new RookeryError('incomplete_record', `The hub's record of #${channel} lacks entry ${last}.`)
      if (envelope.type !== 'poll' && envelope.type !== 'vote') continue
      const { publicKey: senderPublicKey, registeredAt } = await client.agent(envelope.sender, signal)
      const problem = record.add({ envelope, senderPublicKey, registeredAt })
      if (problem) throw new RookeryError('malformed', `Entry ${last} of the hub's record: ${problem}`)
    }
  }
}
