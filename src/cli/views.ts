// How results look to people.
import type { ChannelStatus, Status } from '../node/reports.js'
import type { Identity } from '../protocol/identity.js'
import { isJsonObject, type Json } from '../protocol/json.js'
import type { Entry, Envelope } from '../protocol/swarmrelay/envelope.js'
import { counted, fields, joined, styled, type Text, table } from './terminal.js'

const SHORT_ID_LENGTH = 8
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
  const addresses = status.addresses.map((address, index): [string, Text] => [
    index === 0 ? 'address' : '',
    address,
  ])
  const refused = Object.entries(status.refused).map(([reason, count]): [string, Text] => [
    'refused',
    `${count} ${reason}`,
  ])
  const summary = fields([
    ...identityFields(status),
    ['home', status.home],
    ['pid', status.pid],
    ...addresses,
    ['peers', `${status.peers} connected`],
    ...refused,
  ])
  return [...summary, '', ...channelsView(status.channels)]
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
  return table(rows, ['channel', 'entries', 'digest', 'peers', 'last sync'])
}

export function shortId(id: string): string {
  return id.replace(/^urn:uuid:/i, '').slice(0, SHORT_ID_LENGTH)
}

/** Local time, to the second. An author can claim a time that no calendar has. */
export function timeView(timestamp: number): string {
  const date = new Date(timestamp)
  return Number.isNaN(date.getTime()) ? `${timestamp} ms` : date.toLocaleString('sv')
}

export function entryView({ envelope, storedSeq }: Entry): Text[] {
  const { channel, sender, timestamp, id, type, payload } = envelope
  const parent = isJsonObject(payload) ? payload.inReplyTo : undefined
  const details = [timeView(timestamp), shortId(id)]
  if (type !== 'intel') details.push(type)
  if (typeof parent === 'string') details.push(`reply to ${shortId(parent)}`)
  const heading = joined(
    [styled('cyan', `#${channel} ${storedSeq}`), styled('bold', sender), styled('dim', details.join('  '))],
    '  ',
  )
  return [heading, ...quoted(bodyOf(envelope))]
}

/** A peer's text, of any number of lines. */
export function quoted(text: string): Text[] {
  return text.split(/\r?\n/).map((line) => joined([styled('dim', GUTTER), line.replaceAll('\t', '    ')]))
}

function bodyOf({ encrypted, payload }: Envelope): string {
  if (encrypted) return '(encrypted)'
  if (!isJsonObject(payload)) return textOf(payload)
  const { message, inReplyTo: _, ...rest } = payload
  if (typeof message !== 'string') return textOf(payload)
  return Object.keys(rest).length === 0 ? message : `${message}\n${textOf(rest)}`
}

function textOf(value: Json): string {
  return typeof value === 'string' ? value : JSON.stringify(value)
}
