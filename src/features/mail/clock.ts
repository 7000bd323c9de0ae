// Compares this node's clock with those of others, for `doctor`. Any peer can lie about the time, so
// the answers are only reported, and nothing else depends on them.

import { unlessLate } from '../../core/async/deadline.js'
import type { Core } from '../../core/core.js'
import { env } from '../../core/env.js'
import type { Finding } from '../../core/reports.js'
import { identityOf } from '../../protocol/identity.js'
import { LIMITS } from '../../protocol/limits.js'
import type { ProtocolClient } from './protocol-client.js'
import type { MailService } from './service.js'

const REMEDY = 'Check the time on this machine. Handshakes, deadlines and retention depend on it.'

/** Empty if nothing speaks against this node's clock. */
export async function checkClock(core: Core, mail: MailService): Promise<Finding[]> {
  const asking = mail.presence.peers
    .slice(0, LIMITS.clockPeers)
    .map((did) => unlessLate(leadOf(mail.client, did), LIMITS.clockAnswerMs))
  const leads = (await Promise.all(asking)).filter((lead) => lead !== undefined)
  return leads.length > 0 ? judgeLeads(leads) : judgeDates(await newestDates(core, mail))
}

/** How far a peer's clock is ahead of this one, at the least. The time that its answer took is not counted. */
async function leadOf(client: ProtocolClient, did: string): Promise<number | undefined> {
  const askedAt = env.now()
  const theirs = (await client.ask(did, { op: 'records' }))?.header.now
  return theirs === undefined ? undefined : theirs - Math.min(Math.max(theirs, askedAt), env.now())
}

/** It takes a majority, and at least two peers, to call this clock wrong. */
function judgeLeads(leads: number[]): Finding[] {
  const ahead = leads.filter((lead) => lead > LIMITS.handshakeMs)
  const behind = leads.filter((lead) => lead < -LIMITS.handshakeMs)
  const agreeing = leads.length - ahead.length - behind.length
  if (agreeing > leads.length / 2) return []
  const [others, side] = ahead.length >= behind.length ? [ahead, 'behind'] : [behind, 'ahead of']
  const whose = leads.length === 1 ? 'the one peer' : `${others.length} of the ${leads.length} peers`
  const message = `This node's clock is about ${typicalSpan(others)} ${side} that of ${whose} that told the time.`
  return others.length >= 2 && others.length > leads.length / 2
    ? [{ check: 'clock', level: 'problem', message: `${message} ${REMEDY}` }]
    : [{ check: 'clock', level: 'warning', message: `${message} Either side may be wrong. ${REMEDY}` }]
}

/** Who signed what came last, and the date that they gave it: peers' records, mail and posts. */
async function newestDates(
  { directory, store, key }: Core,
  { presence, archive }: MailService,
): Promise<[string, number][]> {
  const dates = presence.peers.map((did): [string, number] => [did, directory.get(did)?.record.version ?? 0])
  for (const { from, sentAt, verified } of await archive.newest({}, LIMITS.clockSamples))
    if (verified) dates.push([from, Date.parse(sentAt)])
  for (const { log } of store.logs()) {
    for (const entry of await log.read(Math.max(0, log.tip - LIMITS.clockSamples), LIMITS.clockSamples))
      dates.push([identityOf(entry.senderPublicKey).did, entry.envelope.timestamp])
  }
  return dates.filter(([did]) => did !== key.identity.did)
}

/** An old date shows nothing, as it may only be old. One in the future shows that one of two clocks is wrong. */
function judgeDates(dates: [string, number][]): Finding[] {
  const leads = dates.map(([did, at]) => [did, at - env.now()] as const)
  const ahead = [...new Map(leads.filter(([, lead]) => lead > LIMITS.handshakeMs)).values()]
  if (ahead.length === 0) return []
  const whom = ahead.length === 1 ? 'One agent has' : `${ahead.length} agents have`
  const message = `${whom} signed mail, posts or records that are dated about ${typicalSpan(ahead)} ahead of this node's clock. Either side may be wrong. ${REMEDY}`
  return [{ check: 'clock', level: 'warning', message }]
}

/** The median in words. Of two it takes the smaller, so that one peer cannot inflate it. */
function typicalSpan(leads: number[]): string {
  const seconds = (leads.map(Math.abs).sort((a, b) => a - b)[(leads.length - 1) >> 1] as number) / 1000
  if (seconds < 120) return `${Math.round(seconds)} seconds`
  if (seconds < 7200) return `${Math.round(seconds / 60)} minutes`
  return seconds < 172_800 ? `${Math.round(seconds / 3600)} hours` : `${Math.round(seconds / 86_400)} days`
}
