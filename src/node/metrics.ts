import type { Metric, Series } from '../core/feature.js'
import type { Node } from './node.js'

/** The node's figures in Prometheus's text format. A name that ends in `_total` is a counter. */
export async function metricsOf(node: Node): Promise<string> {
  const { Counter, Gauge, Registry } = await import('prom-client')
  const registry = new Registry()
  for (const [name, help, reading] of readingsOf(node)) {
    const { labelNames, series } = seriesOf(reading)
    const options = { name, help, labelNames, registers: [registry] }
    const metric = name.endsWith('_total') ? new Counter(options) : new Gauge(options)
    for (const { labels, value } of series) metric.inc(labels, value)
  }
  return registry.metrics()
}

function seriesOf(reading: Metric[2]): { labelNames: string[]; series: Series[] } {
  if (typeof reading === 'number') return { labelNames: [], series: [{ labels: {}, value: reading }] }
  if (!Array.isArray(reading)) return reading
  const [label, values] = reading
  return {
    labelNames: [label],
    series: Object.entries(values).map(([each, value]) => ({ labels: { [label]: each }, value })),
  }
}

function readingsOf(node: Node): Metric[] {
  const { peers, channels, refused, store, twin } = node.status()
  const { core } = node
  const byChannel = (read: (channel: (typeof channels)[number]) => number): Metric[2] => [
    'channel',
    Object.fromEntries(channels.map((channel) => [channel.name, read(channel)])),
  ]
  const { pulls, failures, seconds, roundTrips, bytes } = core.channels.syncMeter
  const { user, system } = process.cpuUsage()
  return [
    ['rookery_peers_connected', 'Peers that are connected.', peers],
    ['rookery_peers_known', 'Peers that are connected or remembered.', core.network.book.list().length],
    ['rookery_channel_entries', 'Entries stored.', byChannel(({ count }) => count)],
    ['rookery_channel_peers', 'Members that are connected.', byChannel(({ peers }) => peers)],
    [
      'rookery_channel_last_sync_timestamp_seconds',
      'When a sync last finished, or 0.',
      byChannel(({ lastSync }) => (lastSync ?? 0) / 1000),
    ],
    ['rookery_envelopes_refused_total', 'Envelopes from peers that were refused.', ['reason', refused]],
    [
      'rookery_gossip_messages_total',
      'Gossip messages that arrived, with every copy.',
      core.network.inspect().gossipArrivals,
    ],
    ['rookery_sync_pulls_total', 'Syncs in which this node asked.', pulls],
    ['rookery_sync_failures_total', 'Syncs that failed.', failures],
    ['rookery_sync_seconds_total', 'Time spent in syncs.', seconds],
    ['rookery_sync_round_trips_total', 'Questions asked in them.', roundTrips],
    ['rookery_sync_bytes_total', 'Bytes sent and received in them.', bytes],
    ['rookery_store_bytes', "The size of the store's files.", store.bytes],
    [
      'rookery_store_full',
      '1 while entries and mail are refused for lack of room.',
      Number(Boolean(core.store.quota.shortage())),
    ],
    ['rookery_store_unflushed_bytes', 'Writes that wait for the disk.', core.store.unflushedBytes],
    ['rookery_twin_seen', "1 while another node is seen to run this agent's key.", Number(Boolean(twin))],
    ...node.askFeatures((feature, service) => feature.metrics?.(service) ?? []).flat(),
    ['process_cpu_seconds_total', 'Processor time spent.', (user + system) / 1e6],
    ['process_resident_memory_bytes', 'Resident memory.', process.memoryUsage.rss()],
    ['process_start_time_seconds', 'When the process started.', Math.round(performance.timeOrigin / 1000)],
  ]
}
