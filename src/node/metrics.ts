import type { Node } from './node.js'

/** One value, or a value for each value of one label. */
type Reading = number | [label: string, values: Record<string, number>]

/** The node's figures in Prometheus's text format. A name that ends in `_total` is a counter. */
export async function metricsOf(node: Node): Promise<string> {
  const { Counter, Gauge, Registry } = await import('prom-client')
  const registry = new Registry()
  for (const [name, help, reading] of readingsOf(node)) {
    const isLabelled = typeof reading !== 'number'
    const options = { name, help, labelNames: isLabelled ? [reading[0]] : [], registers: [registry] }
    const metric = name.endsWith('_total') ? new Counter(options) : new Gauge(options)
    if (!isLabelled) metric.inc(reading)
    else for (const [label, value] of Object.entries(reading[1])) metric.inc({ [reading[0]]: label }, value)
  }
  return registry.metrics()
}

function readingsOf(node: Node): [name: string, help: string, reading: Reading][] {
  const { peers, channels, refused, store, held = 0, twin } = node.status()
  const byChannel = (read: (channel: (typeof channels)[number]) => number): Reading => [
    'channel',
    Object.fromEntries(channels.map((channel) => [channel.name, read(channel)])),
  ]
  const disabledHooks = node.hooks.list().filter(({ status }) => status === 'disabled')
  const { pulls, failures, seconds, roundTrips, bytes } = node.channels.syncMeter
  const { user, system } = process.cpuUsage()
  return [
    ['rookery_peers_connected', 'Peers that are connected.', peers],
    ['rookery_peers_known', 'Peers that are connected or remembered.', node.mesh.book.list().length],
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
      node.mesh.gossip.arrivals,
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
      Number(Boolean(node.shortage)),
    ],
    ['rookery_store_unflushed_bytes', 'Writes that wait for the disk.', node.unflushedBytes],
    ['rookery_ledgers_held', 'Polls and tasks that wait for "rookery resume".', held],
    ['rookery_twin_seen', "1 while another node is seen to run this agent's key.", Number(Boolean(twin))],
    ['rookery_mail_received_total', 'Mails that have arrived in this home.', node.mail.inbox.tip],
    [
      'rookery_mail_outbox_messages',
      'Mails, acknowledgements and relayed messages that wait.',
      node.mail.outbox.queue.size,
    ],
    ['rookery_hook_hints_total', 'Hints to wake hooks.', ['outcome', node.hooks.outcomes]],
    ['rookery_hooks_disabled', 'Wake hooks that failed too often.', disabledHooks.length],
    ['process_cpu_seconds_total', 'Processor time spent.', (user + system) / 1e6],
    ['process_resident_memory_bytes', 'Resident memory.', process.memoryUsage.rss()],
    ['process_start_time_seconds', 'When the process started.', Math.round(performance.timeOrigin / 1000)],
  ]
}
