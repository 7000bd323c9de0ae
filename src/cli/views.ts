// How results look to people.

import { adviceOnCopy } from '../core/home/origin.js'
import { commandOn } from '../core/home/suggestion.js'
import { TWIN_WARNING } from '../core/home/twin.js'
import type { ChannelStatus } from '../core/reports.js'
import type { Status } from '../node/reports.js'
import { bodyOf, newestOf } from '../prose/posts.js'
import { sizeView } from '../prose/sizes.js'
import { counted, shortId, timeView } from '../prose/text.js'
import type { Identity } from '../protocol/identity.js'
import type { Entry } from '../protocol/swarmrelay/envelope.js'
import { parentOf } from '../protocol/swarmrelay/references.js'
import { MS_OF_UNIT } from './arguments.js'
import { bridgesSummary } from './bridge-view.js'
import { names } from './names.js'
import { teamFields } from './team-view.js'
import { fields, joined, styled, type Text, table } from './terminal.js'

/** Marks the lines of a body, so that none can pass for another post's heading. */
const GUTTER = '  │ '

export function identityFields({ agentId, did, peerId, publicKey }: Identity): [string, Text][] {
  return [
    ['agent', styled('bold', agentId)],
    ['did', did],
    ['peer', peerId],
    ['key', publicKey],
  ]
}

export function statusView(status: Status): Text[] {
  const refused = Object.entries(status.refused).map(([reason, count]): [string, Text] => [
    'refused',
    `${count} ${reason}`,
  ])
  const { swarm, relay, store } = status

  const summary = fields([
    ...identityFields(status),
    ['home', status.home],
    ['pid', status.pid],
    ['version', status.version],
    ['address', status.addresses],
    ['swarm', swarm && `closed, with key ${swarm}`],
    ['relay', relay && `${counted(relay.slots, 'slot')}, ${counted(relay.circuits, 'circuit')}`],
    ['http', status.http],
    ['inbox', status.inboxUrl],
    ['metrics', status.metrics],
    ['store', `${sizeView(store.bytes)}${store.quota ? ` of ${sizeView(store.quota)}` : ''}`],
    ['peers', `${status.peers} connected`],
    ...refused,
    ...(status.team ? teamFields(status.team) : []),
  ])
  const bridges = status.bridges ? ['', ...bridgesSummary(status.bridges)] : []
  return [...summary, '', ...channelsView(status.channels), ...bridges]
}

/** The troubles that `up` warns of, for `status` to show too. */
export function alarmsView({ home, twin, copied, held, exclusion }: Status): Text[] {
  const waiting =
    held && `${counted(held, 'poll or task gets', 'polls and tasks get')} no answers from this home.`
  const alarms = [
    exclusion,
    twin && TWIN_WARNING,
    copied && adviceOnCopy(home),
    waiting && (copied ? waiting : `${waiting} ${commandOn(home, 'doctor')} says what to do.`),
  ]
  return alarms.flatMap((alarm) => (alarm ? ['', styled('red', alarm)] : []))
}

export function channelsView(channels: ChannelStatus[]): Text[] {
  if (channels.length === 0) return ['No channel is joined. Try "rookery join general".']
  const rows = channels.map(({ name, joined, count, digest, peers, lastSync }) => [
    styled('cyan', `#${name}`),
    count.toLocaleString('en'),
    digest.slice(0, 12),
    joined ? peers : 'left',
    lastSync === null
      ? 'not yet'
      : `${counted(Math.max(0, Math.round((Date.now() - lastSync) / 1000)), 'second')} ago`,
  ])
  const rules = channels.filter(rulesView).map((channel) => `#${channel.name} keeps ${rulesView(channel)}.`)
  return [...table(rows, ['channel', 'entries', 'digest', 'peers', 'last sync']), ...rules]
}

/** Empty for a channel that keeps everything. */
export function rulesView({ keepMs, allow }: ChannelStatus): string {
  const [unit, ms = 1] =
    Object.entries(MS_OF_UNIT).findLast(([, each]) => keepMs && keepMs % each === 0) ?? []
  const age = keepMs && `the last ${keepMs / ms}${unit}`
  const authors =
    allow &&
    `only the entries of ${['this agent', ...allow.map((agentId) => names.show(agentId))].join(', ')}`
  return [age, authors].filter(Boolean).join(', and ')
}

export function entryView(entry: Entry): Text[] {
  const { envelope, storedSeq, retracts, replaces, replacedBy } = entry
  const { channel, sender, timestamp, id, type } = envelope
  const parent = parentOf(envelope)
  const details = [timeView(timestamp), shortId(id)]
  if (type !== 'intel') details.push(type)
  if (parent !== undefined) details.push(`reply to ${shortId(parent)}`)
  if (replaces !== undefined) details.push(`corrects ${shortId(replaces)}`)
  if (replacedBy) details.push('edited')
  const heading = joined(
    [
      styled('cyan', `#${channel} ${storedSeq}`),
      styled('bold', names.show(sender)),
      styled('dim', details.join('  ')),
    ],
    '  ',
  )
  if (!retracts) return [heading, ...quoted(bodyOf(newestOf(entry)))]
  return [
    heading,
    styled('yellow', `  The post ${shortId(retracts.id)} by ${names.show(retracts.sender)} was retracted.`),
  ]
}

/** A peer's text, of any number of lines. */
export function quoted(text: string): Text[] {
  return text.split(/\r?\n/).map((line) => joined([styled('dim', GUTTER), line.replaceAll('\t', '    ')]))
}
