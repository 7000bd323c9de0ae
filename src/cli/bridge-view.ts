// Bridges in words, for the terminal.
import type { Bridge } from '../features/bridges/reports.js'
import { counted } from '../prose/text.js'
import { joined, styled, type Text, table } from './terminal.js'

const SKIPS_SHOWN = 5

/** One bridge in full, with a row for each channel. */
export function bridgeView({ id, kind, url, npub, channels, skipped }: Bridge): Text[] {
  const rows = channels.map(({ name, received, sent, waiting, skipped, trouble }) => [
    styled('cyan', `#${name}`),
    received,
    sent,
    waiting,
    skipped,
    trouble ? styled('yellow', trouble) : 'ok',
  ])
  const lines = [
    ...(npub ? [`signs as ${npub}`] : []),
    ...table(rows, ['channel', 'received', 'sent', 'waiting', 'skipped', 'state']),
    ...skipped
      .slice(-SKIPS_SHOWN)
      .map((skip) => `skipped ${skip.id} (${skip.direction}, #${skip.channel}): ${skip.message}`),
  ]
  return [joined([styled('bold', id), kind, url], '  '), ...lines.map((line) => joined(['  ', line]))]
}

/** A line for each bridge, and under one that is held up, the reason. It is empty if there is no bridge. */
export function bridgesSummary(bridges: Bridge[]): Text[] {
  return bridges.flatMap(({ kind, url, npub, channels }) => {
    const totals = (['received', 'sent', 'waiting', 'skipped'] as const).map(
      (name) => `${channels.reduce((sum, channel) => sum + channel[name], 0)} ${name}`,
    )
    const line = `Bridge to ${kind === 'hub' ? 'the hub' : 'the Nostr relay'} ${url}: ${[counted(channels.length, 'channel'), ...totals].join(', ')}`
    const [first, ...others] = channels.filter(({ trouble }) => trouble)
    if (!first) return [line]
    const subject = others.length > 0 ? `#${first.name} and ${others.length} more are` : `#${first.name} is`
    return [
      line,
      styled('yellow', `  ${subject} held up: ${first.trouble}`),
      ...(npub ? [`  It signs as ${npub}`] : []),
    ]
  })
}
